// The form under a line that corrects its words or its speaker, names its voice, or removes it.
//
// It is no dialog, since that would take the player's place.

import { call } from "./api.js";
import { reportFailure } from "./banner.js";
import { dangerButton } from "./dialog.js";
import { el, fill } from "./dom.js";
import { SOMEONE, personField } from "./name-field.js";
import { checkOutline } from "./outline.js";
import { busy, button, field, form, onEscape, showError } from "./widgets.js";

const MAX_CHARACTERS = 5000;

/** `voices` are the labels of unnamed voices in its recording. `onClose` gets what was done, in words, if anything. */
export function correctionForm(line, voices, onClose) {
  const text = el("textarea", { rows: 2, dir: "auto", maxlength: MAX_CHARACTERS, onkeydown: submitOnEnter }, line.text);
  const speaker = personField("Speaker", { value: line.speaker, placeholder: "Someone" }, voices);
  const wholeVoice = el("input", { type: "checkbox" });
  const [state, actions] = [el("div"), el("div.row.end")];
  const fields = el("fieldset.stack", {}, field("Words", text), speaker.element,
    line.voice && el("label.check", {}, wholeVoice, `Name all of ${line.voice}, not only this line`), state, actions);
  const element = form("correction", save, fields);

  function submitOnEnter(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  }

  function offerSaving() {
    fill(state);
    fill(actions,
      button("link", "Remove", offerRemoving), button("quiet", "Cancel", onClose), el("button.primary", {}, "Save"));
  }

  function offerRemoving() {
    const keep = button("quiet", "Keep it", () => {
      offerSaving();
      text.focus();
    });
    const remove = Object.assign(dangerButton("Remove it"), { type: "button" });
    remove.onclick = () => run("Removing…", "The line is removed.", () => correct({ text: "" }));
    fill(state, el("p", { role: "alert" }, "Remove this line for good? Its sound stays in the recording."));
    fill(actions, keep, remove);
    keep.focus();
  }

  /** The usual way to send JSON leaves empty text out. */
  function correct(changes) {
    return call("correct", { method: "POST", body: JSON.stringify({ id: line.id, ...changes }) });
  }

  function save() {
    const [words, name] = [text.value.trim(), speaker.input.value.trim()];
    if (!words) return offerRemoving();
    const changes = {
      ...(words !== line.text && { text: words }),
      ...(name !== (line.speaker ?? "") && !wholeVoice.checked && { speaker: name || SOMEONE }),
    };
    const isChanged = Object.keys(changes).length > 0;
    if (!isChanged && !wholeVoice.checked) return onClose();
    return run("Saving…", "Saved.", async () => {
      // The name goes first, since it can be sent again if the rest fails.
      if (wholeVoice.checked) await call("people", { json: { label: line.voice, name: name || SOMEONE } });
      if (isChanged) await correct(changes);
    });
  }

  async function run(doing, outcome, act) {
    if (fields.disabled) return;
    // A disabled control would drop the focus, and with it Esc.
    element.focus({ preventScroll: true });
    fields.disabled = true;
    fill(state, busy(doing));
    try {
      await act();
      if (element.isConnected) onClose(outcome);
    } catch (error) {
      fields.disabled = false;
      offerSaving();
      if (element.isConnected) showError(state, error);
      else reportFailure(`The line is not corrected. ${error.message}`);
      text.focus();
    }
    checkOutline();
  }

  element.addEventListener("keydown", onEscape(onClose));
  offerSaving();
  return Object.assign(element, { tabIndex: -1, ariaLabel: "Correct this line" });
}
