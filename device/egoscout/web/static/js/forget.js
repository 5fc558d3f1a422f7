// The dialog that shows what a range holds, and then erases it.

import { call } from "./api.js";
import { actionForm, dangerButton, openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { count, epoch, fileName, length, stampedRange } from "./format.js";
import { busy, button, notice, showError } from "./widgets.js";

const LOSSES_LISTED = 8;
const WHAT_REMAINS = "The original files remain, as do any backups, exports and clips. Delete those yourself.";

function lossItem(loss) {
  return el("li", {},
    el("span.file", { title: loss.path }, fileName(loss.path)),
    el("span.muted", {}, loss.whole ? "all of it" : length(loss.seconds)),
    el("span.muted.loss-time", {}, stampedRange(loss.start, loss.end)));
}

function losing({ range, since, before, warnings, answers, ...preview }, isRange) {
  // A diary may span the range and have no line in it.
  const losses = preview.losses.filter((loss) => loss.whole || loss.seconds || loss.lines || loss.thumbnails);
  const total = (name) => losses.reduce((sum, loss) => sum + loss[name], 0);
  const amounts = `${count(total("lines"), "line")} of text, ${count(total("thumbnails"), "thumbnail")}, their vectors`;
  return [
    el("p", {}, el("strong", {}, range), `: ${length(epoch(before) - epoch(since))}.`),
    warnings.map((warning) => notice("caution", warning)),
    losses.length > 0 && el("ul.losses", {}, losses.slice(0, LOSSES_LISTED).map(lossItem),
      losses.length > LOSSES_LISTED && el("li.muted", {}, `and ${losses.length - LOSSES_LISTED} more`)),
    el("p", {},
      losses.length ? `This erases ${amounts} and ` : "No recording is from then. This erases ",
      `${count(answers, "saved answer")}. It cannot be undone. `,
      isRange ? "Files that arrive later lose that time too." : "The time is a guess, so other files do not lose it."),
    el("p.muted", {}, WHAT_REMAINS),
  ];
}

/** `wanted` has `since`, and may have `before` and `recording_ids`. */
export async function previewForgetting(wanted) {
  const body = el("div.stack", {}, busy("Looking at that time…"));
  const dialog = openDialog("sheet", "Forget this time?", body);

  function onDone() {
    const done = button("primary", "Done", dialog.close);
    fill(body, el("p", { role: "status" }, `Forgotten. ${WHAT_REMAINS}`), el("div.row.end", {}, done));
    done.focus();
  }

  try {
    const preview = await call("forget", { json: wanted });
    fill(body, actionForm(dialog, {
      content: losing(preview, !wanted.recording_ids),
      cancel: "Keep it",
      submit: dangerButton("Forget for good"),
      doing: "Erasing every trace…",
      act: () => call("forget", { json: { ...wanted, ...preview.confirm, erase: true } }),
      onDone,
    })).querySelector(".quiet").focus({ preventScroll: true });
  } catch (error) {
    showError(body, error);
  }
}
