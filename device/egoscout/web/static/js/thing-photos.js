// The dialog that adds a thing from photos, or more photos to a thing.

import { call } from "./api.js";
import { boxEditor } from "./box-editor.js";
import { actionForm, openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { thingField } from "./name-field.js";
import { button, hasKeyboard, hint, iconButton } from "./widgets.js";

const MAX_PHOTO_BYTES = 40e6;
const ADVICE = "Photograph it from a few sides, where it usually lies. Box it, unless it fills the photo.";
const UNSHOWN = "This browser cannot show that file, so it is used whole.";

/** `known` is the name of the thing, if it has one. */
export function offerPhotos(known, onClosed) {
  const name = thingField(known);
  const [body, list] = [el("div", { ondragover: (event) => event.preventDefault(), ondrop }), el("ul.stack.photos")];
  const dialog = openDialog("sheet.wide", known ? ["Add photos of ", el("bdi", {}, known)] : "Add a thing", body);
  const photos = new Set();
  const choose = picker("Choose photos", { multiple: true });

  function picker(label, attributes) {
    const input = el("input", { type: "file", accept: "image/*,.heic,.heif", hidden: true, ...attributes });
    input.onchange = () => {
      [...input.files].forEach(add);
      input.value = "";
    };
    return [button("quiet", label, () => input.click()), input];
  }

  function ondrop(event) {
    event.preventDefault();
    [...event.dataTransfer.files].forEach(add);
  }

  function add(file) {
    const address = URL.createObjectURL(file);
    const photo = { file, address, editor: boxEditor(address, hint(UNSHOWN)) };
    const remove = iconButton("close", `Leave out ${file.name}`, () => {
      drop(photo);
      choose[0].focus();
    });
    photo.item = el("li", {},
      el("div.photo-head", {}, el("span.file.muted", {}, file.name), remove), photo.editor.element);
    photos.add(photo);
    list.append(photo.item);
  }

  function drop(photo) {
    URL.revokeObjectURL(photo.address);
    photo.item.remove();
    photos.delete(photo);
  }

  /** Each that is sent leaves the list, so that after a failure only the rest are sent again. */
  async function act() {
    if (!photos.size) throw new Error("Choose a photo of the thing first.");
    const sending = [...photos].map((photo) => [photo, { name: name.input.value, box: photo.editor.box()?.join() }]);
    for (const [photo, query] of sending) {
      const { file } = photo;
      if (file.size > MAX_PHOTO_BYTES) throw new Error(`${file.name} is over 40 MB. Scale it down.`);
      await call("things/photo", { query, method: "POST", body: file }).catch((error) =>
        Promise.reject(new Error(`${file.name}: ${error.message}`)));
      drop(photo);
    }
  }

  dialog.closed.then(() => photos.forEach(drop));
  fill(body, actionForm(dialog, {
    content: [
      !known && name.element, hint(ADVICE), list,
      el("div.row", {}, !hasKeyboard() && picker("Take a photo", { capture: "environment" }), choose),
    ],
    submit: el("button.primary", {}, "Add"),
    doing: "Adding the photos…",
    act,
    onDone: () => dialog.close().then(onClosed),
  })).querySelector("input[type=text], .quiet").focus();
}
