// The Timeline view: a calendar beside one day.

import { call, latestOnly } from "./api.js";
import { calendar } from "./calendar.js";
import { chapterSpeech } from "./chapter-speech.js";
import { coverage } from "./coverage.js";
import { dayContent } from "./day.js";
import { el, fill } from "./dom.js";
import { longDay, wall } from "./format.js";
import { keepingPlace } from "./place.js";
import { heading, iconButton, showError } from "./widgets.js";

export function timelineView() {
  const nextSignal = latestOnly();
  const months = el("div.card.calendar");
  const title = el("h2");
  const content = el("div.day-content");
  const neighbours = {};
  const [back, on] = [["left", "Earlier day"], ["right", "Later day"]].map(([side, label]) =>
    iconButton(side, label, () => (location.hash = `#/timeline/${neighbours[side].date}`)));
  const element = el("section.view.timeline", {},
    heading("Timeline"), months, el("div.day", {}, el("div.day-head", {}, title, back, on), content));
  const speech = chapterSpeech();
  let chosen;
  let drawn;
  let hasGrown = false;

  async function show(named) {
    const signal = nextSignal();
    const isDate = /^\d{4}-\d\d-\d\d$/.test(named) && !Number.isNaN(wall(named).getTime());
    [content.ariaBusy, hasGrown] = ["true", false];
    try {
      const { days } = await coverage();
      if (signal.aborted) return;
      chosen = isDate ? named : chosen ?? days.at(-1)?.date ?? new Date().toISOString().slice(0, 10);
      // Back and reload then come to this very day.
      if (!isDate && !element.hidden) history.replaceState(history.state, "", `#/timeline/${chosen}`);
      showCalendar(days);
      showDay(await call(`days/${chosen}`, { signal }));
    } catch (error) {
      if (!signal.aborted) drawn = null;
      showError(content, error);
    }
    if (signal.aborted) return;
    content.ariaBusy = null;
    // While files pour in, starting afresh for each would never finish.
    if (hasGrown && !element.hidden) show(chosen);
  }

  /** Only on a change, so that what was unfolded stays so, and the focus holds. */
  function showDay(day) {
    speech.keepOnly(day.chapters);
    if (JSON.stringify(day) !== drawn) keepingPlace(content, () => fill(content, dayContent(day, speech.of)));
    drawn = JSON.stringify(day);
    title.textContent = longDay(day.date);
  }

  function showCalendar(days) {
    const hadFocus = months.contains(document.activeElement);
    fill(months, calendar(days, chosen));
    if (hadFocus) months.querySelector("[aria-current]")?.focus();
    neighbours.left = days.findLast((day) => day.date < chosen);
    neighbours.right = days.find((day) => day.date > chosen);
    [back.disabled, on.disabled] = [!neighbours.left, !neighbours.right];
  }

  addEventListener("librarychange", () => {
    drawn = null;
    // A day in view stays until it is read again, so that correcting a line does not lose the reader's place.
    if (element.hidden) {
      fill(content);
      speech.keepOnly([]);
    } else {
      speech.renew();
      show(chosen);
    }
  });
  addEventListener("librarygrowth", () => {
    hasGrown = true;
    if (!element.hidden && !content.ariaBusy) show(chosen);
  });
  return { element, show };
}
