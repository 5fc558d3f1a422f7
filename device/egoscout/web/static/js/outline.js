// Keeping up with the library, which another tab, a command or the watcher may change at any time.
//
// Two events on the window tell the views. "librarychange": something was erased or moved, so what they show may be
// gone. "librarygrowth": more can be searched.

import { call } from "./api.js";

const RECHECK_MS = 2000;

/** The latest reading, after which comes an "outline" event if it differs. `problem` says why it cannot be renewed. */
export let outline = { is_empty: false, unprepared: [], watched_folders: {}, recordings: 0, pending: 0 };
let timer;
let reading = Promise.resolve();

async function read() {
  const before = outline;
  clearTimeout(timer);
  outline = await call("outline").catch((error) => ({ ...before, problem: error.message }));
  timer = setTimeout(checkOutline, RECHECK_MS);
  const differs = (name) => before.revision !== undefined && outline[name] !== before[name];
  if (differs("revision")) dispatchEvent(new Event("librarychange"));
  else if (differs("recordings") || differs("pending")) dispatchEvent(new Event("librarygrowth"));
  if (JSON.stringify(outline) !== JSON.stringify(before)) dispatchEvent(new Event("outline"));
}

/** Call it after changing the library. Readings take turns, so an older one never replaces a newer. */
export function checkOutline() {
  return (reading = reading.then(read));
}

// Browsers slow the timers of a hidden tab.
document.addEventListener("visibilitychange", () => document.hidden || checkOutline());
