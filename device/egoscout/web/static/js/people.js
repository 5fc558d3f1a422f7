// The People view: those who have a name, and the voices that were heard.

import { call, latestOnly } from "./api.js";
import { reportFailure } from "./banner.js";
import { el, fill } from "./dom.js";
import { count, length } from "./format.js";
import { speakerName } from "./line.js";
import { OWNER, SOMEONE } from "./name-field.js";
import { giveName, offerForgetting, offerNaming, offerRenaming } from "./naming.js";
import { checkOutline, outline } from "./outline.js";
import { keepingPlace, placed } from "./place.js";
import { samplePlayer } from "./sample.js";
import {
  action, busy, button, field, form, heading, hint, notice, showError, timeInput, withCommands,
} from "./widgets.js";

const PAGE = 20;
const MOST = 1000;
const WAITING_MS = 5000;
const WHY_ME = "Play the samples below, and choose “This is me” on your own voice. Until then, a question such as "
  + "“Did I take my insulin?” cannot tell your words from a visitor’s.";
const NO_VOICES = "Voices are told apart in a later pass, in recordings that hold speech. It runs while a folder is "
  + "watched, or with 'scout index FOLDER'. You can then mark your own voice, name others, and ask what they said.";

export function peopleView() {
  const nextSignal = latestOnly();
  const samples = samplePlayer();
  const title = heading("People");
  const whose = el("select", { onchange: narrow });
  const before = timeInput("e.g. 2024-03-04", { onchange: narrow });
  const [top, named, voices] = [el("div.stack", {}, busy("Reading…")), el("div.stack"), el("div.stack")];
  const news = el("p.unseen", { role: "status" });
  const voicesTitle = el("h2", { tabindex: "-1" }, "Voices, latest first");
  const heard = el("div.stack", { hidden: true }, voicesTitle,
    hint("Each recording has its own voices. Name one, and those that sound like it get the name too."),
    form("voice-filters", narrow, field("Whose", whose), field("Before", before)), voices);
  const element = el("section.view.people", {}, title, top, named, heard, news, samples.element);
  let limit = PAGE;
  let drawn;
  let isChanging = false;

  function narrow() {
    limit = PAGE;
    show();
  }

  async function showOlder() {
    limit += PAGE;
    await show();
    voices.querySelectorAll(".voice")[limit - PAGE]?.querySelector("button:enabled").focus();
  }

  async function show() {
    const signal = nextSignal();
    try {
      const people = await call("people", { signal });
      offerNames(people);
      const query = { name: whose.value, before: before.value.trim(), limit };
      // A mistyped time must not take the field away.
      const found = await call("voices", { query, signal }).catch((error) =>
        (error.status === 400 ? error.message : Promise.reject(error)));
      const now = JSON.stringify([people, found, query, outline.is_read_only]);
      if (now !== drawn) keepingPlace(element, () => draw(people, found), voicesTitle);
      drawn = now;
    } catch (error) {
      if (!signal.aborted) clear();
      showError(top, error);
    }
  }

  function offerNames(people) {
    const options = [["", "Everyone"], [SOMEONE, "No name yet"], ...people.map(({ name }) => [name, name])];
    const [chosen, offered] = [whose.value, [...whose.options].map(({ value }) => value)];
    if (JSON.stringify(offered) === JSON.stringify(options.map(([value]) => value))) return;
    fill(whose, options.map(([value, label]) => el("option", { value, selected: value === chosen }, label)));
  }

  function draw(people, found) {
    samples.stop();
    heard.hidden = !people.length && !found.length && !whose.value && !before.value;
    fill(top, heard.hidden
      ? el("div.card.stack.empty", {}, el("h2", {}, "No voices yet"), el("p.muted", {}, withCommands(NO_VOICES)),
        el("a", { href: "#/library" }, "See what is left to index"))
      : !people.some((person) => person.is_owner) && notice("caution", el("strong", {}, "Which is you? "), WHY_ME));
    fill(named, people.length > 0 && [el("h2", {}, "Named"), el("ul.persons", {}, people.map(personCard))]);
    if (typeof found === "string") return fill(voices, notice("error", found));
    return fill(voices,
      found.length ? el("ul.card.voices", {}, found.map(voiceRow)) : el("p.muted", {}, "No voice fits that."),
      found.length === limit && (limit < MOST ? button("quiet", "Show older voices", showOlder)
        : hint("For older voices, give a time under Before.")));
  }

  /** The control that opened a dialog may have gone with the change. */
  async function settle() {
    await show();
    if (!element.contains(document.activeElement)) title.firstChild.focus({ preventScroll: true });
  }

  async function rename({ label }, name) {
    if (isChanging) return;
    [isChanging, voices.ariaBusy] = [true, "true"];
    try {
      await giveName(label, name);
      news.textContent = `${label} is now ${name === OWNER ? "you" : name}.`;
    } catch (error) {
      reportFailure(`Naming ${label} failed. ${error.message}`);
    }
    await checkOutline();
    [isChanging, voices.ariaBusy] = [false, null];
  }

  function personCard(person) {
    const { name, sample } = person;
    const listVoices = () => {
      [whose.value, before.value] = [name, ""];
      narrow();
      voicesTitle.focus();
    };
    return el("li.card.person", {},
      el("div", {}, el("h3", { dir: "auto" }, name),
        el("p.muted.hint", {}, `${length(person.seconds)} of speech in ${count(person.recordings, "recording")}`)),
      !person.has_voiceprint && hint("No voiceprint, so the name is only where you put it. Name a voice to add one."),
      sample && samples.sampleOf(sample, name),
      el("div.row", {},
        action("Voices", name, listVoices),
        !outline.is_read_only && [
          action("Rename", name, () => offerRenaming(person, settle)),
          action("Forget", name, () => offerForgetting(person, settle)),
        ]));
  }

  function voiceRow(voice) {
    const { label, name, is_confirmed: isConfirmed } = voice;
    // Whichever button was used may go, and the focus then stays in the row.
    const choice = (words, onclick) => placed(`voice ${label}`, action(words, label, onclick));
    return el("li.voice", {},
      el("div.voice-head", {},
        el("h3", {}, speakerName(name, label)),
        el("span.muted.hint", {}, name && `${label} · `, length(voice.seconds)),
        name && isConfirmed && el("span.pill.good", {}, "Named by you"),
        name && !isConfirmed && el("span.pill.caution", {}, "By sound alone")),
      samples.sampleOf(voice.sample, label),
      !outline.is_read_only && el("div.row", {},
        choice("Name", () => offerNaming(voice, settle)),
        !(name === OWNER && isConfirmed) && choice("This is me", () => rename(voice, OWNER)),
        name && name !== OWNER && !isConfirmed && choice("That is right", () => rename(voice, name)),
        name && choice(name === OWNER ? "Not me" : "Not them", () => rename(voice, SOMEONE))));
  }

  function clear() {
    samples.stop();
    for (const part of [named, voices]) fill(part);
    drawn = null;
  }

  addEventListener("librarychange", () => {
    if (!element.hidden) return show();
    fill(whose);
    return clear();
  });
  // Nothing tells of a later pass. A list that is there stays put under the pointer.
  setInterval(() => !element.hidden && !document.hidden && heard.hidden && drawn && show(), WAITING_MS);
  return { element, show };
}
