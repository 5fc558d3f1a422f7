// The speech of a day's chapters. Each list outlasts a redrawing of the day, so it stays unfolded and in its place.

import { call, latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { count, epoch } from "./format.js";
import { openPlayer } from "./player.js";
import { transcript } from "./transcript.js";
import { busy, showError } from "./widgets.js";

const SPEAKERS_NAMED = 6;

export function chapterSpeech() {
  const panels = new Map();

  function of(chapter) {
    if (!panels.has(chapter.start)) panels.set(chapter.start, panel());
    return panels.get(chapter.start).describe(chapter);
  }

  function keepOnly(chapters) {
    for (const start of panels.keys()) if (!chapters.some((each) => each.start === start)) panels.delete(start);
  }

  return { of, keepOnly, renew: () => panels.forEach((each) => each.renew()) };
}

/** An hour of talk is a thousand lines, so they are read only when wanted. */
function panel() {
  const shown = transcript((line) => openPlayer({ ...line, at: line.start }));
  const [summary, body] = [el("summary"), el("div")];
  const element = el("details.speech", { ontoggle }, summary, body);
  const nextSignal = latestOnly();
  let chapter;

  function ontoggle() {
    if (!element.open || body.contains(shown.element)) return;
    fill(body, busy("Reading…"));
    renew();
  }

  async function renew() {
    if (!body.hasChildNodes()) return;
    try {
      const query = { start: epoch(chapter.start), end: epoch(chapter.end), kind: "speech" };
      shown.show(await call("lines", { query, signal: nextSignal() }));
      if (!body.contains(shown.element)) fill(body, shown.element);
    } catch (error) {
      showError(body, error);
    }
  }

  function describe(latest) {
    const outline = ({ end, spoken_lines: lines, speakers }) => JSON.stringify([end, lines, speakers]);
    const hasChanged = chapter && outline(chapter) !== outline(latest);
    const who = latest.speakers.length ? ` · ${latest.speakers.slice(0, SPEAKERS_NAMED).join(", ")}` : "";
    chapter = latest;
    summary.textContent = `Speech: ${count(chapter.spoken_lines, "line")}${who}`;
    if (hasChanged) renew();
    return element;
  }

  return { describe, renew };
}
