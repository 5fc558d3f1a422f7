// A field for a person's name, which offers those that are known.

import { call } from "./api.js";
import { el, fill } from "./dom.js";
import { field } from "./widgets.js";

export const OWNER = "Me";
export const SOMEONE = "someone";
const MAX_CHARACTERS = 80;

let made = 0;

/** `more` are offered after the names. */
export function nameField(label, attributes, more = []) {
  const known = el("datalist", { id: `names-${++made}` });
  const input = el("input", {
    type: "text", dir: "auto", list: known.id, maxlength: MAX_CHARACTERS, autocomplete: "off", ...attributes,
  });
  // Any name can be typed without them.
  call("people").catch(() => []).then((people) => {
    const names = new Set([OWNER, ...people.map((person) => person.name), ...more]);
    fill(known, [...names].map((value) => el("option", { value })));
  });
  return { element: el("div", {}, field(label, input), known), input };
}
