"""What the tools have shown so far. Answers are built from this record, never from a policy's own account of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from egoscout.agent.answer.verifier import Chance, Features
from egoscout.agent.types import Verdict
from egoscout.search.moment import Hit
from egoscout.store.texts import StoredLine
from egoscout.time import Span

Depth = Literal["summary", "listed", "watched", "probed", "later"]
"""A `summary` is an item of an account or a list. A `later` finding is what was said after its lead, on that matter."""

Objection = Literal["plan", "question", "denial", "another_person", "broadcast", "wrong_time", "refused"]
"""Why a moment is no proof, however well it matches. It is `refused` by a large reader."""


@dataclass(frozen=True)
class Draft:
    """A short reply. For a `later` finding, `chance` is that it replaces the lead's."""

    reply: str
    chance: Chance
    replaced: str = ""
    """An earlier answer that the reader saw it replace."""


@dataclass(frozen=True)
class Finding:
    """A citable moment, and what it says about the user's question, whatever the policy asked.

    `chance` is that it is the moment asked about. `region` is what its handle stands for.
    """

    hit: Hit
    region: Span
    text: str
    chance: Chance
    depth: Depth = "listed"
    line: StoredLine | None = None
    """The line that carries it, or None where pictures do."""
    objection: Objection | None = None
    draft: Draft | None = None
    features: Features = field(default_factory=dict, compare=False)
    votes: Mapping[str, tuple[float, ...]] = field(default_factory=dict, compare=False)
    """For each sign of the right choice, how strongly each choice has it here."""
    handle: int = 0
    lead: int = 0
    """The handle of the first finding in the same place."""
    is_examined: bool = False
    """Whether a large reader has judged it, which outweighs all that was known of its lead before."""

    @property
    def is_checked(self) -> bool:
        return self.depth in ("watched", "probed")

    @property
    def is_seen(self) -> bool:
        return self.line is None

    @property
    def is_evidence(self) -> bool:
        return self.chance.is_enough and not self.objection

    @property
    def is_hopeful(self) -> bool:
        return self.chance.is_hopeful and not self.objection

    @property
    def support(self) -> float:
        return self.chance.odds


def likeliest_first(finding: Finding) -> tuple[bool, float]:
    return bool(finding.objection), -finding.support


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
        same = [other for other in self.findings if _is_same_moment(other, finding)]
        if finding.depth == "listed" and finding.is_seen:
            # A large reader saw only some frames of what it refused, and another search may find a better one.
            refused = {other.lead for other in same if other.objection == "refused"}
            same = [other for other in same if other.lead not in refused or other.hit.at == finding.hit.at]
        if same and finding.depth == "listed":
            return same[-1]
        if finding.is_examined:
            parent = self.get(finding.lead)
        elif parent is None or parent.depth == "summary":
            parent = same[0] if same else None
        handle = len(self.findings) + 1
        self.findings.append(replace(finding, handle=handle, lead=parent.lead if parent else handle))
        return self.findings[-1]

    def holds(self, finding: Finding) -> bool:
        return any(_is_same_moment(known, finding) for known in self.findings)

    def get(self, handle: int) -> Finding | None:
        return self.findings[handle - 1] if 0 < handle <= len(self.findings) else None

    def of_lead(self, lead: int) -> list[Finding]:
        """A lead's findings, best first. Once it has been looked at, what the index said of it no longer counts."""
        own = [finding for finding in reversed(self.findings) if finding.lead == lead and finding.depth != "later"]
        if examined := [finding for finding in own if finding.is_examined]:
            return examined[:1]
        return sorted([finding for finding in own if finding.is_checked] or own, key=likeliest_first)

    def leads(self) -> list[Finding]:
        """The best finding of each lead, likeliest first."""
        best = (self.of_lead(lead)[0] for lead in dict.fromkeys(finding.lead for finding in self.findings))
        return sorted(best, key=likeliest_first)

    def later_than(self, lead: int) -> list[Finding]:
        return [finding for finding in self.findings if finding.lead == lead and finding.depth == "later"]


def _is_same_moment(known: Finding, new: Finding) -> bool:
    if {known.depth, new.depth} & {"summary", "later"}:
        return False
    if known.line and new.line:
        return known.line == new.line
    return known.hit.span.start <= new.hit.at <= known.hit.span.end
