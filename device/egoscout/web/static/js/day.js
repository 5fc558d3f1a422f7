// One day: when it was recorded, its summary, and its chapters with their pictures, speech and gaps.

import { el, percent } from "./dom.js";
import { previewForgetting } from "./forget.js";
import { clock, count, epoch, exactClock, fileName, length, zone } from "./format.js";
import { filmstrip } from "./moment.js";
import { placed } from "./place.js";
import { openPlayer } from "./player.js";
import { correctTime } from "./retime.js";
import { button, iconButton, notice } from "./widgets.js";

const DAY_SECONDS = 86400;
const UNCERTAIN_LISTED = 3;

/** `speechOf` gives the element that holds a chapter's speech. */
export function dayContent(day, speechOf) {
  const chapters = day.chapters.map((chapter) =>
    ({ ...chapter, element: chapterItem(chapter, day.recordings, speechOf) }));
  const gaps = day.gaps.map((gap) => ({ ...gap, element: gapItem(gap) }));
  const items = [...chapters, ...gaps].sort((a, b) => epoch(a.start) - epoch(b.start));
  const list = items.length > 0 && el("ol.chapters", {}, items.map((item) => item.element));
  if (!chapters.length) return [el("p.lede", {}, "Nothing is kept from this day."), list];
  return [
    el("div.card.day-summary", {},
      el("p.muted", {}, [
        `${length(day.seconds)} recorded`,
        between(chapters[0].start, chapters.at(-1).end),
        [...new Set(chapters.map((chapter) => zone(chapter.start)))].join(" and "),
        count(day.recordings.length, "file"),
      ].join(" · ")),
      dayBar(chapters),
      day.highlights.length
        ? el("ul.highlights", {},
          day.highlights.map((moment) => el("li", {}, el("time", {}, clock(moment.at)), quote(moment))))
        : el("p.muted", {}, "There is no summary, because no speech or captions are indexed for this day.")),
    list,
  ];
}

function between(start, end) {
  return [...new Set([clock(start), clock(end)])].join(" to ");
}

function quote(moment) {
  return placed(`quote ${moment.at}`,
    el("button.quote", { type: "button", dir: "auto", onclick: () => openPlayer(moment) }, moment.text));
}

/** A shortcut for the pointer. The chapters below say the same. */
function dayBar(chapters) {
  const parts = chapters.map(({ start, end, element }) => {
    const opens = epoch(`${start.slice(0, 10)}T00:00:00${start.slice(-6)}`);
    const style = {
      left: percent((epoch(start) - opens) / DAY_SECONDS),
      width: percent((epoch(end) - epoch(start)) / DAY_SECONDS),
    };
    return el("span", { style, title: between(start, end), onclick: () => element.scrollIntoView() });
  });
  return el("div.day-bar", { "aria-hidden": "true" },
    el("div.day-track", {}, parts),
    el("div.day-hours", {}, ["00", "06", "12", "18", "24"].map((hour) => el("span", {}, `${hour}:00`))));
}

function gapItem({ start, end, forgotten }) {
  const lasted = length(epoch(end) - epoch(start));
  if (!forgotten) return el("li.gap", {}, `Nothing recorded for ${lasted}`);
  const until = end.slice(0, 10) > start.slice(0, 10) && exactClock(end) === "00:00:00" ? "midnight" : exactClock(end);
  return el("li.gap.forgotten", {}, `Forgotten from ${exactClock(start)} to ${until} ${zone(end)}, ${lasted}`);
}

function chapterItem(chapter, recordings, speechOf) {
  const own = recordings.filter((each) => chapter.recording_ids.includes(each.id));
  const uncertain = own.filter((each) => each.uncertain);
  const times = between(chapter.start, chapter.end);
  // A range that is only a guess must not hide the dated files that arrive later.
  const range = { since: chapter.start, before: chapter.until, recording_ids: uncertain[0] && chapter.recording_ids };
  return el("li.chapter.card", {},
    el("div.chapter-head", {},
      el("h3", {}, times),
      el("span.muted", {}, chapter.seconds ? length(chapter.seconds) : count(own.length, "file")),
      uncertain.length > 0 && el("span.pill.caution", {}, "Time uncertain"),
      own.some((each) => each.state === "pending") && el("span.pill", {}, "Not indexed yet"),
      own.some((each) => each.offline && each.kind !== "timeline") && el("span.pill", {}, "Original offline"),
      iconButton("erase", `Forget ${times}`, () => previewForgetting(range))),
    chapter.summary && quote(chapter.summary),
    chapter.frames.length > 0 && filmstrip(chapter.frames),
    own.filter((each) => each.kind === "audio").map((each) => listenButton(each, chapter)),
    chapter.spoken_lines > 0 && speechOf(chapter),
    files(own),
    uncertain.slice(0, UNCERTAIN_LISTED).map((each) => notice("caution",
      el("span.file", {}, fileName(each.path)), " does not state its time in full. ",
      button("link", "Correct the time", () => correctTime(each)))));
}

/** Any clock may be wrong, and so may a correction. */
function files(recordings) {
  return el("details.files", {}, el("summary", {}, `${count(recordings.length, "file")} · correct a time`),
    el("ul", {}, recordings.map((each) => el("li", {},
      el("time", {}, exactClock(each.start)),
      el("span.file", { title: each.path }, fileName(each.path)),
      iconButton("clock", `Change when ${fileName(each.path)} began`, () => correctTime(each))))));
}

function listenButton(recording, chapter) {
  const offset = Math.max(epoch(chapter.start) - epoch(recording.start), 0);
  const moment = { recording_id: recording.id, offset, at: offset ? chapter.start : recording.start };
  return placed(`listen ${recording.id} ${chapter.start}`,
    button("chip", `Listen to ${fileName(recording.path)}`, () => openPlayer(moment)));
}
