// One thing's card: where it was last seen, the sightings before, and what the owner can do about it.

import { call, latestOnly, request, url } from "./api.js";
import { dangerButton, openAction } from "./dialog.js";
import { el, fill } from "./dom.js";
import { length, sentence, stamp } from "./format.js";
import { largeCard, momentCard } from "./moment.js";
import { outline } from "./outline.js";
import { keepingPlace } from "./place.js";
import { offerPhotos } from "./thing-photos.js";
import { action, busy, button, showError } from "./widgets.js";

const PAGE = 6;
const NOT_SEEN = "Not seen in your footage. More photos may help, as may a box on a frame where it shows.";
const NO_EXAMPLE = "It is not sought, since each frame that it was boxed on is forgotten. Add a photo of it.";
const OUT_OF_REACH = " Its originals are offline or cannot be read.";

/** A sighting's score changes with each new search, and is not shown. */
const shownOf = ({ recording_id: recordingId, at, box }) => [recordingId, at, box];

/** `onChanged` is called once a dialog has changed something and closed. */
export function thingCard(name, onChanged) {
  const title = el("h2", { dir: "auto", tabindex: "-1" }, name);
  const [portrait, last, work, earlier] = [el("span"), el("div.stack"), el("p.busy.hint"), el("div.stack")];
  const before = el("details", { ontoggle: showEarlier }, el("summary", {}, "Sightings before"), earlier);
  const element = el("li.card.stack.thing", {},
    el("div.thing-head", {}, portrait, title), last, work, before,
    !outline.is_read_only && el("div.row", {},
      action("Add photos", name, () => offerPhotos(name, onChanged)), action("Forget", name, offerForgetting)));
  const nextSignal = latestOnly();
  const drawn = new Map();
  const onDone = (_, dialog) => dialog.close().then(onChanged);
  let limit = PAGE;

  /** Only on a change, since each frame takes a decode. */
  function draw(part, state, content) {
    if (drawn.get(part) !== JSON.stringify(state)) keepingPlace(part, () => fill(part, content()), title);
    drawn.set(part, JSON.stringify(state));
  }

  function show(thing) {
    const { last_seen: seen, unsearched_seconds: left, is_searching: isSearching, examples } = thing;
    draw(portrait, examples, () => examples > 0 &&
      el("img", { src: url("things/picture", { name }), alt: "", onerror: (event) => event.target.remove() }));
    const absence = !examples ? NO_EXAMPLE : left > 0 ? "Not seen so far." : NOT_SEEN;
    draw(last, seen ? shownOf(seen) : absence, () => (seen ? lastSighting(seen) : el("p.unsighted", {}, absence)));
    const isStuck = !isSearching && !thing.trouble && !outline.is_read_only;
    const remainder = `${sentence(length(left))} of footage is still to search.${isStuck ? OUT_OF_REACH : ""}`;
    draw(work, [left > 0, remainder, isSearching], () => left > 0 && [isSearching && el("span.spinner"), remainder]);
    before.hidden = !seen;
    showEarlier();
  }

  function lastSighting(moment) {
    return [
      el("div.chosen", {}, largeCard({ ...moment, text: "" })),
      el("div.sighting-foot", {},
        el("p", {}, `Last seen ${stamp(moment.at)}. `, el("span.muted", {}, "It may have moved since.")),
        notThis(moment)),
    ];
  }

  function notThis(moment) {
    const { recording_id: recordingId, offset, at } = moment;
    const confirm = () => openAction("Is it something else?", {
      content: el("p", {}, `The sighting of ${stamp(at)} goes, and what is in its box is no longer taken for `,
        el("strong", {}, el("bdi", {}, name)), "."),
      submit: el("button.primary", {}, "Not this"),
      doing: "Correcting…",
      act: () => request("things/not-this", { json: { name, recording_id: recordingId, offset } }),
      onDone,
    });
    return !outline.is_read_only && action("Not this", `${name}, ${stamp(at)}`, confirm);
  }

  async function showEarlier() {
    const signal = nextSignal();
    if (!before.open) return draw(earlier, null, () => busy("Reading…"));
    try {
      // The first is the last sighting, and one more tells whether there are older ones.
      const [, ...found] = await call("things/sightings", { query: { name, limit: limit + 2 }, signal });
      return draw(earlier, [found.map(shownOf), limit], () => (found.length ? [
        el("ul.moments", {}, found.slice(0, limit).map((moment) =>
          el("li.sighting", {}, momentCard({ ...moment, text: "" }), notThis(moment)))),
        found.length > limit && button("quiet", "Show older", showOlder),
      ] : el("p.muted", {}, "There are none.")));
    } catch (error) {
      if (!signal.aborted) drawn.delete(earlier);
      return showError(earlier, error);
    }
  }

  async function showOlder() {
    limit += PAGE;
    await showEarlier();
    earlier.querySelectorAll(".moment")[limit - PAGE]?.focus();
  }

  function offerForgetting() {
    openAction(["Forget ", el("bdi", {}, name), "?"], {
      content: [
        el("p", {}, el("strong", {}, "What goes: "), "its name, its pictures and its sightings. It cannot be undone."),
        el("p", {}, el("strong", {}, "What stays: "), "the footage in which it was seen, and your own photo files."),
      ],
      cancel: "Keep it",
      submit: dangerButton("Forget for good"),
      doing: "Erasing every trace…",
      act: () => request("things", { method: "DELETE", query: { name } }),
      onDone,
    });
  }

  return { element, show };
}
