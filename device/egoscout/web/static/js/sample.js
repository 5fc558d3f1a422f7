// Hearing a few seconds of a voice, right where it is listed. One sample plays at a time.

import { latestOnly } from "./api.js";
import { fetchClip } from "./clips.js";
import { el, fill } from "./dom.js";
import { stamp } from "./format.js";
import { icon } from "./icons.js";
import { placed } from "./place.js";
import { openPlayer } from "./player.js";
import { button, showError } from "./widgets.js";

const CANNOT_PLAY = "This browser cannot play the sample. Use another.";

export function samplePlayer() {
  const sound = el("audio", { onended: stop });
  const nextSignal = latestOnly();
  let playing = null;

  function stop() {
    URL.revokeObjectURL(sound.src);
    sound.removeAttribute("src");
    sound.load();
    playing?.showState("ready");
    playing = null;
    return nextSignal();
  }

  async function toggle(sample, control) {
    const [wasPlaying, signal] = [playing === control, stop()];
    if (wasPlaying) return;
    (playing = control).showState("loading");
    const part = { from: sample.offset, to: sample.offset + sample.seconds, soundOnly: true };
    try {
      const clip = await fetchClip(sample.recording_id, part, signal, "now");
      if (signal.aborted) return;
      if (clip instanceof Error) throw clip;
      sound.src = URL.createObjectURL(clip);
      await sound.play();
      control.showState("playing");
    } catch (error) {
      if (signal.aborted) return;
      stop();
      showError(control.trouble, error.name === "NotSupportedError" ? new Error(CANNOT_PLAY) : error);
    }
  }

  /** `whose` is a name or a voice's label. */
  function sampleOf(sample, whose) {
    const silence = !sample.has_sound ? "This line has no sound." : sample.offline && "The original is offline.";
    const play = el("button.play", { type: "button", disabled: Boolean(silence), onclick: () => toggle(sample, own) });
    const own = { trouble: el("div"), showState };

    function showState(state) {
      play.ariaLabel = `${state === "ready" ? "Play" : "Stop"} the sample of ${whose}`;
      fill(play, state === "loading" ? el("span.spinner") : icon(state === "ready" ? "play" : "stop"));
      fill(own.trouble);
    }

    function open() {
      stop();
      openPlayer(sample);
    }

    showState("ready");
    return el("div.sample", {}, placed(`sample ${whose}`, play), el("div", {},
      el("p.sample-text", { dir: "auto" }, `“${sample.text}”`),
      el("p.row", {}, placed(`when ${whose}`, button("link", stamp(sample.at), open)),
        silence && el("span.muted.hint", {}, silence)),
      own.trouble));
  }

  // Leaving the view, or playing anything else, ends it.
  addEventListener("popstate", stop);
  addEventListener("play", (event) => event.target === sound || stop(), true);
  return { element: sound, sampleOf, stop };
}
