// The form that takes the player's place while the owner boxes a thing on a frame, and names it.

import { call, url } from "./api.js";
import { boxEditor } from "./box-editor.js";
import { actionForm } from "./dialog.js";
import { el } from "./dom.js";
import { thingField } from "./name-field.js";
import { notice, onEscape } from "./widgets.js";

const SIDE = 1600;

/** The frame is the device's own, so that the box is on the very pixels that it will cut. `onClose` gets any thing. */
export function markingForm(recordingId, offset, onClose) {
  const editor = boxEditor(url(`recordings/${recordingId}/frame`, { offset, side: SIDE }),
    notice("error", "No picture is kept from this time. Choose another."));
  const name = thingField();

  async function act() {
    if (!editor.box()) throw new Error("Draw a box around the thing first.");
    return call("things", { json: { name: name.input.value, recording_id: recordingId, offset, box: editor.box() } });
  }

  // It opens and closes as a dialog would, but within the player's own.
  const page = {
    get isOpen() {
      return element.isConnected;
    },
    close: () => onClose(),
  };
  const element = el("div.marking", { onkeydown: onEscape(page.close) }, actionForm(page, {
    content: [editor.element, name.element],
    submit: el("button.primary", {}, "Add"),
    doing: "Adding the thing…",
    act,
    onDone: onClose,
  }));
  return { element, focus: editor.focus };
}
