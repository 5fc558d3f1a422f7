// A moment as a card: in a list, large, or as a choice beside the large one.

import { url } from "./api.js";
import { boxOver } from "./box.js";
import { el } from "./dom.js";
import { briefDay, clock, exactClock, shortDay, stamp } from "./format.js";
import { icon } from "./icons.js";
import { placed } from "./place.js";
import { openPlayer } from "./player.js";

const UNCERTAIN = ["lone_chapter", "day_number", "date_only", "file_time", "doubtful"];
const ICONS = { video: "play", photo: "photo", audio: "sound" };
// In pixels: twice the widest that each is drawn, for dense screens.
const LARGE_SIDE = 1280;
const CHOICE_SIDE = 400;

/** Without `side` it is the nearest thumbnail. With it, the very frame is decoded, and any box is drawn on it. */
function picture(moment, side) {
  if (!["video", "photo"].includes(moment.kind)) return null;
  const src = url(`recordings/${moment.recording_id}/frame`, { offset: Math.max(moment.offset, 0), side });
  const image = el(side ? "img.exact" : "img", { src, alt: "", loading: "lazy", onerror: () => image.remove() });
  return side && moment.box ? [image, boxOver(image, moment)] : image;
}

function kindIcon(moment) {
  return icon(ICONS[moment.kind] ?? "text");
}

function wordsOf(moment) {
  const runs = moment.excerpt?.map(([text, matches]) => (matches ? el("mark", {}, text) : text));
  return moment.text && el("span.moment-text", { dir: "auto" }, runs ?? moment.text);
}

function when(moment, time, day) {
  return [
    el("strong", {}, time(moment.at)), " ",
    el("span.muted", {}, day(moment.at)),
    UNCERTAIN.includes(moment.time_source) && el("span.pill.caution", {}, "Time uncertain"),
  ];
}

function card(image, onclick, view, caption) {
  return el(`button.moment.${image ? "pictured" : "worded"}`, { type: "button", onclick },
    el("span.moment-view", {}, view), el("span.moment-caption", {}, caption));
}

export function momentCard(moment) {
  const [image, words, mark] = [picture(moment, moment.box ? CHOICE_SIDE : null), wordsOf(moment), kindIcon(moment)];
  return placed(`moment ${moment.recording_id} ${moment.start}`, card(image, () => openPlayer(moment),
    image ? [image, el("span.moment-mark", {}, mark)] : words,
    [el("span.moment-time", {}, !image && mark, when(moment, clock, shortDay)), image && words]));
}

/** The frame lies whole on its thumbnail, which arrives sooner and fills the margins. `place` is such as "2 of 3". */
export function largeCard(moment, place) {
  const [image, words] = [picture(moment, LARGE_SIDE), wordsOf(moment)];
  const plays = ["video", "audio"].includes(moment.kind);
  return card(image, () => openPlayer(moment), image ? [picture(moment), image] : words, [
    el("span.moment-action", {}, plays ? icon("play") : kindIcon(moment), plays ? "Play" : "Open"),
    el("span.moment-time", {}, when(moment, exactClock, shortDay), place && el("span.muted.moment-place", {}, place)),
    image && words,
  ]);
}

/** It shows the very frame too, since the nearest thumbnail may lack what was asked about. */
export function choiceCard(moment, onChoose) {
  const image = picture(moment, CHOICE_SIDE);
  return card(image, onChoose, image || wordsOf(moment) || kindIcon(moment),
    el("span.moment-time", {}, when(moment, exactClock, briefDay)));
}

export function momentGrid(moments) {
  return el("ul.moments", {}, moments.map((moment) => el("li", {}, momentCard(moment))));
}

export function filmstrip(frames) {
  return el("ul.filmstrip", {}, frames.map((frame) => el("li", {},
    placed(`frame ${frame.recording_id} ${frame.at}`,
      el("button", { type: "button", "aria-label": `Open ${stamp(frame.at)}`, onclick: () => openPlayer(frame) },
        picture(frame), el("span", {}, clock(frame.at)))))));
}
