// Line icons on a 24-unit grid.

import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  ask: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zM8 9h8M8 12.5h5",
  timeline: "M6 5h12a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM4 10h16M8 3v4M16 3v4",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  library: "M4 4h16v5H4zM5.5 9v9a2 2 0 0 0 2 2h9a2 2 0 0 0 2-2V9M10 13h4",
  people: `${ring(9, 8.5, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M15.5 5.2a3.5 3.5 0 0 1 0 6.6M18 14.8a6.5 6 0 0 1 3.5 5.2`,
  things: `${ring(8, 15.5, 4.5)}M11.3 12.3L20 3.5M16.5 7l3 3M14 9.5l2 2`,
  edit: "M4 20l1-4.5L16 4.5l3.5 3.5-11 11zM13.5 7l3.5 3.5",
  photo: "M5 7h2.5L9 4.5h6L16.5 7H19a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2z"
    + ring(12, 12.5, 3.2),
  play: "M8 5.5v13l11-6.5z",
  text: "M5 6h14M5 10h14M5 14h14M5 18h8",
  sound: "M4 10v4M8 7v10M12 4v16M16 8v8M20 11v2",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  stop: "M7.5 7.5h9v9h-9z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  eye: `M2 12Q12 -1 22 12Q12 25 2 12z${ring(12, 12, 1.5)}`,
  close: "M6 6l12 12M18 6L6 18",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  plus: "M12 5v14M5 12h14",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  clock: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
  erase: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
};

export function icon(name) {
  return svg("svg", { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }));
}
