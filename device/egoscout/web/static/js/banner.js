// What every view says at its top: indexing under way, and whatever keeps the page from working in full.

import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { outline } from "./outline.js";
import { button, notice } from "./widgets.js";

const UNPREPARED = "Some models are not prepared. Their first use downloads them, which takes several minutes.";
const READ_ONLY = "This library is read-only. It can be searched, but no answer is saved and nothing can be forgotten.";

const [failure, warnings, indexing] = [1, 2, 3].map(() => el("div.stack"));
export const banner = el("div.banner.stack", {}, failure, warnings, indexing);

/** For a failure that has no place of its own, as when its dialog has been closed. */
export function reportFailure(message) {
  fill(failure, notice("error", message, " ", button("link", "Dismiss", () => fill(failure))));
  failure.scrollIntoView({ block: "nearest" });
}

function warningNotices({ problem, watched_folders: folders, is_read_only: isReadOnly, is_empty: isEmpty, ...rest }) {
  if (problem) return [notice("error", problem)];
  return [
    Object.keys(folders).filter((folder) => !folders[folder]).map((folder) => notice("caution",
      "The watched folder ", el("code", {}, folder), " is missing. Connect its disk, or check its name.")),
    isReadOnly && notice("caution", READ_ONLY),
    rest.unprepared.length > 0 && (!isEmpty || rest.is_watched) && notice("caution", UNPREPARED),
  ];
}

function indexingProgress({ recordings, pending, is_watched: isWatched }) {
  const done = Math.max(recordings - pending, 0);
  const state = isWatched ? "Indexing" : "Indexing is not finished";
  return el("div.card.progress", {},
    el("span", { id: "indexed" }, `${state}: ${done} of ${count(recordings, "file")} can be searched.`),
    el("a", { href: "#/library" }, "Details"),
    el("progress", { max: recordings, value: done, "aria-labelledby": "indexed" }));
}

addEventListener("outline", () => {
  const fresh = el("div", {}, warningNotices(outline));
  // A screen reader would read an alert out again each time that a file is indexed.
  if (fresh.textContent !== warnings.textContent) fill(warnings, [...fresh.children]);
  fill(indexing, outline.pending > 0 && !outline.problem && indexingProgress(outline));
});
