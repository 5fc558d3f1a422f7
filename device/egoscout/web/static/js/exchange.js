// One question on the page: its steps as they come, then its answer and evidence.

import { coverage } from "./coverage.js";
import { el, fill } from "./dom.js";
import { count, stamp, zone } from "./format.js";
import { outcome } from "./outcome.js";
import { calls, stepItems } from "./steps.js";
import { strip } from "./strip.js";
import { busy, button, notice } from "./widgets.js";

export function exchangeCard(question, onCancel) {
  const steps = [];
  const meaning = el("p.muted.understood");
  const progress = el("div", {}, busy("Searching…"));
  const result = el("div.result", { "aria-live": "polite" },
    el("div.waiting", {}, progress, button("quiet", "Cancel", onCancel)));
  const drawing = el("div");
  const summary = el("summary");
  const list = el("ol.steps");
  const details = el("details", { open: true }, summary, list);
  const working = el("div.working", { hidden: true }, drawing, details);
  const element = el("article.exchange.card", {},
    el("h2.question", { dir: "auto" }, question), meaning, result, working);
  let drawn;

  function draw(exchange = {}) {
    summary.textContent = `How it searched: ${count(calls(steps).length, "step")}`;
    fill(list, stepItems(steps));
    working.hidden = !calls(steps).length;
    // Without the recorded times there is no strip, and the list of steps still tells it all.
    const latest = (drawn = coverage().then(
      ({ stretches }) => latest === drawn && fill(drawing, strip(steps, stretches, exchange)), () => {}));
  }

  function addStep(step) {
    steps.push(step);
    if (steps.length === 1) fill(progress, busy("Checking what it found…"));
    draw();
  }

  function finish(exchange) {
    steps.splice(0, Infinity, ...exchange.steps);
    meaning.textContent = [
      exchange.understood !== exchange.question && `Read as: ${exchange.understood}`,
      exchange.at && `Asked as of ${stamp(exchange.at)} ${zone(exchange.at)}.`,
    ].filter(Boolean).join(" ");
    fill(result, outcome(exchange));
    details.open = false;
    draw(exchange);
  }

  function fail(error, onRetry) {
    fill(result, error.name === "AbortError" ? el("p.muted", {}, "Cancelled.") : notice("error", error.message),
      el("div.row", {}, button("quiet", "Ask again", onRetry)));
  }

  /** They quote the library, which may have forgotten what they say. */
  function dropSteps() {
    steps.length = 0;
    draw();
  }

  return { element, addStep, dropSteps, finish, fail };
}
