// Short clips that the device converts, and the parts of a recording that they may come from. Offsets are the file's.

import { request } from "./api.js";

const CLIP_SECONDS = 6;
const SHORTEST_SECONDS = 0.2;
const BUSY = { status: 429, tries: 10, waitMs: 1000 };

// The device finishes a conversion even if the page has lost interest, and allows only a few at once. So one clip that
// is wanted now and one that is fetched ahead are under way at most, and those that were skipped past never start.
const queues = { now: Promise.resolve(), ahead: Promise.resolve() };

/** The first kept stretch from an offset on, so that playing skips what was forgotten. */
export function clipFrom(kept, offset) {
  const part = kept.find(({ end }) => end - offset > SHORTEST_SECONDS);
  const from = Math.max(offset, part?.start);
  return part && { from, to: Math.min(from + CLIP_SECONDS, part.end) };
}

/** The offset that is so many kept seconds later, or earlier. A forgotten part has no length. */
export function skipped(kept, offset, seconds) {
  let left = kept.reduce((sum, { start, end }) => sum + Math.min(Math.max(offset, start), end) - start, seconds);
  for (const { start, end } of kept) {
    if (left < end - start) return start + Math.max(left, 0);
    left -= end - start;
  }
  return kept.at(-1).end;
}

async function convert(recordingId, { from, to, soundOnly }, signal) {
  for (let tries = 1; !signal.aborted; tries++) {
    try {
      const query = { offset: from, seconds: to - from, sound_only: soundOnly };
      return await (await request(`recordings/${recordingId}/clip`, { query })).blob();
    } catch (error) {
      if (error.status !== BUSY.status || tries === BUSY.tries) return error;
      await new Promise((resolve) => setTimeout(resolve, BUSY.waitMs));
    }
  }
  return signal.reason;
}

/** Resolves to a Blob or an Error, because a clip that is fetched ahead may never be awaited. */
export function fetchClip(recordingId, clip, signal, queue) {
  return (queues[queue] = queues[queue].then(() => convert(recordingId, clip, signal)));
}
