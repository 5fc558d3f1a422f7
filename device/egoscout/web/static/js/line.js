// What one line of a transcript says: when, who, and which of its words are in doubt.

import { el } from "./dom.js";
import { exactClock } from "./format.js";

const LABELS = { sign: "Written in view", scene: "Seems to show" };

/** The label tells one unnamed voice from another. */
export function speakerName(name, voiceLabel) {
  return name ? el("bdi", {}, name) : ["Someone", voiceLabel && [" ", el("span.voice-label", {}, `(${voiceLabel})`)]];
}

/** Places are in code points, which a string's own indices are not. */
function markedWords({ text, doubtful }) {
  const letters = [...text];
  const part = (from, to) => letters.slice(from, to).join("");
  return [
    doubtful.map(([from, to], index) => [
      part(doubtful[index - 1]?.[1] ?? 0, from),
      el("span.doubtful", { title: "May be misheard" }, part(from, to)), el("span.unseen", {}, " (may be misheard)"),
    ]),
    part(doubtful.at(-1)?.[1] ?? 0),
  ];
}

/** Among lines with speakers, one with none must not read as the last speaker's. */
export function lineContent(line, hasSpeakers) {
  const label = line.kind === "speech" ? hasSpeakers && speakerName(line.speaker, line.voice)
    : line.speaker ?? LABELS[line.kind];
  return [
    el("time", {}, exactClock(line.start)),
    el("span", { dir: "auto" }, label && el("strong", {}, label, ": "),
      line.text ? markedWords(line) : el("em.muted", {}, "Speech that could not be made out"),
      line.is_corrected && [" ", el("span.pill", {}, "Corrected")]),
  ];
}
