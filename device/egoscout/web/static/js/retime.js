// The dialog that corrects when a recording began, and with it the clock of its camera.

import { call } from "./api.js";
import { openAction } from "./dialog.js";
import { el } from "./dom.js";
import { fileName, typed, zone } from "./format.js";
import { field, hint, timeInput } from "./widgets.js";

export function correctTime(recording) {
  const input = timeInput("2024-03-04 08:15", { value: typed(recording.start), required: true });
  const wholeCamera = el("input", { type: "checkbox" });

  async function onDone(moved, dialog) {
    await dialog.close();
    const own = moved.find((each) => each.id === recording.id);
    if (own) location.hash = `#/timeline/${own.start.slice(0, 10)}`;
  }

  openAction("Correct the time", {
    content: [
      el("p", {}, el("span.file", {}, fileName(recording.path)),
        " moves with its words and pictures. The file is not changed. Saved answers that drew on it are erased."),
      field("It really began at", input),
      hint(`On its own clock, now ${zone(recording.start)}, unless you add an offset. A time alone keeps the day.`),
      recording.camera && el("label.check", {}, wholeCamera,
        el("span", {}, "Move everything from ", el("span.file", {}, recording.camera), " by the same amount")),
    ],
    submit: el("button.primary", {}, "Save"),
    doing: "Correcting the time…",
    act: () => call(`recordings/${recording.id}/time`,
      { json: { to: input.value, whole_camera: wholeCamera.checked } }),
    onDone,
  });
  input.select();
}
