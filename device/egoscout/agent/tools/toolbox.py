"""The one way from a policy to the footage. It refuses repeats, records findings and judges each result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from egoscout.agent.answer.combine import best_evidence
from egoscout.agent.findings import Case, Finding, Observation, likeliest_first
from egoscout.agent.tools.arguments import BadCallError, Clock, Request, read_request
from egoscout.agent.tools.toolset import Tools
from egoscout.agent.turns import Call, inert
from egoscout.agent.types import Verdict
from egoscout.search.moment import quoted
from egoscout.search.searcher import at_the_right_time
from egoscout.time import Span

BRIEF_CHARACTERS, FULL_CHARACTERS = 110, 700
BRIEF_RESULTS = 3
COMPACT_CHARACTERS = 70
_NOTHING = {False: "Nothing was recorded there.", True: "Nothing later changes it."}


class Toolbox:
    """A `brief` toolbox writes observations that a small model can read quickly.

    A `compact` one, for trained policies, is briefer still, lists the likeliest first and says which lead is best.
    """

    def __init__(self, tools: Tools, names: Sequence[str], clock: Clock, *, brief: bool, compact: bool = False) -> None:
        self.tools, self.names, self.clock, self._brief = tools, tuple(names), clock, brief or compact
        self._compact = compact
        self.inquiry = tools.inquiry
        self.case = Case()
        self._done: set[tuple[object, ...]] = set()

    @property
    def watching_tool(self) -> str:
        """One video is watched more closely than a library."""
        preferred = ("focus", "video_seg") if self.tools.one_video else ("video_seg", "focus")
        return next((name for name in preferred if name in self.names), "video_seg")

    def run(self, call: Call) -> Observation:
        try:
            if call.name not in self.names:
                raise BadCallError(f"There is no such tool. Use {', '.join(self.names)}.")
            request = read_request(call.arguments, self.case, self.inquiry, self.clock)
            if (key := self._key(call, request)) in self._done:
                raise BadCallError("That call has been made already. Try another region or other words.")
            self._done.add(key)
            region, found = getattr(self.tools, call.name)(request)
        except BadCallError as error:
            return Observation(f"{inert(call.name[:20])}: {inert(str(error))}")
        findings = tuple(
            dict.fromkeys(
                self.case.add(each, None if each.depth == "listed" else request.parent)
                for each in self._kept(found, request)
            )
        )
        return Observation(self._text(findings, request), self._judge(findings, request), region, findings)

    def region(self, span: Span) -> dict[str, Any]:
        """The arguments of a call on this span."""
        edges = {"start": span.start, "end": span.end + 1}
        return {name: self.clock.write(at) for name, at in edges.items() if 0 < at < self.inquiry.horizon}

    def is_new(self, call: Call) -> bool:
        try:
            return self._key(call, read_request(call.arguments, self.case, self.inquiry, self.clock)) not in self._done
        except BadCallError:
            return False

    def _kept(self, found: list[Finding], request: Request) -> list[Finding]:
        if self._compact and request.level == "moment" and request.part != "later":
            found = list(dict.fromkeys([*best_evidence(found, self.inquiry), *found]))
        # All that a large reader has judged is recorded, or a moment that it has refused would still stand.
        is_cut = self._brief and not self.inquiry.is_a_list and not any(each.is_examined for each in found)
        return found[:BRIEF_RESULTS] if is_cut else found

    def _text(self, findings: Sequence[Finding], request: Request) -> str:
        describe = self._describe_compactly if self._compact else self._describe
        return "\n".join(map(describe, findings)) or _NOTHING[request.part == "later"]

    def _key(self, call: Call, request: Request) -> tuple[object, ...]:
        name = "video_seg" if call.name == "focus" else call.name
        # Two lines of one moment are two things to read.
        line = request.parent.line if request.parent and request.parent.depth == "listed" else None
        rivals = tuple(rival.lead for rival in request.rivals)
        return name, request.text.lower(), request.span, request.level, line, request.part == "later", rivals

    def _judge(self, findings: Sequence[Finding], request: Request) -> Verdict:
        if not (best := min(findings, key=likeliest_first, default=None)):
            return "uninformative"
        if best.objection == "wrong_time":
            return "wrong_time"
        if best.depth == "later":
            is_changed = any(each.draft and each.draft.chance.is_enough for each in findings)
            return "inconsistent" if is_changed else "uninformative"
        if not best.is_evidence:
            promised = request.parent and best.is_checked and request.parent.is_evidence
            return "inconsistent" if promised else "uninformative"
        return "supports" if at_the_right_time([best.hit.at], self.inquiry.when, self.inquiry.now)[0] else "wrong_time"

    def _describe(self, finding: Finding) -> str:
        if finding.depth == "summary" and not finding.line:
            label = f"to {self.clock.show(finding.region.end)}"
            finding = replace(finding, hit=replace(finding.hit, at=finding.region.start))
        else:
            label = "(matches)" if finding.is_evidence else "(weak)"
        text = inert(finding.text)[: BRIEF_CHARACTERS if self._brief else FULL_CHARACTERS]
        return f"#{finding.handle} {self.clock.show(finding.hit.at)} {label} {text}".rstrip()

    def _describe_compactly(self, finding: Finding) -> str:
        is_best = any(best.lead == finding.lead for best in best_evidence(self.case.leads(), self.inquiry)[:1])
        label = "weak" if not finding.is_evidence else "best" if is_best else "matches"
        said = quoted(finding.line) if finding.line else finding.draft.reply if finding.draft else finding.text
        text = inert(said)[:COMPACT_CHARACTERS]
        return f"#{finding.handle} {self.clock.show_briefly(finding.hit.at)} {label}: {text}".rstrip()
