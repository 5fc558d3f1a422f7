// Which days and stretches are recorded. Counting them takes longer as the library grows, so views share one reading.

import { call } from "./api.js";

const FRESH_MS = 10_000;

let reading;
let readAt = -Infinity;

function discard() {
  readAt = -Infinity;
}

export function coverage() {
  if (performance.now() - readAt > FRESH_MS) {
    readAt = performance.now();
    reading = call("calendar");
    reading.catch(discard);
  }
  return reading;
}

// This module loads before the views, so it hears of a change before they read again.
addEventListener("librarychange", discard);
addEventListener("librarygrowth", discard);
