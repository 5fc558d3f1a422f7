// Modal dialogs. One is open at a time, and it has an entry in the history, so that Back closes it and no more.

import { reportFailure } from "./banner.js";
import { el, fill } from "./dom.js";
import { checkOutline } from "./outline.js";
import { refocus } from "./place.js";
import { busy, button, iconButton, showError } from "./widgets.js";

const DOUBLE_TAP_MS = 500;

let current = null;

/** Gives `closed`, a promise; `close()`, which returns that promise; and `isOpen`. The browser traps the focus. */
export function openDialog(spec, title, ...content) {
  if (current) current.remove();
  else history.pushState(history.state, "");
  const opener = document.activeElement;
  const element = el(`dialog.${spec}`, { "aria-labelledby": "dialog-title", oncancel, onclose: close, onmousedown },
    el("div.dialog-head", {}, el("h2", { id: "dialog-title" }, title), iconButton("close", "Close", close)),
    content);
  let onClosed;
  const dialog = { isOpen: true, closed: new Promise((resolve) => (onClosed = resolve)), close, remove };

  /** It stays until the history has moved, so that nothing else can move it meanwhile. */
  function close() {
    if (dialog.isOpen) history.back();
    dialog.isOpen = false;
    return dialog.closed;
  }

  function remove() {
    [dialog.isOpen, current] = [false, null];
    element.close();
    element.remove();
    if (!opener.isConnected) refocus(opener);
    onClosed();
  }

  function oncancel(event) {
    event.preventDefault();
    close();
  }

  /** The backdrop closes it, but not for the second half of the double click that opened it. */
  function onmousedown({ target, detail, clientX: x, clientY: y }) {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    if (target === element && detail === 1 && (x < left || x > right || y < top || y > bottom)) close();
  }

  document.body.append(element);
  element.showModal();
  return (current = dialog);
}

/** It wakes late, because it may appear under a finger that is about to tap again. */
export function dangerButton(label) {
  const element = el("button.danger", { disabled: true }, label);
  setTimeout(() => (element.disabled = false), DOUBLE_TAP_MS);
  return element;
}

/**
 * A dialog's form that changes the library. `act` cannot run again while it runs, and its failure is shown even if the
 * dialog has been closed. The views have heard of the change before `onDone` gets the result and the dialog.
 */
export function actionForm(dialog, { content, cancel = "Cancel", submit, doing, act, onDone = () => dialog.close() }) {
  const state = el("div");
  const dismiss = button("quiet", cancel, dialog.close);
  const fields = el("fieldset.stack", {}, content, state, el("div.row.end", {}, dismiss, submit));
  const element = el("form", { onsubmit: run, tabindex: "-1" }, fields);

  async function run(event) {
    event.preventDefault();
    if (fields.disabled) return;
    const focused = document.activeElement;
    // A disabled control would drop the focus, and the form would then hear no key.
    element.focus({ preventScroll: true });
    fields.disabled = true;
    fill(state, busy(doing));
    try {
      const result = await act();
      await checkOutline();
      if (dialog.isOpen) onDone(result, dialog);
    } catch (error) {
      if (dialog.isOpen) showError(state, error);
      else reportFailure(`${doing.replace("…", "")} failed. ${error.message}`);
      fields.disabled = false;
      focused.focus();
    }
  }

  return element;
}

/** Opens a dialog that holds only an `actionForm`. The focus goes to its first field, or else to the safe button. */
export function openAction(title, action) {
  const body = el("div");
  const dialog = openDialog("sheet", title, body);
  fill(body, actionForm(dialog, action)).querySelector("input, .quiet").focus();
}

// This module loads before the views are routed, so they find the dialog gone.
addEventListener("popstate", () => current?.remove());
