// The dialog that lets new footage into a forgotten range.

import { request } from "./api.js";
import { openAction } from "./dialog.js";
import { el } from "./dom.js";
import { typed } from "./format.js";
import { OWN_CLOCK, field, hint, timeInput } from "./widgets.js";

export function offerLifting(start, end) {
  const since = timeInput("e.g. today", { value: start && typed(start), required: true });
  const before = timeInput("no end", { value: end && typed(end) });
  openAction("Lift a forgotten range?", {
    content: [
      el("p", {}, "Footage of this time that has never been indexed is let in, the next time that its folder is. ",
        "What was erased stays forgotten."),
      field("Since", since), field("Before", before), hint(OWN_CLOCK),
    ],
    submit: el("button.primary", {}, "Lift"),
    doing: "Lifting…",
    act: () => request("lift", { json: { since: since.value, before: before.value.trim() } }),
  });
}
