// What an empty library shows.

import { el } from "./dom.js";
import { heading } from "./widgets.js";

const LEDE = "Give it video, sound or photos. They are indexed on this machine, and the originals are never changed.";
const WAYS = [
  ["Your own footage", "Stop this page, and start it with a folder. New files there are indexed as they arrive.",
    "scout ui ~/Videos/glasses"],
  ["A camera's card", "Copy it into that folder. The card is left as it is.",
    "scout import /media/me/GOPRO ~/Videos/glasses"],
  ["Nothing at hand", "Draw two short videos, then ask where you left your keys.",
    "scout sample sample && scout index sample"],
];

export function waysToBegin() {
  return el("ul.ways", {}, WAYS.map(([title, advice, command]) =>
    el("li.card", {}, el("h2", {}, title), el("p.muted", {}, advice), el("code", {}, command))));
}

export function welcome({ is_watched: isWatched, watched_folders: folders }) {
  if (!isWatched) return [heading("Your library is empty"), el("p.lede", {}, LEDE), waysToBegin()];
  const named = Object.keys(folders).map((folder, index) => [index > 0 && " and ", el("code", {}, folder)]);
  return [
    heading("Looking for footage"),
    el("p.lede", {}, "Put video, sound or photos into ", named.length ? named : "the watched folder",
      ". This page opens by itself once the first file is found. ",
      el("a", { href: "#/library" }, "Library"), " tells what the watcher is doing, and what it cannot read."),
  ];
}
