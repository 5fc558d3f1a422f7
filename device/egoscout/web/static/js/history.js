// The list of earlier answers.

import { call, latestOnly } from "./api.js";
import { el, fill } from "./dom.js";
import { briefDay, clock } from "./format.js";
import { button, iconButton, openDialog, showError } from "./widgets.js";

const REMARKS = { shown: " · moment shown", not_found: " · no answer" };

export function historyPanel(onDelete) {
  const list = el("div");
  const title = el("h2", { id: "earlier", tabindex: "-1" }, "Earlier answers");
  const element = el("section.history", { "aria-labelledby": "earlier" }, title, list);
  const nextSignal = latestOnly();

  async function remove(id) {
    try {
      await call(id ? `answers/${id}` : "answers", { method: "DELETE" });
      onDelete(id);
      title.focus();
    } catch (error) {
      showError(list, error);
    }
  }

  function confirmDeletingAll() {
    const dialog = openDialog("sheet", "Delete all earlier answers?",
      el("p", {}, "The library stays as it is, so each question can be asked again."),
      el("div.row.end", {},
        button("quiet", "Keep them", () => dialog.close()),
        button("danger", "Delete", () => {
          dialog.close();
          remove();
        })));
  }

  function item(answer, openId) {
    return el("li", {},
      el("a", { href: `#/ask/${answer.id}`, "aria-current": answer.id === openId && "true" },
        el("span.history-question", { dir: "auto" }, answer.question),
        el("span.muted", {}, `${briefDay(answer.asked)}, ${clock(answer.asked)}`, REMARKS[answer.outcome])),
      iconButton("erase", `Delete the answer to: ${answer.question}`, () => remove(answer.id)));
  }

  async function refresh(openId) {
    try {
      const answers = await call("answers", { signal: nextSignal() });
      fill(list, answers.length
        ? [el("ul", {}, answers.map((answer) => item(answer, openId))),
          button("link", "Delete all", confirmDeletingAll)]
        : el("p.muted", {}, "Answers are kept here, on this machine, until you delete them or forget their time."));
    } catch (error) {
      showError(list, error);
    }
  }

  return { element, refresh };
}
