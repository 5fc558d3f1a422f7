// Playing a recording: the original where the browser can, and otherwise short clips that the device converts.

import { latestOnly, url } from "./api.js";
import { clipFrom, fetchClip } from "./clips.js";
import { el } from "./dom.js";

/** `onTime` gets offsets in the file. `onState` gets "original", "converting", "converted" or an Error. */
export function playback(recording, onTime, onState) {
  const media = el(recording.kind, { controls: true, playsinline: true });
  const nextSignal = latestOnly();
  let isConverted = !recording.is_whole;
  let clipStart = 0;
  let offset = 0;
  let playNext = null;

  // The browser may want a gesture first, and then its own play button serves. A clip may arrive while it is hidden.
  const start = () => media.closest("[hidden]") || media.play().catch(() => {});

  function release() {
    if (media.src.startsWith("blob:")) URL.revokeObjectURL(media.src);
  }

  /** Returns the signal for whatever plays next. */
  function stop() {
    playNext = null;
    release();
    media.removeAttribute("src");
    media.load();
    return nextSignal();
  }

  async function playClip(clip, signal, fetched) {
    playNext = null;
    onState("converting");
    const blob = await fetched;
    if (signal.aborted) return;
    if (blob instanceof Error) return onState(blob);
    release();
    clipStart = clip.from;
    media.src = URL.createObjectURL(blob);
    onState("converted");
    start();
    const next = clipFrom(recording.kept, clip.to);
    const ahead = next && fetchClip(recording.id, next, signal, "ahead");
    playNext = next && (() => playClip(next, signal, ahead));
  }

  function seek(wanted) {
    offset = wanted;
    if (isConverted) {
      // The old picture must not stay under the new time.
      const [signal, last] = [stop(), recording.kept.at(-1)];
      const clip = clipFrom(recording.kept, wanted) ?? { from: Math.max(last.start, last.end - 1), to: last.end };
      onTime((offset = clip.from));
      playClip(clip, signal, fetchClip(recording.id, clip, signal, "now"));
      return;
    }
    if (media.src) media.currentTime = wanted;
    else media.src = `${url(`recordings/${recording.id}/original`)}#t=${wanted.toFixed(3)}`;
    onState("original");
    start();
  }

  function convert() {
    isConverted = true;
    seek(offset);
  }

  media.addEventListener("error", () => {
    if (!isConverted) convert();
    else if (media.src.startsWith("blob:")) onState(new Error("This browser cannot play H.264. Use another."));
  });
  media.addEventListener("loadedmetadata", () => {
    // A browser that knows the sound's codec but not the picture's reports no error.
    if (!isConverted && recording.kind === "video" && !media.videoWidth) convert();
  });
  media.addEventListener("timeupdate", () => {
    if (media.readyState) onTime((offset = clipStart + media.currentTime));
  });
  media.addEventListener("ended", () => playNext?.());

  /** Returns the offset of the frame on screen, which the last report of the time may lag. */
  function pause() {
    media.pause();
    return media.readyState ? clipStart + media.currentTime : offset;
  }

  return { element: media, seek, convert, pause, stop };
}
