"""A policy in code. It makes SCOUT's moves from the chances that the verifier gives, and needs no weights."""

import math
from collections.abc import Generator, Iterable
from typing import Literal

from egoscout.agent.answer.choices import choice_times
from egoscout.agent.answer.combine import best_evidence
from egoscout.agent.findings import Finding, Observation
from egoscout.agent.loop import Turns
from egoscout.agent.policies.comparing import Comparing, Moves
from egoscout.agent.policies.comparing import look_later as look_later
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import MAX_CALLS, NOT_FOUND, Call, Turn
from egoscout.search.coverage import unindexed
from egoscout.time import Span

Strategy = Literal["recover", "zoom", "rerank", "once"]
"""All but `recover` are baselines: zooming in alone (SCOUT's Eq. 3), watching the top five, and one search."""

WATCHED_LEADS, RERANKED_LEADS = 4, 5

_VERDICTS = {
    "supports": "fits, but another lead is as likely",
    "uninformative": "shows too little",
    "inconsistent": "does not show what the index promised",
    "wrong_time": "is at the wrong time",
}


class Planner:
    def __init__(self, strategy: Strategy = "recover") -> None:
        self._strategy = strategy

    def turns(self, toolbox: Toolbox, limit: int) -> Turns:
        plan = Plan(toolbox, limit)
        if toolbox.inquiry.kind == "request":
            return plan.decline()
        if (
            toolbox.inquiry.is_a_list
            and not toolbox.inquiry.choices
            and not toolbox.tools.one_video
            and "rag" in toolbox.names
        ):
            return plan.summarise()
        return {"recover": plan.recover, "zoom": plan.zoom, "rerank": plan.rerank, "once": plan.once}[self._strategy]()


