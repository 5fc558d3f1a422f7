// What a question came to: a reply with its proof, a moment to look at, or no record.

import { el } from "./dom.js";
import { fileName } from "./format.js";
import { gallery } from "./gallery.js";
import { icon } from "./icons.js";
import { momentGrid } from "./moment.js";
import { notice } from "./widgets.js";

const LONGEST_HEADLINE = 160;
// How the device marks what a model made of a picture.
const GUESS = /(Seems to show|Looks like): /;

export function outcome(exchange) {
  return { answered, shown, not_found: notFound }[exchange.outcome](exchange);
}

function answered(exchange) {
  // A list or a count cites many moments, and none of them is the best.
  if (!exchange.detail.includes(fileName(exchange.evidence[0].path))) {
    return [el("div.list", {}, words(exchange)), moments("Evidence", exchange.evidence)];
  }
  return el("div.answer", {}, words(exchange), gallery("Evidence", exchange.evidence));
}

function shown(exchange) {
  const title = isSighting(exchange) ? "Last sighting first" : "Likeliest first";
  return el("div.answer", {}, words(exchange), gallery(title, exchange.evidence.map(withoutGuess)));
}

/** Where a registered thing was last seen has no reply in words, and yet is the answer. */
function isSighting(exchange) {
  return Boolean(exchange.evidence[0]?.box);
}

function notFound(exchange) {
  return [words(exchange), moments("Nearest moments, which do not answer it", exchange.candidates.map(withoutGuess))];
}

/** Under a moment that gave no reply, a guess would read as one. */
function withoutGuess(moment) {
  const isGuess = ["video", "photo"].includes(moment.kind) && GUESS.test(moment.text);
  return isGuess ? { ...moment, text: "" } : moment;
}

function words(exchange) {
  const hasReply = exchange.outcome === "answered";
  const tone = hasReply ? "" : isSighting(exchange) ? ".seen" : ".absent";
  return el("div.answer-words", {},
    el(`p.reply${tone}${exchange.headline.length > LONGEST_HEADLINE ? ".long" : ""}`,
      { dir: "auto" }, exchange.headline),
    exchange.detail && el("p.detail", { dir: "auto" }, exchange.detail),
    hasReply && confidence(exchange.confidence),
    exchange.notes.map((note) => notice("caution", note)));
}

function confidence(chance) {
  const [word, tone] = chance >= 0.8 ? ["High", "good"] : chance >= 0.5 ? ["Medium", "good"] : ["Low", "caution"];
  const title = "How likely the reply is to be right.";
  return el(`span.pill.${tone}`, { title }, icon("check"), `${word} confidence`);
}

function moments(title, listed) {
  return listed.length > 0 && el("div.cited", {}, el("h3", {}, title), momentGrid(listed));
}
