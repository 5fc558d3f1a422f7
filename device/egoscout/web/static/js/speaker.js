// The switch that has replies spoken. The browser remembers it.

import { latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { speak, unlock } from "./speech.js";
import { button, notice } from "./widgets.js";

const SETTING = "speak-replies";

/** A browser that blocks cookies throws on any use of its storage. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function speaker() {
  const checked = withStorage((kept) => kept.getItem(SETTING) === "on");
  const box = el("input", { type: "checkbox", checked, onchange });
  const trouble = el("div.voice-trouble");
  const nextSignal = latestOnly();

  function onchange() {
    withStorage((kept) => (box.checked ? kept.setItem(SETTING, "on") : kept.removeItem(SETTING)));
    stop();
    // This shows at once whether there is a voice.
    say("Replies will be spoken.");
  }

  function stop() {
    nextSignal();
    fill(trouble);
  }

  async function say(text) {
    if (!box.checked) return;
    const signal = nextSignal();
    fill(trouble);
    try {
      await speak(text, signal);
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, error.name === "NotAllowedError"
        ? notice("caution", "The browser plays sound only after a tap. ", button("link", "Say it", () => say(text)))
        : notice("error", `This browser has no local voice that works. ${error.message}`));
    }
  }

  /** Call it during the tap that leads to a reply. */
  function getReady() {
    stop();
    if (box.checked) unlock();
  }

  addEventListener("keydown", (event) => event.key === "Escape" && stop());
  // A moment that is played has its own sound.
  addEventListener("play", stop, true);
  // The first call starts loading the list of voices.
  window.speechSynthesis?.getVoices();
  return { toggle: el("label.check.aloud", {}, box, "Speak replies"), trouble, say, stop, getReady };
}
