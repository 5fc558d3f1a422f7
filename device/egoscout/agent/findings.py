"""What the tools have shown so far. Answers are built from this record, never from a policy's own account of it."""

from dataclasses import dataclass, replace
from typing import Literal

from egoscout.agent.answer import Verdict
from egoscout.search.moment import Hit
from egoscout.time import Span

FOUND_ODDS = 0.0
"""The support at which a moment counts as evidence."""

Depth = Literal["summary", "listed", "watched", "probed"]


@dataclass(frozen=True)
class Finding:
    """A citable moment, and what it says about the user's question, whatever the policy asked.

    `support` is the log-odds that it shows what was asked about. `bias` is what ranks it besides, such as its age.
    `votes` has a weight for each choice. `region` is what its handle stands for.
    """

    hit: Hit
    region: Span
    text: str
    support: float
    depth: Depth = "listed"
    reply: str = ""
    votes: tuple[float, ...] = ()
    bias: float = 0.0
    is_seen: bool = False
    """Whether pictures carry it, rather than words."""
    handle: int = 0
    lead: int = 0
    """The handle of the first finding in the same place."""

    @property
    def is_checked(self) -> bool:
        return self.depth in ("watched", "probed")

    @property
    def standing(self) -> float:
        return self.support + self.bias


@dataclass(frozen=True)
class Observation:
    text: str
    verdict: Verdict = "uninformative"
    region: Span | None = None
    findings: tuple[Finding, ...] = ()


class Case:
    def __init__(self) -> None:
        self.findings: list[Finding] = []

    def add(self, finding: Finding, parent: Finding | None = None) -> Finding:
        """Gives a finding its handle. Listing the same moment again returns the one that it already has."""
        near = [other for other in self.findings if other.depth != "summary" and finding.depth != "summary"]
        near = [other for other in near if other.hit.span.start <= finding.hit.at <= other.hit.span.end]
        if near and not finding.is_checked:
            return near[-1]
        if parent is None or parent.depth == "summary":
            parent = near[0] if near else None
        handle = len(self.findings) + 1
        lead, bias = (parent.lead, parent.bias) if parent else (handle, finding.bias)
        self.findings.append(replace(finding, handle=handle, lead=lead, bias=bias))
        return self.findings[-1]

    def get(self, handle: int) -> Finding | None:
        return self.findings[handle - 1] if 0 < handle <= len(self.findings) else None

    def of_lead(self, lead: int) -> list[Finding]:
        """A lead's findings, best first. Once it has been looked at, what the index said of it no longer counts."""
        own = [finding for finding in self.findings if finding.lead == lead]
        return sorted([finding for finding in own if finding.is_checked] or own, key=lambda finding: -finding.support)

    def leads(self) -> list[Finding]:
        """The best finding of each lead, likeliest first."""
        best = (self.of_lead(lead)[0] for lead in dict.fromkeys(finding.lead for finding in self.findings))
        return sorted(best, key=lambda finding: -finding.standing)
