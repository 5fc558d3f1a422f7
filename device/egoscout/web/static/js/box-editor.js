// Drawing a box on a picture: by dragging, by a tap and two buttons, or with the arrow keys.

import { el, fill, percent } from "./dom.js";
import { hasKeyboard, hint } from "./widgets.js";

const FIRST_SIDE = 0.2;
const LEAST_SIDE = 0.01;
const KEY_STEP = 0.02;
const GROWTH = 1.25;
const TAP_PIXELS = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HOW = "Drag a box around the thing, or tap its middle.";
const KEYS = "The arrow keys move the box, and with Shift they change its size.";

const within = (value, least, most) => Math.min(Math.max(value, least), most);

/** A box with this middle and size, moved to lie inside the picture. */
function around(x, y, width, height) {
  const [across, down] = [width, height].map((side) => within(side, LEAST_SIDE, 1));
  const [left, top] = [within(x - across / 2, 0, 1 - across), within(y - down / 2, 0, 1 - down)];
  return [left, top, left + across, top + down];
}

function middleAndSize([left, top, right, bottom]) {
  return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top];
}

/** `box()` is null until one is drawn. `unshown` stands in for a picture that cannot be shown. */
export function boxEditor(src, unshown) {
  const image = el("img", { src, alt: "", draggable: "false", onload, onerror: () => fill(element, unshown) });
  const outline = el("div.drawn-box", { hidden: true });
  const surface = el("div.box-surface", {
    role: "application", tabindex: "0", "aria-label": `The picture. ${KEYS}`,
    onpointerdown, onpointermove, onpointerup, onpointercancel, onkeydown,
  }, image, outline);
  const said = el("p.unseen", { role: "status" });
  const sizes = [["Smaller", 1 / GROWTH], ["Larger", GROWTH]].map(([label, factor]) =>
    el("button.chip", { type: "button", onclick: () => scale(factor) }, label));
  const element = el("div.box-editor", {},
    surface, el("div.row", {}, sizes, hint(hasKeyboard() ? `${HOW} ${KEYS}` : HOW)), said);
  let box = null;
  let drag = null;
  let shape = 1;

  function onload() {
    surface.style.setProperty("--shape", (shape = image.naturalWidth / image.naturalHeight));
  }

  function draw(next) {
    box = next;
    outline.hidden = !box;
    if (!box) return;
    const [x, y, width, height] = middleAndSize(box);
    Object.assign(outline.style,
      { left: percent(box[0]), top: percent(box[1]), width: percent(width), height: percent(height) });
    const [across, down, wide, high] = [x, y, width, height].map((share) => Math.round(100 * share));
    if (!drag) said.textContent = `The box is ${across}% across, ${down}% down, ${wide}% wide and ${high}% high.`;
  }

  function current() {
    return box ? middleAndSize(box) : [0.5, 0.5, FIRST_SIDE / Math.max(shape, 1), FIRST_SIDE * Math.min(shape, 1)];
  }

  function scale(factor) {
    const [x, y, width, height] = current();
    draw(around(x, y, width * factor, height * factor));
  }

  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = surface.getBoundingClientRect();
    return [within((clientX - left) / width, 0, 1), within((clientY - top) / height, 0, 1)];
  }

  function onpointerdown(event) {
    if (event.button || !event.isPrimary) return;
    surface.setPointerCapture(event.pointerId);
    drag = { id: event.pointerId, from: pointOf(event), x: event.clientX, y: event.clientY, before: box };
  }

  function onpointermove(event) {
    if (event.pointerId !== drag?.id) return;
    drag.hasMoved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > TAP_PIXELS;
    const [[x0, y0], [x1, y1]] = [drag.from, pointOf(event)];
    if (drag.hasMoved) draw(around((x0 + x1) / 2, (y0 + y1) / 2, Math.abs(x1 - x0), Math.abs(y1 - y0)));
  }

  function onpointerup(event) {
    if (event.pointerId !== drag?.id) return;
    const { hasMoved, from } = drag;
    drag = null;
    draw(hasMoved ? box : around(...from, ...current().slice(2)));
  }

  /** As when a second finger turns the touch into a zoom. */
  function onpointercancel() {
    if (drag) draw(drag.before);
    drag = null;
  }

  function onkeydown(event) {
    if (!Object.hasOwn(ARROWS, event.key) || event.altKey) return;
    event.preventDefault();
    const [x, y, width, height] = current();
    // A small box moves in small steps, so that it can be put on a small thing.
    const [dx, dy] = ARROWS[event.key].map((way) => way * Math.min(KEY_STEP, width / 4, height / 4));
    draw(event.shiftKey ? around(x, y, width + dx, height + dy) : around(x + dx, y + dy, width, height));
  }

  return {
    element,
    box: () => box && box.map((share) => within(Number(share.toFixed(4)), 0, 1)),
    focus: () => surface.focus({ preventScroll: true }),
  };
}
