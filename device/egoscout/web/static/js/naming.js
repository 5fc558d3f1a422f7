// The dialogs that name a voice, and rename or forget a person.

import { call, request } from "./api.js";
import { dangerButton, openAction } from "./dialog.js";
import { el } from "./dom.js";
import { personField } from "./name-field.js";
import { hint } from "./widgets.js";

export function giveName(label, name) {
  return call("people", { json: { label, name } });
}

/** `onClosed` is called once the change is made and the dialog has gone. */
function askForName({ title, label, value, words, advice }, onClosed) {
  const { element, input } = personField("Name", { value, required: true, placeholder: "e.g. Anna, or the nurse" });
  openAction(title, {
    content: [words, element, hint(advice)],
    submit: el("button.primary", {}, "Save"),
    doing: "Naming…",
    act: () => giveName(label, input.value),
    onDone: (_, dialog) => dialog.close().then(onClosed),
  });
  input.select();
}

export function offerNaming({ label, name, sample }, onClosed) {
  askForName({
    title: `Name ${label}`, label, value: name,
    words: el("p.sample-text", { dir: "auto" }, `“${sample.text}”`),
    advice: "A voiceprint is kept on this machine, so that the name goes to this voice in past and future recordings.",
  }, onClosed);
}

export function offerRenaming({ name }, onClosed) {
  askForName({
    title: ["Rename ", el("bdi", {}, name)], label: name, value: name,
    advice: "If someone has the new name already, the two become one person.",
  }, onClosed);
}

export function offerForgetting({ name, is_owner: isOwner }, onClosed) {
  const [their, they] = isOwner ? ["your", "you"] : ["their", "they"];
  openAction(isOwner ? "Forget your own voice?" : ["Forget ", el("bdi", {}, name), "?"], {
    content: [
      el("p", {}, el("strong", {}, "What goes: "), `the name on ${their} lines, ${their} voiceprint, and the saved `,
        `answers that may name ${isOwner ? "you" : "them"}. It cannot be undone.`),
      el("p", {}, el("strong", {}, "What stays: "), `the recordings, and all that ${they} said, as someone’s. `,
        "A name that was said aloud stays in those words."),
      el("p.muted", {}, "Backups and exports keep what they hold. Delete those yourself."),
    ],
    cancel: "Keep it",
    submit: dangerButton("Forget for good"),
    doing: "Erasing every trace…",
    act: () => request("people", { method: "DELETE", query: { name } }),
    onDone: (_, dialog) => dialog.close().then(onClosed),
  });
}
