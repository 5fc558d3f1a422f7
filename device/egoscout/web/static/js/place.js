// Keeping the reader's place, and the keyboard's, when part of a view is drawn again.

/** Names a control, so that the one that is drawn in its stead can take the focus. */
export function placed(name, element) {
  element.dataset.place = name;
  return element;
}

/** Focuses a control, or else its successor. Returns whichever it was. */
export function refocus(old) {
  const successors = document.querySelectorAll(".view:not([hidden]) [data-place]");
  const found = old.isConnected ? old : [...successors].find((each) => each.dataset.place === old.dataset.place);
  found?.focus({ preventScroll: true });
  return found;
}

/** An element that is moved loses its focus and its scrolling, so both are put back. `fallback` takes a lost focus. */
export function keepingPlace(container, redraw, fallback) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  const top = focused && focused.getBoundingClientRect().top;
  const scrolled = [...container.querySelectorAll(".transcript")].map((list) => [list, list.scrollTop]);
  redraw();
  for (const [list, scrollTop] of scrolled) list.scrollTop = scrollTop;
  if (!focused) return;
  const found = refocus(focused);
  if (!found) fallback?.focus({ preventScroll: true });
  else if (top > 0 && top < innerHeight) scrollBy(0, found.getBoundingClientRect().top - top);
}
