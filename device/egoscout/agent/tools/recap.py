"""An account of a stretch of time. It keeps decisions and promises, and never quotes a figure that was taken back."""

import re
from collections.abc import Sequence
from dataclasses import replace

from egoscout.agent.answer.verifier import NAMED
from egoscout.agent.findings import Finding
from egoscout.agent.question import clauses, people
from egoscout.agent.question.values import figures_in, values_in
from egoscout.agent.tools.words import Words
from egoscout.journal.digest import Digest
from egoscout.search.moment import quoted
from egoscout.store.texts import StoredLine
from egoscout.time import Span

CORRECTED_WITHIN_SECONDS, AT_ONCE_SECONDS = 3 * 86400, 120
MOST_DECISIONS = 12
_FIGURES = {"number", "clock", "day"}
_DECIDING = (
    r"(?i)\b(?:decided|agreed|settled|decision is|plan is|(?:let's|we'll|we will|we're) (?:go|going|stick) with)\b"
)


class Recap:
    def __init__(self, words: Words, digest: Digest, span: Span) -> None:
        self._words, self._digest, self._span = words, digest, span
        spoken = words.lines(Span(span.start, span.end + CORRECTED_WITHIN_SECONDS))
        self._spoken = [line for line in spoken if line.kind == "speech"]
        self._repairs = [line for line in self._spoken if _takes_back(line.text) and values_in(line.text) & _FIGURES]

    def summaries(self, periods: Sequence[Span]) -> list[Finding]:
        made = (self._digest.summarise(period.within(self._span), self.still_stands) for period in periods)
        return [Finding(each.hit, each.period, each.text, NAMED, "summary") for each in made if each]

    def decisions(self) -> list[Finding]:
        """What was decided, and each figure that was corrected on the spot."""
        inside = [
            line for line in self._spoken if line.start <= self._span.end and not people.is_broadcast(line.speaker)
        ]
        found = []
        for line in inside:
            repair = self._repair_of(line)
            is_decision = re.search(_DECIDING, line.text) and not line.text.endswith("?")
            if is_decision and self.still_stands(line):
                found.append((line, quoted(line)))
            elif repair and repair.start - line.end < AT_ONCE_SECONDS and line not in self._repairs:
                found.append((line, _corrected(line, repair)))
        hits = ((self._words.hit_of(line), text) for line, text in found[-MOST_DECISIONS:])
        return [Finding(hit, hit.span, text, NAMED, "summary") for hit, text in hits]

    def still_stands(self, line: StoredLine) -> bool:
        """In doubt it does not. A correction is left out too, since it often repeats what it takes back."""
        return line not in self._repairs and not self._repair_of(line)

    def _repair_of(self, line: StoredLine) -> StoredLine | None:
        if line.kind != "speech" or not self._repairs or not (sorts := values_in(line.text) & _FIGURES):
            return None
        for later in self._repairs:
            gap = later.start - line.start
            is_theirs = 0 < gap <= (CORRECTED_WITHIN_SECONDS if later.speaker == line.speaker else AT_ONCE_SECONDS)
            if is_theirs and sorts & values_in(later.text):
                return later
        return None


def _takes_back(text: str) -> bool:
    return clauses.is_repair(text) or clauses.opens_with_no(text)


def _corrected(line: StoredLine, repair: StoredLine) -> str:
    """Both lines, with the first one's figures blanked in each."""
    old, new = line.text, repair.text
    sorts = values_in(new) & _FIGURES
    for figure in (figure for figure in figures_in(line.text) if values_in(figure) & sorts):
        old, new = (re.sub(rf"(?i)\b{re.escape(figure)}\b", "\u2026", text) for text in (old, new))
    return f"{quoted(replace(line, text=old))} {quoted(replace(repair, text=new))}"
