// The Library view: what is held, what is left to index, the server, and forgetting.

import { call } from "./api.js";
import { el, fill } from "./dom.js";
import { previewForgetting } from "./forget.js";
import { count, fileName, length, sentence, size, stampedRange } from "./format.js";
import { offerLifting } from "./lift.js";
import { outline } from "./outline.js";
import { waysToBegin } from "./welcome.js";
import {
  OWN_CLOCK, button, field, form, heading, hint, notice, showError, timeInput, withCommands,
} from "./widgets.js";

const REFRESH_MS = 3000;
const FILES_LISTED = 50;
const PASSES = { frames: "First frames", dense: "Denser frames", signs: "Writing in view", proxy: "Proxies" };
const RECENT = [["Last 10 minutes", "10 minutes ago"], ["Last hour", "1 hour ago"], ["Today", "today"]];

function panel(title, ...content) {
  return el("section.card.stack", {}, el("h2", {}, title), content);
}

function remark(text) {
  return el("p.muted", {}, withCommands(text));
}

function sum(numbers) {
  return Object.values(numbers).reduce((total, number) => total + number, 0);
}

function figures(status) {
  const tiles = [
    [length(3600 * sum(status.hours_by_day)), "recorded"],
    count(Object.keys(status.hours_by_day).length, "day").split(" "),
    count(sum(status.recordings), "file").split(" "),
    [size(status.bytes), `used, ${size(status.free_bytes)} free`],
  ];
  return el("ul.figures", {},
    tiles.map(([figure, label]) => el("li.card", {}, el("strong", {}, figure), el("span.muted", {}, label))));
}

function progress(label, done, total, left) {
  return el("label.progress", {},
    el("span", {}, label), el("span.muted", {}, left), el("progress", { max: total || 1, value: Math.max(done, 0) }));
}

function indexing(status) {
  const total = sum(status.recordings);
  const searchable = total - (status.recordings.pending ?? 0);
  const passes = status.backlog.map((pass) => progress(
    PASSES[pass.name] ?? sentence(pass.name), status.footage_seconds - pass.footage_seconds, status.footage_seconds,
    pass.work_seconds ? `about ${length(pass.work_seconds)} left` : `${count(pass.recordings, "file")} to go`));
  const idle = "No watcher is running. To index as files arrive, start 'scout ui FOLDER'.";
  const { offline, uncertain, keep_days: keptDays, expiring } = status;
  return [
    el("p", {}, withCommands(status.watcher ? `The watcher is ${status.watcher}.` : idle)),
    Object.keys(outline.watched_folders).map((folder) => el("p.muted", {}, "Watched folder: ", el("code", {}, folder))),
    total > 0 && progress("Searchable", searchable, total, `${searchable} of ${count(total, "file")}`),
    passes,
    offline > 0 && remark(`Offline, but still searchable: ${count(offline, "original")}.`),
    uncertain > 0 && remark(`With an uncertain time: ${count(uncertain, "file")}. The timeline marks them.`),
    keptDays > 0 && remark(`Footage is kept for ${count(keptDays, "day")}; ${count(expiring, "file")} will go soon.`),
    status.needs_scrubbing && notice("caution", "Traces of something forgotten remain. Run 'scout forget --finish'."),
    el("p.muted", {}, "Kept in ", el("code", {}, status.library)),
  ];
}

/** `files` are pairs of a path and the clauses that are said of it. */
function fileList(spec, files) {
  return files.length > 0 && el(`ul.file-list.${spec}`, {},
    files.slice(0, FILES_LISTED).map(([path, clauses]) => el("li", {},
      el("strong.file", { title: path }, fileName(path)), clauses.map((clause) => remark(`${sentence(clause)}.`)))),
    files.length > FILES_LISTED && el("li", {}, remark(`'scout status' lists all ${files.length}.`)));
}

function unread(status) {
  const lists = [
    fileList("set-aside", Object.entries(status.set_aside).map(([path, problem]) => [path, [problem]])),
    fileList("remarks", Object.entries(status.remarks)),
  ];
  return lists.some(Boolean) ? lists : remark("None. Whatever cannot be read is listed here, with the reason.");
}

function skipped(status) {
  const files = Object.entries(status.skipped).map(([path, amount]) => [path, [`${amount} is left out`]]);
  return [
    status.forgotten_ahead.map(([start, end]) => notice("caution",
      `Nothing will be indexed from ${stampedRange(start, end)}. `,
      button("link", "Lift this", () => offerLifting(start, end)))),
    fileList("skipped", files) || remark("No file. One that arrives from a forgotten time is listed here."),
    el("div.row", {}, button("quiet", "Lift a range", () => offerLifting())),
  ];
}

function homeServer(server) {
  if (!server.paired) return remark("None is paired, so everything runs on this machine. 'scout pair' adds one.");
  const tone = server.state === "ready" ? "good" : "caution";
  return [
    el("p.row", {}, el(`span.pill.${tone}`, {}, sentence(server.state.replaceAll("_", " "))),
      el("span.file", {}, server.url)),
    remark(server.detail),
  ];
}

function forgetting() {
  const since = timeInput("e.g. yesterday 9pm", { required: true });
  const before = timeInput("now");
  return panel("Forget a time",
    el("p.muted", {}, "Erase a range from the library for good. You see what it holds first."),
    el("div.row", {}, RECENT.map(([label, from]) => button("chip", label, () => previewForgetting({ since: from })))),
    form("range", () => previewForgetting({ since: since.value, before: before.value.trim() }),
      field("Since", since), field("Before", before), hint(OWN_CLOCK), el("button.quiet", {}, "Preview")));
}

export function libraryView() {
  const [top, work, files, keptOut, server] = [1, 2, 3, 4, 5].map(() => el("div.stack"));
  const element = el("section.view.library", {}, heading("Library"), top,
    el("div.panels", {},
      panel("Indexing", work), forgetting(), panel("Files not read in full", files),
      panel("Kept out by forgetting", keptOut), panel("Home server", server)));
  const pollers = [
    poller("status", top, (status) => {
      const advice = [el("p.lede", {}, "Your library is empty. Here is how to begin."), waysToBegin()];
      fill(top, sum(status.recordings) ? figures(status) : advice);
      fill(work, indexing(status));
      fill(files, unread(status));
      fill(keptOut, skipped(status));
    }),
    poller("server", server, (state) => fill(server, homeServer(state))),
  ];

  function show() {
    if (!element.hidden && !document.hidden) for (const poll of pollers) poll();
  }

  setInterval(show, REFRESH_MS);
  addEventListener("librarychange", () => {
    // A hidden view is not renewed, and must not open on the name of a forgotten file.
    if (element.hidden) for (const part of [files, keptOut]) fill(part);
    for (const poll of pollers) poll.redraw();
    show();
  });
  return { element, show };
}

/** Draws only on a change, so that text stays selected and a screen reader keeps its place. */
function poller(path, place, draw) {
  let drawn;
  let isWaiting = false;

  async function poll() {
    if (isWaiting) return;
    isWaiting = true;
    try {
      const state = await call(path);
      // The free space and the start of what lies ahead creep all the time.
      const ahead = state.forgotten_ahead?.map(([, end]) => end);
      const now = JSON.stringify({ ...state, free_bytes: size(state.free_bytes), forgotten_ahead: ahead });
      if (now !== drawn) draw(state);
      drawn = now;
    } catch (error) {
      if (error.message !== drawn) showError(place, error);
      drawn = error.message;
    }
    isWaiting = false;
  }

  return Object.assign(poll, { redraw: () => (drawn = null) });
}
