// The steps of a search, in words.

import { el } from "./dom.js";
import { briefDay, epoch, exactClock, stamp } from "./format.js";

const TOOLS = {
  rag: "Searched the index",
  video_seg: "Watched",
  focus: "Watched",
  frame_probe: "Read one frame",
  overview: "Took an overview",
  skim: "Skimmed",
  things: "Looked up its sightings",
  none: "Made no valid call",
};
const MOVES = { search: "Search", zoom: "Zoom in", widen: "Widen", neighbour: "Neighbour", switch: "Switch" };
const VERDICTS = { uninformative: "showed too little", inconsistent: "did not fit", wrong_time: "wrong time" };
// Finding nothing later is no failure: it lets the answer stand.
const LATER_VERDICTS = { inconsistent: "found a change" };

/** The tool calls. A step's `reason` judges the one before it, so each gets its own as `verdict`. */
export function calls(steps) {
  return steps
    .map((step, index) => {
      const isLater = String(step.arguments.part).toLowerCase() === "later";
      const verdict = (isLater ? LATER_VERDICTS : VERDICTS)[steps[index + 1]?.reason];
      return { ...step, number: index + 1, isLater, verdict };
    })
    .filter((step) => step.tool !== "answer");
}

export function moveName(step) {
  if (step.isLater) return "Later";
  if (step.tool === "rag") return step.move === "zoom" ? "Narrow" : MOVES[step.move];
  return step.move === "search" ? "Look" : MOVES[step.move];
}

function region(step) {
  if (!step.start || !step.end) return "";
  if (step.start === step.end) return stamp(step.start);
  const isLong = epoch(step.end) - epoch(step.start) > 12 * 3600;
  return `${stamp(step.start)} to ${isLong ? stamp(step.end) : exactClock(step.end)}`;
}

function leadList(step) {
  if (!step.leads.length) return step.observation && el("p.muted.observation", {}, step.observation);
  return el("ul.leads", {}, step.leads.slice(0, 3).map((lead) =>
    el("li", {},
      el(`span.dot${lead.fits ? ".fits" : ""}`, { role: "img", "aria-label": lead.fits ? "Matches" : "Weak" }),
      el("span.muted", {}, `#${lead.handle} · ${briefDay(lead.at)} ${exactClock(lead.at)}`),
      el("span.lead-text", { dir: "auto" }, lead.text))),
    step.leads.length > 3 && el("li.muted.more", {}, `and ${step.leads.length - 3} more`));
}

export function stepItems(steps) {
  return calls(steps).map((step) => el("li.step", {},
    el("span.step-number", {}, String(step.number)),
    el("div", {},
      el("p.step-title", {},
        el("strong", {}, step.isLater ? "Checked what came later" : TOOLS[step.tool] ?? step.tool), " ",
        el("span.muted", {}, region(step)),
        step.verdict && el("span.pill.caution", {}, step.verdict),
        el("span.muted.step-cost", {}, `${step.seconds.toFixed(1)} s on the ${step.ran_on}`)),
      el("p", {}, step.thought),
      leadList(step))));
}
