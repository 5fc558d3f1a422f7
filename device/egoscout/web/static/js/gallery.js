// The moments behind an answer: one is large and plays, and any other can take its place.

import { el, fill } from "./dom.js";
import { choiceCard, largeCard } from "./moment.js";

/** `moments` are best first. They keep their places when one is chosen, so that their order and the focus hold. */
export function gallery(title, moments) {
  const chosen = el("div.chosen");
  // Kept once built, because the browser may not cache a frame and each takes a decode.
  const cards = [];
  const choices = moments.length < 2 ? [] : moments.map((moment, index) => choiceCard(moment, () => {
    choose(index);
    chosen.scrollIntoView({ block: "nearest" });
  }));

  function choose(index) {
    cards[index] ??= largeCard(moments[index], choices.length > 0 && `${index + 1} of ${choices.length}`);
    fill(chosen, cards[index]);
    choices.forEach((choice, each) => (choice.ariaPressed = each === index));
  }

  choose(0);
  return el("div.gallery", {}, chosen, choices.length > 0 && el("div.choices", {},
    el("h3", {}, title),
    el("ol", { "aria-label": title }, choices.map((choice) => el("li", {}, choice)))));
}
