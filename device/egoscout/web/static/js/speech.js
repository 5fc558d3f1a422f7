// Saying a text with a voice that is on this device, or else with the one on the machine that serves the page.

import { request } from "./api.js";

const synthesis = window.speechSynthesis;
const player = new Audio();

/** Any other voice sends the text to its maker, and so may the default one. */
function localVoice() {
  const voices = (synthesis?.getVoices() ?? []).filter((voice) => voice.localService && /^en\b|^en_/i.test(voice.lang));
  return voices.find((voice) => voice.default) ?? voices.find(({ lang }) => lang === navigator.language) ?? voices[0];
}

function utterance(text, voice) {
  return Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang });
}

/** Call it during a tap. Phones speak later only if they have spoken in one. */
export function unlock() {
  const voice = localVoice();
  if (voice) synthesis.speak(utterance("", voice));
}

/** Resolves when it has been said, or `signal` has stopped it. */
export async function speak(text, signal) {
  const voice = localVoice();
  // A browser may list a voice that its system cannot run.
  if (voice && (await inBrowser(text, voice, signal))) return;
  if (!signal.aborted) await onMachine(text, signal);
}

function inBrowser(text, voice, signal) {
  return new Promise((resolve) => {
    const [onend, onerror] = [() => resolve(true), ({ error }) => resolve(/interrupted|canceled/.test(error))];
    signal.addEventListener("abort", () => resolve(synthesis.cancel()));
    // Some voices take brackets for commands.
    synthesis.speak(Object.assign(utterance(text.replace(/[[\]<>]/g, " "), voice), { onend, onerror }));
  });
}

async function onMachine(text, signal) {
  const sound = await (await request("speak", { json: { text }, signal })).blob();
  signal.throwIfAborted();
  const address = (player.src = URL.createObjectURL(sound));
  try {
    await new Promise((resolve, reject) => {
      player.onended = resolve;
      signal.addEventListener("abort", () => resolve(player.pause()));
      player.play().catch(reject);
    });
  } finally {
    URL.revokeObjectURL(address);
  }
}
