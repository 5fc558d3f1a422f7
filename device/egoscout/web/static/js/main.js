// Moving between views. Each keeps its state while hidden, so a question goes on while you browse.

import { askView } from "./ask.js";
import { banner, reportFailure } from "./banner.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { libraryView } from "./library.js";
import { checkOutline, outline } from "./outline.js";
import { peopleView } from "./people.js";
import { searchView } from "./search.js";
import { thingsView } from "./things.js";
import { timelineView } from "./timeline.js";
import { welcome } from "./welcome.js";
import { hasKeyboard } from "./widgets.js";

const VIEWS = {
  ask: { title: "Ask", ...askView() },
  timeline: { title: "Timeline", ...timelineView() },
  search: { title: "Search", ...searchView() },
  people: { title: "People", ...peopleView() },
  things: { title: "Things", ...thingsView() },
  library: { title: "Library", ...libraryView() },
};

const main = document.querySelector("main");
const start = el("section.view", { hidden: true });
const links = Object.entries(VIEWS).map(([name, { title }]) => el("a", { href: `#/${name}` }, icon(name), title));

/** An empty library still has its state to show, its things, and the days that were forgotten. */
function destination() {
  const [, named, detail] = location.hash.split("/");
  const name = Object.hasOwn(VIEWS, named) ? named : "ask";
  const hasContent = !outline.is_empty || ["library", "things"].includes(name) || (name === "timeline" && detail);
  return { name, detail, shown: hasContent ? VIEWS[name].element : start };
}

function route() {
  const { name, detail, shown } = destination();
  const hasMoved = shown.hidden;
  // The browser scrolls to where an entry of its history was left.
  if (hasMoved && !history.state) scrollTo(0, 0);
  if (!history.state) history.replaceState({}, "");
  for (const section of main.querySelectorAll(".view")) section.hidden = section !== shown;
  for (const link of links) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  document.title = `${VIEWS[name].title} · egoscout`;
  if (shown !== start) VIEWS[name].show(detail);
  if (hasMoved) {
    // A phone's keyboard would cover half of the view.
    const input = hasKeyboard() && shown.querySelector("[data-first]");
    (input || shown.querySelector("h1")).focus({ preventScroll: true });
  }
}

addEventListener("popstate", route);
addEventListener("outline", () => {
  fill(start, outline.is_empty && welcome(outline));
  if (destination().shown.hidden) route();
});
addEventListener("keydown", (event) => {
  const input = main.querySelector(".view:not([hidden]) [data-first]");
  if (event.key === "/" && input && !event.target.closest("input, textarea, dialog")) {
    event.preventDefault();
    input.focus();
  }
});
for (const name of ["error", "unhandledrejection"]) {
  addEventListener(name, (event) => reportFailure(`The page failed: ${event.message ?? event.reason}. Reload it.`));
}
fill(document.querySelector("nav"), links);
fill(main, banner, start, Object.values(VIEWS).map((view) => Object.assign(view.element, { hidden: true })));
checkOutline();
