// Small pieces that several views share.

import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { placed } from "./place.js";

export const OWN_CLOCK = "Times are on each recording’s own clock, as in the timeline, unless you add an offset.";

export function hasKeyboard() {
  return !matchMedia("(pointer: coarse)").matches;
}

export function heading(title, ...actions) {
  return el("div.heading", {}, el("h1", { tabindex: "-1" }, title), actions);
}

/** Messages quote commands, as in 'scout index'. */
export function withCommands(text) {
  return text.split(/'(scout [\w -]+)'/).map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

export function notice(tone, ...content) {
  const words = content.map((part) => (typeof part === "string" ? withCommands(part) : part));
  return el(`div.notice.${tone}`, { role: tone === "error" && "alert" }, icon("warning"), el("div", {}, words));
}

/** Shows a failure in place. A request that the page itself cancelled is none. */
export function showError(node, error) {
  if (error.name !== "AbortError") fill(node, notice("error", error.message));
}

export function hint(text) {
  return el("p.muted.hint", {}, withCommands(text));
}

export function field(label, input) {
  return el("label.field", {}, el("span", {}, label), input);
}

export function timeInput(placeholder, attributes = {}) {
  return el("input", { type: "text", placeholder, autocomplete: "off", spellcheck: "false", ...attributes });
}

/** It ignores the second half of a double click, which may have begun on whatever was in its place. */
export function button(spec, label, onclick) {
  return el(`button.${spec}`, { type: "button", onclick: (event) => event.detail > 1 || onclick() }, label);
}

/** A button that a list repeats. A screen reader is told its `subject` too. */
export function action(label, subject, onclick) {
  const ariaLabel = `${label}: ${subject}`;
  return placed(ariaLabel, Object.assign(button("chip", label, onclick), { ariaLabel }));
}

export function iconButton(name, label, onclick) {
  return el("button.round", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

export function form(spec, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return el(`form.${spec}`, { onsubmit }, children);
}

/** A handler of keys for a form within a dialog, which Esc would close too. */
export function onEscape(close) {
  return (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    close();
  };
}

export function busy(text) {
  return el("p.busy", { role: "status" }, el("span.spinner"), text);
}
