// Recording one question. The microphone is held only while it records.

import { isOver, TICK_MS } from "./pause.js";

const LONGEST_MS = 30_000;
const REFUSED = "The microphone is not allowed. Allow it for this page in the browser’s or the system’s settings.";
const MISSING = "No microphone was found. Connect one, and try again.";
const BUSY = "The microphone is busy or does not answer. Close any app or call that uses it, and try again.";
const REASONS = {
  NotAllowedError: REFUSED, SecurityError: REFUSED, NotFoundError: MISSING, NotReadableError: BUSY, AbortError: BUSY,
};

export function canRecord() {
  return Boolean(navigator.mediaDevices?.getUserMedia && window.MediaRecorder);
}

/** Resolves to the recording after a pause, or once `finish` is signalled. `signal` throws the recording away. */
export async function record({ signal, finish, onStart, onLevel }) {
  // Safari runs only a context that is made during the tap.
  const context = new AudioContext();
  let stream, ticks, limit;
  const release = () => stream?.getTracks().forEach((track) => track.stop());
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    signal.throwIfAborted();
    const [recorder, parts, levels, level] = [new MediaRecorder(stream), [], [], meter(context, stream)];
    const stop = () => {
      if (recorder.state !== "inactive") recorder.stop();
      release();
    };
    recorder.ondataavailable = ({ data }) => parts.push(data);
    for (const each of [signal, finish]) each.addEventListener("abort", stop);
    recorder.start();
    onStart();
    limit = setTimeout(stop, LONGEST_MS);
    ticks = setInterval(() => {
      // A context that does not run would take speech for silence.
      if (context.state !== "running") return;
      levels.push(level());
      onLevel(levels.at(-1));
      if (isOver(levels)) stop();
    }, TICK_MS);
    await new Promise((resolve, reject) => {
      recorder.onstop = resolve;
      recorder.onerror = (event) => reject(event.error);
    });
    signal.throwIfAborted();
    return new Blob(parts, { type: recorder.mimeType });
  } catch (error) {
    throw new Error(REASONS[error.name] ?? `The microphone failed (${error.name}). Try again, or type the question.`);
  } finally {
    release();
    clearInterval(ticks);
    clearTimeout(limit);
    context.close();
  }
}

function meter(context, stream) {
  const analyser = new AnalyserNode(context, { fftSize: 2048 });
  const samples = new Float32Array(analyser.fftSize);
  context.createMediaStreamSource(stream).connect(analyser);
  context.resume().catch(() => {});
  return () => {
    analyser.getFloatTimeDomainData(samples);
    return Math.hypot(...samples) / Math.sqrt(samples.length);
  };
}
