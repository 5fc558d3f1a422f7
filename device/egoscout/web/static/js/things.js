// The Things view: each of the owner's things, where it was last seen.

import { call, latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { outline } from "./outline.js";
import { keepingPlace } from "./place.js";
import { offerPhotos } from "./thing-photos.js";
import { thingCard } from "./thing.js";
import { busy, button, heading, notice, showError } from "./widgets.js";

const REFRESH_MS = 3000;
const NO_THINGS = [
  "Show egoscout your keys, wallet or glasses. It then looks for that very thing in past and new footage, and "
    + "“Where are my keys?” gives the last sighting.",
  "Add one from photos, or play any moment in which it shows and choose “Mark a thing”.",
];

export function thingsView() {
  const nextSignal = latestOnly();
  const add = button("primary", [icon("plus"), "Add a thing"], () => offerPhotos(null, settle));
  const title = heading("Things", add);
  const [top, list] = [el("div.stack", {}, busy("Reading…")), el("ul.things-list")];
  const element = el("section.view.things", {}, title, top, list);
  let cards = new Map();
  let isReading = false;
  let said;

  async function show() {
    const signal = nextSignal();
    [isReading, add.hidden] = [true, Boolean(outline.is_read_only)];
    try {
      draw(await call("things", { signal }));
    } catch (error) {
      if (signal.aborted) return;
      clear();
      say(error.message, () => showError(top, error));
    }
    isReading = false;
  }

  /** A screen reader would read an alert out again at each refresh. */
  function say(gist, write) {
    if (gist !== said) write();
    said = gist;
  }

  function draw(things) {
    const trouble = things.find((thing) => thing.trouble)?.trouble;
    say(trouble ?? things.length > 0, () => fill(top,
      trouble && notice("caution", `The search is held up. ${trouble}`),
      !things.length && el("div.card.stack.empty", {},
        el("h2", {}, "No things yet"), NO_THINGS.map((words) => el("p.muted", {}, words)))));
    cards = new Map(things.map(({ name }) => [name, cards.get(name) ?? thingCard(name, settle)]));
    const items = [...cards.values()].map((card) => card.element);
    if (items.length !== list.children.length || items.some((item, index) => item !== list.children[index])) {
      keepingPlace(list, () => fill(list, items), title.firstChild);
    }
    for (const thing of things) cards.get(thing.name).show(thing);
  }

  /** The control that opened a dialog may have gone with the change. */
  async function settle() {
    await show();
    if (!element.contains(document.activeElement)) title.firstChild.focus({ preventScroll: true });
  }

  function clear() {
    cards.clear();
    fill(list);
  }

  addEventListener("librarychange", () => (element.hidden ? clear() : show()));
  setInterval(() => element.hidden || document.hidden || isReading || show(), REFRESH_MS);
  return { element, show };
}
