// The Search view: a grid of moments, by words or by a photo.

import { call, latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { momentGrid } from "./moment.js";
import { outline } from "./outline.js";
import { refocus } from "./place.js";
import { OWN_CLOCK, busy, button, field, form, heading, hint, iconButton, showError, timeInput } from "./widgets.js";

const PAGE = 24;
const MOST = 240;
const MAX_PHOTO_BYTES = 40e6;
const PERIODS = [
  ["Any time", "", ""], ["Today", "today", ""], ["Yesterday", "yesterday", "today"], ["Last 7 days", "7 days ago", ""],
];

export function searchView() {
  const nextSignal = latestOnly();
  const input = el("input", {
    type: "search", "aria-label": "Words to search for", placeholder: "A thing, a place, or something said",
    maxlength: 2000, autocomplete: "off", "data-first": true, oninput: () => setPhoto(null),
  });
  const picker = el("input", {
    type: "file", accept: "image/*,.heic,.heif", hidden: true, onchange: () => searchBy(picker.files),
  });
  const since = timeInput("e.g. 2024-03-04", { onchange: () => run() });
  const before = timeInput("e.g. yesterday 6pm", { onchange: () => run() });
  const periods = PERIODS.map(([label, ...range]) => button("chip", label, () => {
    [since.value, before.value] = range;
    run();
  }));
  const chosenPhoto = el("div.chosen-photo", { hidden: true });
  const note = el("div", { role: "status" });
  const results = el("div.results");
  const element = el("section.view.search", { ondragover: (event) => event.preventDefault(), ondrop, onpaste },
    heading("Search"),
    form("stack", () => run(),
      el("div.bar", {},
        input, iconButton("photo", "Search by a photo", () => picker.click()), el("button.primary", {}, "Search")),
      picker, chosenPhoto,
      el("div.filters", {}, el("div.row", {}, periods), field("Since", since), field("Before", before)),
      hint(OWN_CLOCK)),
    note, results);
  // Each photo that was searched by, under the name that the history knows it by.
  const photos = new Map();
  let photo = null;
  let searched = asTyped(PAGE);
  let isSearching = false;

  function ondrop(event) {
    event.preventDefault();
    searchBy(event.dataTransfer.files);
  }

  function onpaste(event) {
    if (event.clipboardData.files.length) event.preventDefault();
    searchBy(event.clipboardData.files);
  }

  function searchBy([file]) {
    if (!file) return;
    input.value = picker.value = "";
    photos.set(String(Math.random()), file);
    setPhoto(file);
    run();
  }

  function setPhoto(file) {
    URL.revokeObjectURL(chosenPhoto.querySelector("img")?.src);
    photo = file;
    chosenPhoto.hidden = !file;
    fill(chosenPhoto, file && [
      el("img", { src: URL.createObjectURL(file), alt: "", onerror: (event) => (event.target.hidden = true) }),
      el("span", {}, "Like ", el("span.file", {}, file.name)),
      iconButton("close", "Remove the photo", () => {
        setPhoto(null);
        run();
        input.focus();
      }),
    ]);
  }

  function asTyped(limit) {
    const photoName = [...photos.keys()].findLast((name) => photos.get(name) === photo);
    return { text: input.value.trim(), photoName, since: since.value.trim(), before: before.value.trim(), limit };
  }

  function isSame(search, other) {
    return JSON.stringify(search) === JSON.stringify(other);
  }

  /** A search lives in the history's state. In the address, its words would enter the browser's list of visits. */
  function run(limit = PAGE) {
    const search = asTyped(limit);
    // Enter in a time field both changes it and submits the form.
    if (isSearching && isSame(search, searched)) return;
    const isNew = (searched.text || searched.photoName) && !isSame({ ...search, limit: 0 }, { ...searched, limit: 0 });
    if (!element.hidden) history[isNew ? "pushState" : "replaceState"]({ search }, "");
    carryOut(search, limit > PAGE);
  }

  /** Back and reload bring their own search. A link to the view finds the last one. */
  function show() {
    const search = history.state?.search;
    if (!search) history.replaceState({ search: searched }, "");
    if (!search || isSame(search, searched)) return;
    [input.value, since.value, before.value] = [search.text, search.since, search.before];
    setPhoto(photos.get(search.photoName) ?? null);
    carryOut(search);
  }

  function find({ text, photoName, ...query }, signal) {
    const file = photos.get(photoName);
    if (photoName && !file) throw new Error("The photo is not kept when the page is reloaded. Choose it again.");
    if (file?.size > MAX_PHOTO_BYTES) throw new Error("The photo is over 40 MB. Scale it down.");
    if (file) return call("search", { query, signal, method: "POST", body: file });
    return call("search", { query: { ...query, text }, signal });
  }

  async function carryOut(search, isForMore = false) {
    const signal = nextSignal();
    [searched, isSearching] = [search, Boolean(search.text || search.photoName)];
    results.ariaBusy = isSearching ? "true" : null;
    for (const [index, [, from, to]] of PERIODS.entries()) {
      periods[index].ariaPressed = String(search.since === from && search.before === to);
    }
    if (!isSearching) {
      fill(note, el("p.lede", {}, "Describe a moment, or choose, drop or paste a photo of the thing."));
      fill(results);
      return;
    }
    fill(note, busy("Searching…"));
    try {
      showResults(await find(search, signal));
      if (isForMore) results.querySelectorAll(".moment")[search.limit - PAGE]?.focus();
    } catch (error) {
      showError(note, error);
      if (!signal.aborted) fill(results);
    }
    if (!signal.aborted) [results.ariaBusy, isSearching] = [null, false];
  }

  function showResults(moments) {
    const { limit, photoName } = searched;
    const waiting = outline.pending ? ` ${count(outline.pending, "file")} cannot be searched until indexed.` : "";
    const none = photoName ? "No picture is indexed from that time." : "Nothing searchable was recorded in that time.";
    const found = `The nearest ${count(moments.length, "moment")}, best first.`;
    const hasMore = moments.length === limit && limit < MOST;
    fill(note, el("p.muted", {}, moments.length ? found : waiting ? "Nothing is found yet." : none, waiting));
    fill(results,
      moments.length > 0 && momentGrid(moments), hasMore && button("quiet", "Show more", () => run(limit + PAGE)));
  }

  addEventListener("librarychange", async () => {
    // The page keeps its height, and so the reader's place, as when a line is corrected in the player.
    results.style.minHeight = `${results.offsetHeight}px`;
    const focused = results.contains(document.activeElement) && document.activeElement;
    fill(results);
    await carryOut(searched);
    results.style.minHeight = "";
    if (focused && document.activeElement === document.body) refocus(focused);
  });
  // Results that are there stay put under the pointer.
  addEventListener("librarygrowth", () => isSearching || results.hasChildNodes() || carryOut(searched));
  carryOut(searched);
  return { element, show };
}
