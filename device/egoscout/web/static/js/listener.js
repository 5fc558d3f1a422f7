// The microphone button, and the line that says what it is doing. The device, never the browser, finds the words.

import { call } from "./api.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { canRecord, record } from "./microphone.js";
import { button, notice } from "./widgets.js";

const MAX_BYTES = 40_000_000;
const TOO_LARGE = "The recording is over 40 MB. Record the question alone, without video.";
const PLAIN_HTTP = "Browsers keep the microphone from a page on plain HTTP, so this uses your device’s own recorder. "
  + "To ask with one tap, serve it over HTTPS with 'scout ui --certificate'.";
const NO_RECORDER = "This browser cannot record, so this uses your device’s own recorder.";

export function listener({ onStart, onHeard, onFailure, onEdit }) {
  const tap = button("round.microphone", [], onTap);
  const status = el("div.hearing", { role: "status" });
  const trouble = el("div.voice-trouble");
  const picker = el("input", { type: "file", accept: "audio/*", capture: "user", hidden: true, onchange: onPicked });
  /** The question being taken: its `controller`, and while the microphone is open, what will `finish` it. */
  let current = null;

  function show(...content) {
    const label = current?.finish ? "Stop listening, and ask" : "Ask by voice";
    Object.assign(fill(tap, icon(current?.finish ? "stop" : "microphone")), { ariaLabel: label, title: label });
    tap.classList.toggle("listening", Boolean(current?.finish));
    tap.style.removeProperty("--level");
    // The focus would be lost with the button that has it.
    if (status.contains(document.activeElement) || trouble.contains(document.activeElement)) tap.focus();
    fill(status, content);
    fill(trouble);
  }

  function showWork(mark, text) {
    show(el("span.busy", {}, el(`span.${mark}`), text), button("link", "Cancel", reset));
  }

  function reset() {
    current?.controller.abort();
    current = null;
    show();
  }

  function onTap() {
    if (current?.finish) return current.finish.abort();
    if (current) return;
    onStart();
    if (canRecord()) return take(fromMicrophone);
    show();
    fill(trouble, notice("caution", isSecureContext ? NO_RECORDER : PLAIN_HTTP));
    pick();
  }

  /** Safari reports a choice only from an input that is in the page. */
  function pick() {
    trouble.after(picker);
    picker.click();
  }

  function onPicked() {
    const [file] = picker.files;
    picker.value = "";
    if (file) take(async () => file);
  }

  async function fromMicrophone(taken) {
    const finish = new AbortController();
    taken.wantsMicrophone = true;
    showWork("spinner", "Waiting for the microphone. Allow it if the browser asks.");
    const sound = await record({
      signal: taken.controller.signal,
      finish: finish.signal,
      onStart() {
        taken.finish = finish;
        showWork("live", "Listening. Pause to finish.");
      },
      onLevel: (level) => tap.style.setProperty("--level", Math.min(1, 3 * Math.sqrt(level)).toFixed(1)),
    });
    taken.wantsMicrophone = false;
    return sound;
  }

  async function take(getSound) {
    reset();
    const taken = (current = { controller: new AbortController() });
    try {
      const body = await getSound(taken);
      if (current !== taken) return;
      // A browser that is refused in mid-upload reports only a broken connection.
      if (body.size > MAX_BYTES) throw new Error(TOO_LARGE);
      taken.finish = null;
      showWork("spinner", "Making out the words…");
      const { heard } = await call("hear", { method: "POST", body, signal: taken.controller.signal });
      if (current !== taken) return;
      current = null;
      show(el("span", {}, "Heard: ", el("q.file", {}, heard)), button("link", "Correct it", () => correct(heard)));
      onHeard(heard);
    } catch (error) {
      if (current !== taken) return;
      reset();
      const instead = taken.wantsMicrophone && button("link", "Use a recording instead", pick);
      fill(trouble, notice("error", error.message, " ", instead));
      onFailure(error.message);
    }
  }

  function correct(heard) {
    reset();
    onEdit(heard);
  }

  addEventListener("keydown", (event) => event.key === "Escape" && current && reset());
  // Nobody can see that a hidden page is listening.
  document.addEventListener("visibilitychange", () => document.hidden && current?.wantsMicrophone && reset());
  show();
  return { button: tap, element: [status, trouble], reset, dropWords: () => current || fill(status) };
}
