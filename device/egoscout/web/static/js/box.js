// The box around a thing, drawn over its frame. A box is fractions of the upright frame: left, top, right, bottom.

import { call } from "./api.js";
import { el, svg } from "./dom.js";

// A share of the frame's longer side, so that the line hides none of a small thing.
const MARGIN = 0.006;

/** It fits the frame as `object-fit: contain` does, so it waits for the frame's shape. */
export function boxOver(image, { box: [left, top, right, bottom], kind, recording_id: id }) {
  const overlay = svg("svg", { class: "box-overlay", role: "img", "aria-label": "Marked with a box." });
  image.addEventListener("load", () => {
    const { naturalWidth: across, naturalHeight: down } = image;
    const margin = MARGIN * Math.max(across, down);
    const place = {
      x: left * across - margin, width: (right - left) * across + 2 * margin,
      y: top * down - margin, height: (bottom - top) * down + 2 * margin,
    };
    overlay.setAttribute("viewBox", `0 0 ${across} ${down}`);
    overlay.replaceChildren(svg("rect", place), svg("rect", place));
    if (kind === "video") call(`recordings/${id}`).then(({ offline }) => offline && doubt(overlay), () => {});
  });
  return overlay;
}

/** The thumbnail that stands in for an offline video may be from some seconds away. */
function doubt(overlay) {
  overlay.classList.add("doubted");
  overlay.after(el("span.box-doubt", {}, "Original offline, so the box may be off"));
}
