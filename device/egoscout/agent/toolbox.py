"""The one way from a policy to the footage. It refuses repeats, records findings and judges each result."""

from collections.abc import Sequence
from dataclasses import replace

from egoscout.agent.answer import Verdict
from egoscout.agent.arguments import BadCallError, Clock, Request, read_request
from egoscout.agent.findings import FOUND_ODDS, Case, Finding, Observation
from egoscout.agent.selection import best_evidence
from egoscout.agent.tools import Tools
from egoscout.agent.turns import Call, inert
from egoscout.search.searcher import at_the_right_time

BRIEF_CHARACTERS, FULL_CHARACTERS = 110, 700
BRIEF_RESULTS = 3
COMPACT_CHARACTERS = 70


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
        if self._compact and request.level == "moment":
            by_standing = sorted(found, key=lambda finding: -finding.standing)
            found = list(dict.fromkeys([*best_evidence(found, self.inquiry), *by_standing]))
        shown = found[:BRIEF_RESULTS] if self._brief else found
        findings = tuple(
            dict.fromkeys(self.case.add(finding, request.parent if finding.is_checked else None) for finding in shown)
        )
        describe = self._describe_compactly if self._compact else self._describe
        text = "\n".join(map(describe, findings)) or "Nothing was recorded there."
        return Observation(text, self._judge(findings, request), region, findings)

    def is_new(self, call: Call) -> bool:
        try:
            return self._key(call, read_request(call.arguments, self.case, self.inquiry, self.clock)) not in self._done
        except BadCallError:
            return False

    def _key(self, call: Call, request: Request) -> tuple[object, ...]:
        return "video_seg" if call.name == "focus" else call.name, request.text.lower(), request.span, request.level

    def _judge(self, findings: Sequence[Finding], request: Request) -> Verdict:
        best = max(findings, key=lambda finding: finding.standing, default=None)
        if best is None:
            return "uninformative"
        if best.support < FOUND_ODDS:
            promised = request.parent and best.is_checked and request.parent.support >= FOUND_ODDS
            return "inconsistent" if promised else "uninformative"
        return "supports" if at_the_right_time([best.hit.at], self.inquiry.when, self.inquiry.now)[0] else "wrong_time"

    def _describe(self, finding: Finding) -> str:
        if finding.depth == "summary":
            label = f"to {self.clock.show(finding.region.end)}"
            finding = replace(finding, hit=replace(finding.hit, at=finding.region.start))
        else:
            label = "(matches)" if finding.support >= FOUND_ODDS else "(weak)"
        text = inert(finding.text)[: BRIEF_CHARACTERS if self._brief else FULL_CHARACTERS]
        return f"#{finding.handle} {self.clock.show(finding.hit.at)} {label} {text}".rstrip()

    def _describe_compactly(self, finding: Finding) -> str:
        is_best = any(best.lead == finding.lead for best in best_evidence(self.case.leads(), self.inquiry)[:1])
        label = "weak" if finding.support < FOUND_ODDS else "best" if is_best else "matches"
        text = inert(finding.reply or finding.text)[:COMPACT_CHARACTERS]
        return f"#{finding.handle} {self.clock.show_briefly(finding.hit.at)} {label}: {text}".rstrip()
