// The dialog that shows a moment: its footage at that second, and the words around it.

import { call, latestOnly, url } from "./api.js";
import { skipped } from "./clips.js";
import { openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { epoch, fileName, isoAt, stamp } from "./format.js";
import { markingForm } from "./marking.js";
import { outline } from "./outline.js";
import { playback } from "./playback.js";
import { busy, button, notice, showError } from "./widgets.js";
import { wordsPanel } from "./words.js";

const isTimed = (recording) => ["video", "audio"].includes(recording.kind);
const keeps = (recording, offset) => recording.kept.some(({ start, end }) => start <= offset && offset <= end);

/** `moment` needs only `recording_id`, `offset` and `at`. */
export function openPlayer(moment) {
  const title = el("span", {}, stamp(moment.at));
  const body = el("div.player-body", {}, busy("Opening…"));
  const dialog = openDialog("player", title, body);
  const nextSignal = latestOnly();
  let screen;

  function show(recording, offset, like) {
    screen?.stop();
    screen = recordingScreen(recording, like, onPick);
    fill(title, screen.title);
    fill(body, screen.content);
    screen.seek(offset);
    screen.focus();
  }

  async function withRecording(id, use, onError) {
    const signal = nextSignal();
    try {
      use(await call(`recordings/${id}`, { signal }));
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
  }

  function fail(error) {
    screen?.stop();
    screen = null;
    fill(title, "Cannot play this");
    showError(body, error);
  }

  /** A line plays in its own file. One with no sound of its own, such as a diary's, plays in this one if it can. */
  function onPick(line) {
    const { recording } = screen;
    const here = (epoch(line.start) - epoch(recording.start)) / recording.speed;
    if (line.recording_id === recording.id) return screen.seek(line.offset);
    return withRecording(line.recording_id, (own) => {
      if (!isTimed(own) && isTimed(recording) && keeps(recording, here)) screen.seek(here);
      else show(own, line.offset, line.start);
    }, screen.showState);
  }

  function onLibraryChange() {
    const id = screen?.recording.id ?? moment.recording_id;
    screen?.renewWords();
    withRecording(id, (recording) => {
      if (JSON.stringify(recording) === JSON.stringify(screen?.recording)) return;
      show(recording, screen?.offset() ?? moment.offset, recording.start);
    }, fail);
  }

  addEventListener("librarychange", onLibraryChange);
  dialog.closed.then(() => {
    removeEventListener("librarychange", onLibraryChange);
    nextSignal();
    screen?.stop();
  });
  withRecording(moment.recording_id, (recording) => show(recording, moment.offset, moment.at), fail);
}

/** The link takes the place of the dialog's entry in the history, so Back returns to the view behind. */
function leaveByLink(event) {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  history.replaceState(null, "", event.currentTarget.href);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** One recording in the player. Offsets are the file's own seconds, and times are on the clock of `like`. */
function recordingScreen(recording, like, onPick) {
  const isPictured = ["video", "photo"].includes(recording.kind);
  const time = el("span.player-time");
  const state = el("div.player-state");
  const dayLink = el("a", { onclick: leaveByLink }, "Open this day");
  const mark = isPictured && !outline.is_read_only && button("quiet", "Mark a thing", startMarking);
  const marked = el("div.marked", { role: "status" });
  const words = wordsPanel(onPick);
  const player = isTimed(recording) && !recording.offline && playback(recording, showTime, showState);
  const still = isPictured && !player && el("img", {
    alt: "The frame at this time",
    onerror: () => (still.hidden = true),
    onload: () => (still.hidden = false),
  });
  let offset;

  function startMarking() {
    const marking = markingForm(recording.id, player ? player.pause() : offset, (thing) => {
      marking.element.remove();
      content.hidden = false;
      fill(marked, thing && el("p.notice.good", {}, el("span", {},
        "Looking for ", el("bdi", {}, thing.name), " in your footage. ",
        el("a", { href: "#/things", onclick: leaveByLink }, "See your things"))));
      mark.focus();
    });
    content.hidden = true;
    content.after(marking.element);
    marking.focus();
  }

  function showTime(seconds) {
    const at = epoch(recording.start) + (offset = seconds) * recording.speed;
    time.textContent = stamp(isoAt(at, like));
    dayLink.href = `#/timeline/${isoAt(at, like).slice(0, 10)}`;
    words.follow(at);
  }

  function showState(news) {
    const retry = button("link", "Try again", () => seek(offset));
    if (news instanceof Error) fill(state, notice("error", news.message, " ", retry));
    else if (news === "converting") fill(state, busy("Converting for this browser…"));
    else if (news === "converted") fill(state, el("p.muted", {}, "Playing a converted copy."));
    else fill(state, button("link", "No picture or sound? Play a converted copy", player.convert));
  }

  function seek(seconds) {
    showTime(keeps(recording, seconds) ? seconds : skipped(recording.kept, seconds, 0));
    if (player) player.seek(offset);
    else if (still) still.src = url(`recordings/${recording.id}/frame`, { offset, side: 1600 });
  }

  const stride = isTimed(recording) ? 10 : 60;
  // Unlike other buttons, these count every click of a quick run.
  const moves = recording.kind !== "photo" && [["Back", -stride], ["Forward", stride]].map(([label, seconds]) =>
    el("button.quiet", { type: "button", onclick: () => seek(skipped(recording.kept, offset, seconds)) },
      `${label} ${stride} s`));
  if (recording.offline && (isTimed(recording) || isPictured)) {
    fill(state, notice("caution", `The original is offline${isPictured ? ", so its thumbnails stand in" : ""}.`));
  }
  const stage = (player || still) && el(`div.stage.${recording.kind}`, {}, player ? player.element : [
    still, el("p", {}, "No picture is kept from this time."),
  ]);
  const content = el("div", {},
    el("div.player-main", {}, stage, words.element),
    el("div.player-foot", {}, el("div.row", {}, moves, mark), state, dayLink), marked);
  return {
    recording,
    title: [time, " ", el("span.muted.file", { title: recording.path }, fileName(recording.path))],
    content,
    offset: () => offset,
    seek,
    showState,
    renewWords: words.renew,
    focus: () => (player ? player.element : dayLink).focus(),
    stop: () => player && player.stop(),
  };
}
