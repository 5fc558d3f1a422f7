// The search drawn over the timeline: a lane for each step, with where it looked and what came of it.

import { el, percent, svg } from "./dom.js";
import { briefDay, clock, epoch, exactClock, isoAt } from "./format.js";
import { icon } from "./icons.js";
import { stretchedScale } from "./scale.js";
import { calls, moveName } from "./steps.js";

const WATCHED_SECONDS = 600;
const TICK_SPACING = 0.26;

/** `stretches` are the recorded times. `exchange` is empty until the answer is known. */
export function strip(steps, stretches, exchange) {
  const lanes = laidOut(calls(steps).filter((step) => step.end && moveName(step)), stretches);
  // A follow-up goes straight to its moment, so it has no search to draw.
  if (!lanes.length || (lanes.length === 1 && lanes[0].isWatched)) return null;
  const knots = lanes.flatMap((lane) => [lane.start, lane.end, ...lane.leads.map((lead) => epoch(lead.at))]);
  const { times, share } = stretchedScale(knots, lanes.filter((lane) => lane.isWatched));
  const at = (time) => ({ left: percent(share(time)) });
  const across = ({ start, end }) => ({ ...at(start), width: percent(share(end) - share(start)) });
  const cited = (exchange.evidence ?? []).map((moment) => epoch(moment.at));
  // A tick would vouch for a moment that is only shown.
  const [citedIcon, citedName] = exchange.outcome === "shown" ? ["eye", "Shown"] : ["check", "Evidence"];

  const rows = lanes.map((lane, index) => {
    const proofs = cited.filter((time) => index === closestLane(lanes, time));
    const hasGivenUp = lane.isWatched && !proofs.length && lane.verdict;
    return el("div.lane", {},
      el(`span.region${lane.isWatched ? ".watched" : ""}${hasGivenUp ? ".dropped" : ""}`, { style: across(lane) }),
      !lane.isWatched && lane.leads.map((lead) =>
        el(`span.dot${lead.fits ? ".fits" : ""}`, { style: at(epoch(lead.at)) })),
      hasGivenUp && el("span.mark.gave-up", { style: at(focus(lane)) }, icon("close")),
      proofs.map((time) => el("span.mark.proof", { style: at(time) }, icon(citedIcon))));
  });
  const recorded = stretches.filter((stretch) => stretch.end >= times[0] && stretch.start <= times.at(-1));
  const told = lanes.map((lane) => `${lane.number}: ${moveName(lane)}${lane.verdict ? `, ${lane.verdict}` : ""}`);

  return el("figure.strip", {},
    el("div.strip-chart", { role: "img", "aria-label": `The search over the timeline. ${told.join(". ")}.` },
      el("div.strip-names", {},
        lanes.map((lane) => el("span", {}, el("b", {}, String(lane.number)), moveName(lane))),
        el("span.muted", {}, "Recorded")),
      el("div.strip-lanes", {},
        connectors(lanes, share, cited), rows,
        el("div.lane.recorded", {}, recorded.map((stretch) => el("span", { style: across(stretch) }))),
        ticks(times, share, lanes[0].like))),
    el("figcaption", {},
      el("span", {}, el("span.dot.fits"), "Lead"),
      el("span", {}, el("span.dot"), "Weak lead"),
      el("span", {}, el("span.mark.gave-up", {}, icon("close")), "Gave up"),
      el("span", {}, el("span.mark.proof", {}, icon(citedIcon)), citedName),
      el("span.aside", {}, "Time is stretched where it looked")));
}

function holds(lane, time) {
  return lane.start <= time && time <= lane.end;
}

/** The best instant that a step found in its region. A lead's time is known only to the second. */
function focus(lane, cited = []) {
  const found = lane.leads.length ? epoch(lane.leads[0].at) : (lane.start + lane.end) / 2;
  return cited.find((time) => holds(lane, time)) ?? Math.max(found, lane.start);
}

/** The lane that last watched a time, or else the one that first found it. */
function closestLane(lanes, time) {
  const watching = lanes.findLastIndex((lane) => lane.isWatched && holds(lane, time));
  return watching < 0 ? lanes.findIndex((lane) => holds(lane, time)) : watching;
}

/** A search of all time is drawn from the first recording to the last. */
function laidOut(steps, stretches) {
  return steps.map((step, index) => {
    let [start, end] = [step.start ? epoch(step.start) : -Infinity, epoch(step.end)];
    const isWatched = step.tool !== "rag" && !step.isLater && end - start <= WATCHED_SECONDS;
    if (!isWatched) {
      const inside = stretches.filter((stretch) => stretch.end >= start && stretch.start <= end);
      if (inside.length) [start, end] = [Math.max(start, inside[0].start), Math.min(end, inside.at(-1).end)];
      else start = end = step.start ? start : end;
    }
    // After a search, any region that it watches is one of the leads.
    const move = isWatched && steps[index - 1]?.tool === "rag" ? "zoom" : step.move;
    return { ...step, move, start, end, isWatched, like: step.end };
  });
}

/** A zoom drops straight down from its lead. A recovery curves over from the region before. */
function connectors(lanes, share, cited) {
  const paths = lanes.slice(1).map((lane, index) => {
    if (!lane.isWatched) return null;
    const [before, to] = [lanes[index], share(focus(lane, cited))];
    const isZoom = lane.move === "zoom" || !before.isWatched;
    const source = lanes.findLastIndex((other, at) => at <= index && holds(other, focus(lane)));
    const [from, top] = isZoom ? [to, source < 0 ? index : source] : [share(focus(before, cited)), index];
    const d = `M${from} ${top + 0.5}C${from} ${index + 1.2} ${to} ${index + 0.8} ${to} ${index + 1.5}`;
    return svg("path", { d, class: isZoom ? "zoom" : "switch" });
  });
  const stretched = { viewBox: `0 0 1 ${lanes.length}`, preserveAspectRatio: "none" };
  return svg("svg", { class: "connectors", style: { "--lanes": lanes.length }, ...stretched }, paths);
}

function ticks(times, share, like) {
  const chosen = [];
  for (const time of times) {
    if (!chosen.length || share(time) - share(chosen.at(-1)) >= TICK_SPACING) chosen.push(time);
  }
  const write = chosen.some((time, index) => time - chosen[index - 1] < 60) ? exactClock : clock;
  return el("div.ticks", {}, chosen.map((time) => {
    const iso = isoAt(time, like);
    return el("span", { style: { "--at": percent(share(time)) } }, write(iso), el("br"), briefDay(iso));
  }));
}
