// Lines of speech and description. Each is a button that goes to its time, and speech can be corrected in place.

import { correctionForm } from "./correction.js";
import { el, fill } from "./dom.js";
import { epoch, exactClock } from "./format.js";
import { lineContent } from "./line.js";
import { outline } from "./outline.js";
import { iconButton } from "./widgets.js";

/** The Tab key stops at one line, and the arrow keys move among them. */
export function transcript(onPick) {
  const list = el("div.transcript", { onkeydown });
  const legend = el("p.muted.hint.legend", { hidden: true },
    el("span.doubtful", {}, "Wavy words"), " may be misheard.");
  const news = el("p.unseen", { role: "status" });
  let rows = [];
  let [tabStop, playing, correcting] = [];

  function newRow(key) {
    const row = { key };
    row.play = el("button.line", { type: "button", tabindex: "-1", onclick: () => onPick(row.line) });
    row.edit = Object.assign(iconButton("edit", "Correct", () => toggleForm(row)), { tabIndex: -1 });
    row.edit.ariaExpanded = "false";
    row.element = el("div.line-row", { onfocusin: () => stopAt(row) }, row.play, row.edit);
    return row;
  }

  function draw(row, line, hasSpeakers) {
    const drawn = JSON.stringify([line, hasSpeakers]);
    if (drawn === row.drawn) return row;
    fill(row.play, lineContent(line, hasSpeakers)).classList.add(line.kind);
    row.edit.ariaLabel = `Correct the line at ${exactClock(line.start)}`;
    row.edit.hidden = line.kind !== "speech" || !line.id || Boolean(outline.is_read_only);
    return Object.assign(row, { line, drawn });
  }

  /** A line that was there keeps its row, and so the focus, the scrolling and any correction that is being typed. */
  function show(lines) {
    const [old, seen] = [new Map(rows.map((row) => [row.key, row])), new Map()];
    const hasSpeakers = lines.some((line) => line.speaker || line.voice);
    const focused = rows.findIndex((row) => row.element.contains(document.activeElement));
    const focusedRow = rows[focused];
    rows = lines.map((line) => {
      const place = `${line.recording_id} ${line.start} ${line.kind}`;
      const key = `${place} ${seen.set(place, (seen.get(place) ?? 0) + 1).get(place)}`;
      const row = old.get(key) ?? newRow(key);
      old.delete(key);
      return draw(row, line, hasSpeakers);
    });
    for (const row of old.values()) row.element.remove();
    let next = list.firstChild;
    for (const { element } of rows) {
      if (element === next) next = next.nextSibling;
      else list.insertBefore(element, next);
    }
    if (!rows.includes(correcting)) correcting = null;
    if (!rows.includes(tabStop) && rows.length) stopAt(rows[0]);
    if (focusedRow && !rows.includes(focusedRow)) (rows[focused] ?? rows.at(-1))?.play.focus({ preventScroll: true });
    legend.hidden = !lines.some((line) => line.doubtful.length);
  }

  function stopAt(row) {
    if (tabStop) tabStop.play.tabIndex = tabStop.edit.tabIndex = -1;
    row.play.tabIndex = row.edit.tabIndex = 0;
    tabStop = row;
  }

  function closeForm(row) {
    const hadFocus = row.element.contains(document.activeElement) || document.activeElement === document.body;
    row.form?.remove();
    row.edit.ariaExpanded = "false";
    if (correcting === row) correcting = null;
    if (hadFocus) row.edit.focus({ preventScroll: true });
  }

  function toggleForm(row) {
    const last = correcting;
    if (last) closeForm(last);
    if (last === row) return;
    const own = rows.filter(({ line }) => line.recording_id === row.line.recording_id && !line.speaker && line.voice);
    correcting = row;
    row.form = correctionForm(row.line, own.map(({ line }) => line.voice), (outcome = "") => {
      news.textContent = outcome;
      closeForm(row);
    });
    row.edit.ariaExpanded = "true";
    row.element.append(row.form);
    row.form.querySelector("textarea").focus({ preventScroll: true });
    row.element.scrollIntoView({ block: "nearest" });
  }

  function onkeydown(event) {
    const index = rows.findIndex((row) => row.play === event.target || row.edit === event.target);
    const [row, above, below] = [rows[index], rows[index - 1], rows[index + 1]];
    const moves = { ArrowUp: above?.play, ArrowDown: below?.play, ArrowLeft: row?.play, ArrowRight: row?.edit };
    if (!row || event.altKey || !Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    moves[event.key]?.focus();
  }

  /** Marks the line that has last begun by this time, and brings it into view unless the owner is busy with another. */
  function follow(at) {
    const row = rows.findLast(({ line }) => epoch(line.start) <= at + 0.002);
    if (!row || row === playing) return;
    if (playing) playing.play.ariaCurrent = null;
    (playing = row).play.ariaCurrent = "true";
    const focused = document.activeElement;
    if (correcting || (list.contains(focused) && focused === tabStop.edit && focused.matches(":focus-visible"))) return;
    if (!list.contains(focused)) stopAt(row);
    list.scrollTop = row.element.offsetTop - (list.clientHeight - row.element.offsetHeight) / 2;
  }

  return { element: el("div", {}, list, legend, news), show, follow, isCorrecting: () => Boolean(correcting) };
}
