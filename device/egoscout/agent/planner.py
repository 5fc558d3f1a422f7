"""A policy in code. It makes SCOUT's moves from the support that the tools report, and needs no weights."""

from collections.abc import Generator, Iterable
from typing import Any, Literal

from egoscout.agent.findings import FOUND_ODDS, Finding, Observation
from egoscout.agent.loop import Turns
from egoscout.agent.selection import best_evidence, unindexed
from egoscout.agent.toolbox import Toolbox
from egoscout.agent.turns import MAX_CALLS, NOT_FOUND, Call, Turn
from egoscout.agent.voting import choice_times
from egoscout.time import Span

Strategy = Literal["recover", "zoom", "rerank", "once"]
"""All but `recover` are baselines: zooming in alone (SCOUT's Eq. 3), watching the top five, and one search."""

WATCHED_LEADS, RERANKED_LEADS = 4, 5
# A lead is worth watching if it is this close to being evidence, and this close to the best lead already watched.
HOPEFUL_ODDS, RIVAL_ODDS = 1.5, 0.75
SEARCHES_FOR_ORDER = 2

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
        if (
            toolbox.inquiry.kind == "summary"
            and not toolbox.inquiry.choices
            and not toolbox.tools.one_video
            and "rag" in toolbox.names
        ):
            return plan.summarise()
        return {"recover": plan.recover, "zoom": plan.zoom, "rerank": plan.rerank, "once": plan.once}[self._strategy]()


Moves = Generator[Turn, list[Observation], list[Observation]]


class Plan:
    def __init__(self, toolbox: Toolbox, limit: int) -> None:
        self._toolbox, self._case, self._inquiry, self._left = toolbox, toolbox.case, toolbox.inquiry, limit
        self._watch = "video_seg" if "video_seg" in toolbox.names and not toolbox.tools.one_video else "focus"
        self._watch = self._watch if self._watch in toolbox.names else "video_seg"
        self._tried: set[int] = set()

    def summarise(self) -> Turns:
        scope = self._inquiry.scope
        level = "10min" if scope.length <= 2 * 3600 else "hour" if scope.length <= 26 * 3600 else "day"
        yield from self._act("This asks for an account, so I read summaries.", Call("rag", {"level": level}))
        yield self._answer(self._case.findings)

    def once(self) -> Turns:
        yield from self._search()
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
        if self._inquiry.kind != "count":
            yield from self._search_by_choices()
            yield from self._settle_order()
            yield from self._check_leads()
        gaps = unindexed(self._toolbox.tools.searcher, self._inquiry.scope)
        if (
            gaps
            and not surveyed
            and "overview" in self._toolbox.names
            and (self._inquiry.order == "last" or not self._best())
        ):
            region = self._region(Span(gaps[0].start, max(gap.end for gap in gaps)))
            yield from self._act("Some footage is not indexed yet, so I sample it.", Call("overview", region))
            yield from self._check_leads()
        best = self._best() or next(iter(self._case.leads()), None)
        if best and (side := self._inquiry.side):
            yield from self._act(
                f"#{best.handle} is the event, so I move to just {side} it.", self._on(self._watch, best, part=side)
            )
            yield self._answer([self._case.of_lead(best.lead)[0]])
            return
        if (
            best
            and self._inquiry.kind != "count"
            and (best.support >= FOUND_ODDS - HOPEFUL_ODDS or self._inquiry.choices)
        ):
            yield from self._probe(best)
        yield self._answer(self._case.leads())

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
        for _ in range(SEARCHES_FOR_ORDER if self._inquiry.order else 0):
            if not (best := self._best()):
                return
            is_last = self._inquiry.order == "last"
            beyond = (Span(best.hit.span.end + 1) if is_last else Span(end=best.hit.span.start - 1)).within(
                self._inquiry.scope
            )
            if beyond.length > 1:
                thought = f"#{best.handle} fits, but there may be {'a later' if is_last else 'an earlier'} time."
                yield from self._act(thought, Call("rag", {"keywords": self._inquiry.topic} | self._region(beyond)))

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
        best, leads = self._best(), self._case.leads()
        if best and not best.is_checked and best.lead not in self._tried:
            return best
        waiting = [lead for lead in leads if not lead.is_checked and lead.lead not in self._tried]
        if self._tried:
            waiting = [lead for lead in waiting if lead.support >= FOUND_ODDS - HOPEFUL_ODDS]
        return next((lead for lead in waiting if not best or lead.standing >= best.standing - RIVAL_ODDS), None)

    def _probe(self, finding: Finding) -> Turns:
        if finding.is_seen and (self._inquiry.choices or self._inquiry.kind == "writing" or not finding.is_checked):
            yield from self._act(
                f"#{finding.handle} is the best moment. I read its frame in detail.", self._on("frame_probe", finding)
            )

    def _best(self) -> Finding | None:
        return next(iter(best_evidence(self._case.leads(), self._inquiry)), None)

    def _on(self, tool: str, finding: Finding, **more: str) -> Call:
        return Call(tool, {"moment": f"#{finding.handle}", **more})

    def _region(self, span: Span) -> dict[str, Any]:
        edges = {"start": span.start, "end": span.end + 1}
        return {name: self._toolbox.clock.write(at) for name, at in edges.items() if 0 < at < self._inquiry.horizon}

    def _answer(self, weighed: Iterable[Finding]) -> Turn:
        findings = list(weighed)
        best = next(iter(best_evidence(findings, self._inquiry)), None)
        thought = f"#{best.handle} supports an answer." if best else "Nothing supports an answer."
        return Turn(thought, answer=" ".join(f"#{finding.handle}" for finding in findings) or NOT_FOUND)
