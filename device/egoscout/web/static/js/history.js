// The list of earlier answers.

import { call, latestOnly, request } from "./api.js";
import { dangerButton, openAction } from "./dialog.js";
import { el, fill } from "./dom.js";
import { briefDay, clock } from "./format.js";
import { button, iconButton, showError } from "./widgets.js";

const REMARKS = { shown: " · moment shown", not_found: " · no answer" };

export function historyPanel() {
  const list = el("div");
  const title = el("h2", { id: "earlier", tabindex: "-1" }, "Earlier answers");
  const element = el("section.history", { "aria-labelledby": "earlier" }, title, list);
  const nextSignal = latestOnly();

  /** Without an answer, it is all of them. */
  function confirmDeleting(answer) {
    openAction(answer ? "Delete this answer?" : "Delete all earlier answers?", {
      content: [
        answer && el("p", { dir: "auto" }, el("strong", {}, answer.question)),
        el("p", {}, "Follow-ups go too. The recordings stay as they are, so a question can be asked again."),
      ],
      cancel: answer ? "Keep it" : "Keep them",
      submit: dangerButton("Delete"),
      doing: "Deleting…",
      act: () => request(answer ? `answers/${answer.id}` : "answers", { method: "DELETE" }),
      onDone: (_, dialog) => dialog.close().then(() => title.focus()),
    });
  }

  function item(answer, openId) {
    return el("li", {},
      el("a", { href: `#/ask/${answer.id}`, "aria-current": answer.id === openId && "true" },
        el("span.history-question", { dir: "auto" }, answer.question),
        el("span.muted", {}, `${briefDay(answer.asked)}, ${clock(answer.asked)}`, REMARKS[answer.outcome])),
      iconButton("erase", `Delete the answer to: ${answer.question}`, () => confirmDeleting(answer)));
  }

  async function refresh(openId) {
    try {
      const answers = await call("answers", { signal: nextSignal() });
      fill(list, answers.length
        ? [el("ul", {}, answers.map((answer) => item(answer, openId))),
          button("link", "Delete all", () => confirmDeleting())]
        : el("p.muted", {}, "Answers are kept here, on this machine, until you delete them or forget their time."));
    } catch (error) {
      showError(list, error);
    }
  }

  return { element, refresh };
}
