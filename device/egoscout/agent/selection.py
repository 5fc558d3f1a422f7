"""Which findings are evidence, in what order, and how surely."""

from collections.abc import Iterable

from egoscout.agent.findings import FOUND_ODDS, Finding
from egoscout.agent.inquiry import Inquiry
from egoscout.agent.voting import shares
from egoscout.search.searcher import Searcher
from egoscout.time import Span

# Matches this close in support are the same thing happening again, and time decides between them.
TIE_ODDS = 1.0
OCCASION_GAP_SECONDS = 120
MOST_CONFIDENCE = 0.95


def best_evidence(findings: Iterable[Finding], inquiry: Inquiry) -> list[Finding]:
    scope = inquiry.scope
    usable = [
        finding
        for finding in findings
        if finding.support >= FOUND_ODDS
        and scope.start <= finding.hit.at <= scope.end
        # A summary says what a period held, and so proves nothing about a particular thing.
        and (finding.depth != "summary" or inquiry.kind == "summary")
    ]
    usable.sort(key=lambda finding: -finding.standing)
    if inquiry.order and usable:
        tied = [finding for finding in usable if finding.support >= usable[0].support - TIE_ODDS]
        pick = (max if inquiry.order == "last" else min)(tied, key=lambda finding: finding.hit.at)
        usable.sort(key=lambda finding: finding is not pick)
    return usable


def confidence_in(best: Finding, leads: Iterable[Finding], inquiry: Inquiry) -> float:
    """The chance that `best` shows the thing asked about, shared with the other occasions that might be meant."""
    rivals = [lead for lead in leads if abs(lead.hit.at - best.hit.at) > OCCASION_GAP_SECONDS]
    if inquiry.kind == "count" or inquiry.is_habit or best.depth == "summary":
        rivals = []
    share = shares([finding.standing for finding in (best, *rivals)])[0]
    return min(float(shares([best.support, 0])[0] * share), MOST_CONFIDENCE)


def unindexed(searcher: Searcher, scope: Span) -> list[Span]:
    """The parts of `scope` that are recorded but have not had their first pass."""
    states = searcher.library.recordings.states(searcher.models.identity("image"))
    recordings = searcher.library.recordings.within(scope) if scope.length >= 0 else []
    return [each.span.within(scope) for each in recordings if states.get(each.id) == "pending"]