class Plan:
    def __init__(self, toolbox: Toolbox, limit: int) -> None:
        self._toolbox, self._case, self._inquiry, self._left = toolbox, toolbox.case, toolbox.inquiry, limit
        self._watch = toolbox.watching_tool
        self._tried: set[int] = set()
        self._examiner, self._comparing = toolbox.tools.examiner, Comparing(toolbox, self._act)

    def decline(self) -> Turns:
        yield Turn("This asks me to do something, and I can only look things up.", answer=NOT_FOUND)

    def summarise(self) -> Turns:
        if self._inquiry.kind != "summary":
            yield from self._act("This has several answers, so I list them.", Call("rag"))
            yield self._answer(self._case.findings)
            return
        scope = self._inquiry.scope
        level = "10min" if scope.length <= 2 * 3600 else "hour" if scope.length <= 26 * 3600 else "day"
        yield from self._act("This asks for an account, so I read summaries.", Call("rag", {"level": level}))
        yield self._answer(self._case.findings)

    def once(self) -> Turns:
        yield from self._search()
        yield from self._comparing.once()
        yield self._answer(self._case.leads())

    def rerank(self) -> Turns:
        yield from self._search()
        top = self._case.leads()[:RERANKED_LEADS]
        yield from self._act("I watch the top five.", *(self._on(self._watch, lead) for lead in top))
        yield self._answer(lead for lead in self._case.leads() if lead.is_checked)

    def zoom(self) -> Turns:
        yield from self._search()
        if top := self._case.leads()[:1]:
            yield from self._act("I zoom in on the top result.", self._on(self._watch, top[0]))
            yield from self._probe(self._case.of_lead(top[0].lead)[0])
        yield self._answer(self._case.of_lead(lead.lead)[0] for lead in top)

    def recover(self) -> Turns:
        surveyed = yield from self._search()
        if self._examiner.reader:
            yield from self._comparing.recover()
            if not surveyed and (yield from self._sample_what_is_not_indexed()):
                yield from self._comparing.recover()
        # The large reader may have been lost on the way.
        if not (self._examiner.reader or any(lead.is_examined and lead.is_evidence for lead in self._case.leads())):
            yield from self._recover_with_small_readers(surveyed=surveyed)
        yield self._answer(self._case.leads())

    def _recover_with_small_readers(self, *, surveyed: bool) -> Turns:
        inquiry = self._inquiry
        yield from self._search_by_choices()
        yield from self._settle_order()
        is_about_many = inquiry.kind == "count" or (inquiry.kind == "when" and inquiry.is_habit)
        yield from self._check_all() if is_about_many and not inquiry.choices else self._check_leads()
        if not surveyed and (yield from self._sample_what_is_not_indexed()):
            yield from self._check_leads()
        best = self._best() or next(iter(self._case.leads()), None)
        if best and (side := inquiry.side):
            thought = f"#{best.handle} is the event, so I move to just {side} it."
            yield from self._act(thought, self._on(self._watch, best, part=side))
            yield self._answer([self._case.of_lead(best.lead)[0]])
            return
        if call := look_later(self._toolbox, self._case.leads()):
            yield from self._act("That gives an answer, but something later may have changed it.", call)
        elif best and (best.is_hopeful or inquiry.choices) and not is_about_many:
            yield from self._probe(best)

    def _act(self, thought: str, *calls: Call) -> Moves:
        new = tuple(call for call in calls if call.name in self._toolbox.names and self._toolbox.is_new(call))[
            :MAX_CALLS
        ]
        if not new:
            return []
        self._left -= 1
        return (yield Turn(thought, new))

    def _search(self) -> Generator[Turn, list[Observation], bool]:
        """Returns whether it sampled the footage instead of using the index."""
        names = self._toolbox.names
        if "rag" in names and not (self._toolbox.tools.one_video and "overview" in names):
            yield from self._act("I search the index.", Call("rag", {"keywords": self._inquiry.topic}))
            return False
        yield from self._act("I start with an overview.", Call("overview"))
        return True

    def _search_by_choices(self) -> Turns:
        inquiry, leads = self._inquiry, self._case.leads()
        if leads and leads[0].is_seen and not (inquiry.side or choice_times(inquiry) or self._toolbox.tools.one_video):
            calls = (Call("rag", {"keywords": f"{inquiry.question} {choice}"}) for choice in inquiry.choices)
            yield from self._act("The answer may be where one of the choices is in view.", *calls)

    def _settle_order(self) -> Turns:
        """The best match need not be the first or the last, so the time beyond it is searched too."""
        inquiry = self._inquiry
        if not (inquiry.order and (best := self._best())):
            return
        is_last = inquiry.order == "last"
        beyond = (Span(best.hit.span.end + 1) if is_last else Span(end=best.hit.span.start - 1)).within(inquiry.scope)
        if beyond.length > 1:
            thought = f"#{best.handle} fits, but there may be {'a later' if is_last else 'an earlier'} time."
            yield from self._act(thought, Call("rag", {"keywords": inquiry.topic} | self._toolbox.region(beyond)))

    def _sample_what_is_not_indexed(self) -> Moves:
        searcher = self._toolbox.tools.searcher
        gaps = unindexed(searcher.library, searcher.models.identity("image"), self._inquiry.scope)
        if gaps and "overview" in self._toolbox.names and (self._inquiry.order == "last" or not self._best()):
            region = self._toolbox.region(Span(gaps[0].start, max(gap.end for gap in gaps)))
            return (yield from self._act("Some footage is not indexed yet, so I sample it.", Call("overview", region)))
        return []

    def _check_all(self) -> Turns:
        hopeful = [lead for lead in self._case.leads() if lead.is_hopeful and not lead.is_checked]
        for first in range(0, len(hopeful), MAX_CALLS):
            calls = (self._on(self._watch, lead) for lead in hopeful[first : first + MAX_CALLS])
            yield from self._act("Each occasion needs its own proof, so I watch them.", *calls)

    def _check_leads(self) -> Turns:
        last: Observation | None = None
        for _ in range(WATCHED_LEADS):
            if not (lead := self._next_lead()) or (last and self._left <= 2):
                return
            self._tried.add(lead.lead)
            reason = f"That {_VERDICTS[last.verdict]}, so I switch to" if last else "The best lead is"
            if lead.region.length > 8 * self._toolbox.tools.alpha:
                skimmed = yield from self._act(
                    f"{reason} #{lead.handle}, which needs a skim first.", self._on("skim", lead)
                )
                lead = next((found for seen in skimmed for found in seen.findings), lead)
                self._tried.add(lead.lead)
                reason = "The skim points to"
            last = next(
                iter((yield from self._act(f"{reason} #{lead.handle}. I watch it.", self._on(self._watch, lead)))), last
            )

    def _next_lead(self) -> Finding | None:
        """A lead is worth watching while it is likelier to be the moment than the best answer so far is to be right."""
        best, leads = self._best(), self._case.leads()
        if best and not best.is_checked and best.lead not in self._tried:
            return best
        waiting = next((lead for lead in leads if not lead.is_checked and lead.lead not in self._tried), None)
        if not waiting or not (waiting.is_hopeful or (not self._tried and not waiting.objection)):
            return None
        checked = [lead for lead in leads if lead.is_checked and not lead.objection]
        known = [
            lead.draft.chance.odds if lead.draft else lead.support for lead in checked if lead.draft or lead.is_seen
        ]
        return (
            waiting if waiting.support > max(known, default=-math.inf) or self._needs_a_second_look(checked) else None
        )

    def _needs_a_second_look(self, checked: list[Finding]) -> bool:
        """One line's draft says nothing of its rivals."""
        return (len(checked) == 1 or self._inquiry.has_several_answers) and not any(each.is_seen for each in checked)

    def _probe(self, finding: Finding) -> Turns:
        """Writing in view can answer what or who, and never where or when."""
        wants_detail = self._inquiry.choices or (self._inquiry.kind in ("what", "who") and not self._inquiry.side)
        if finding.is_seen and (wants_detail or not finding.is_checked):
            thought = f"#{finding.handle} is the best moment. I read its frame in detail."
            yield from self._act(thought, self._on("frame_probe", finding))

    def _best(self) -> Finding | None:
        return next(iter(best_evidence(self._case.leads(), self._inquiry)), None)

    def _on(self, tool: str, finding: Finding, **more: str) -> Call:
        return Call(tool, {"moment": f"#{finding.handle}", **more})

    def _answer(self, weighed: Iterable[Finding]) -> Turn:
        findings = list(weighed)
        best = next(iter(best_evidence(findings, self._inquiry)), None)
        thought = f"#{best.handle} supports an answer." if best else "Nothing supports an answer."
        return Turn(thought, answer=" ".join(f"#{finding.handle}" for finding in findings) or NOT_FOUND)
