// The words beside the player.

import { call, latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { transcript } from "./transcript.js";
import { showError } from "./widgets.js";

const REACH_SECONDS = 90;

/** Reads the words again whenever the time nears the edge of those that it has. */
export function wordsPanel(onPick) {
  const shown = transcript(onPick);
  const element = el("div.words", { hidden: true });
  const nextSignal = latestOnly();
  let middle = -Infinity;
  let now;

  async function renew() {
    const query = { start: middle - REACH_SECONDS, end: middle + REACH_SECONDS };
    try {
      const lines = await call("lines", { query, signal: nextSignal() });
      if (!element.contains(shown.element)) fill(element, shown.element);
      // With the last line gone, the focus would be nowhere.
      if (!lines.length && element.contains(document.activeElement)) element.closest("dialog").focus();
      element.hidden = !lines.length;
      shown.show(lines);
      shown.follow(now);
    } catch (error) {
      showError(element, error);
    }
  }

  function follow(at) {
    now = at;
    // A line that is being corrected stays, however far the footage plays on.
    if (Math.abs(at - middle) <= REACH_SECONDS / 2 || shown.isCorrecting()) return shown.follow(at);
    middle = at;
    return renew();
  }

  return { element, follow, renew };
}
