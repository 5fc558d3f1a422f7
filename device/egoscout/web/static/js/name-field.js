// Fields for the name of a person or a thing, which offer those that are known.

import { call } from "./api.js";
import { el, fill } from "./dom.js";
import { field } from "./widgets.js";

export const OWNER = "Me";
export const SOMEONE = "someone";
const MAX_CHARACTERS = 80;

let made = 0;

/** It offers `more`, and the names that the route `path` lists. */
function nameField(label, attributes, path, more) {
  const known = el("datalist", { id: `names-${++made}` });
  const input = el("input", {
    type: "text", dir: "auto", list: known.id, maxlength: MAX_CHARACTERS, autocomplete: "off", ...attributes,
  });
  // Any name can be typed without them.
  call(path).catch(() => []).then((listed) => {
    const names = new Set([...listed.map(({ name }) => name), ...more]);
    fill(known, [...names].map((value) => el("option", { value })));
  });
  return { element: el("div", {}, field(label, input), known), input };
}

export function personField(label, attributes, voiceLabels = []) {
  return nameField(label, attributes, "people", [OWNER, ...voiceLabels]);
}

export function thingField(value) {
  return nameField("What you call it", { value, required: true, placeholder: "e.g. keys" }, "things", []);
}
