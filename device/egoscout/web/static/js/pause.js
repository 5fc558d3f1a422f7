// Telling from loudness alone when a question is over.

export const TICK_MS = 50;
const [PAUSE, LEAST_SPEECH, PATIENCE] = [1500, 250, 10_000].map((ms) => ms / TICK_MS);
const FAINTEST_VOICE = 0.004;

/** `levels` has the sound's root mean square at each tick. Speech is what stands out from this room's own noise. */
export function isOver(levels) {
  // A microphone gives zeros while it starts, which are not the room.
  const sorted = levels.slice(Math.max(levels.findIndex(Boolean), 0)).sort((a, b) => a - b);
  const [noise, voice] = [sorted[Math.floor(sorted.length / 10)], sorted.at(-LEAST_SPEECH) ?? 0];
  const isLoud = (level) => level > Math.max(FAINTEST_VOICE, 2.5 * noise, voice / 8);
  if (levels.filter(isLoud).length < LEAST_SPEECH) return levels.length >= PATIENCE;
  // One click or knock does not restart the wait.
  return levels.length > PAUSE && !isLoud(levels.at(-1)) && levels.slice(-PAUSE).filter(isLoud).length <= 1;
}
