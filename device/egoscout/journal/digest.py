"""Summaries of 10 minutes, an hour or a day.

They are drawn from the lines when asked for, so they are never stale and never hold anything after the time of asking.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from egoscout.search.lexicon import Lexicon
from egoscout.search.moment import Hit, quoted
from egoscout.search.searcher import Searcher
from egoscout.search.when import midnight
from egoscout.search.words import content_words
from egoscout.store.texts import StoredLine
from egoscout.time import Span

LEVELS = {"10min": timedelta(minutes=10), "hour": timedelta(hours=1), "day": timedelta(days=1)}
MAX_PERIODS = 24
LINES_PER_SUMMARY = 2
WEIGHED_WORDS = 60
WORDLESS = "Recorded, with no words or captions."


@dataclass(frozen=True)
class Summary:
    """`hit` is the moment of its most telling line."""

    hit: Hit
    period: Span
    text: str


class Digest:
    def __init__(self, searcher: Searcher, lexicon: Lexicon, now: datetime) -> None:
        self._searcher, self._lexicon, self._now = searcher, lexicon, now

    def period(self, at: float, level: str) -> Span:
        local = datetime.fromtimestamp(at, self._now.tzinfo)
        opens = midnight(local.date(), self._now)
        start = opens + (local - opens) // LEVELS[level] * LEVELS[level]
        # When the clocks go back, the repeated hour's wall time names its first occurrence.
        return Span(start.timestamp(), max((start + LEVELS[level]).timestamp(), at + 1))

    def recorded_periods(self, span: Span, level: str) -> list[Span]:
        """The latest periods that hold any recording, oldest first."""
        periods: set[Span] = set()
        for recording in self._searcher.library.recordings.within(span):
            part = recording.span.within(span)
            at = max(part.start, part.end - MAX_PERIODS * LEVELS[level].total_seconds())
            while at <= part.end:
                periods.add(period := self.period(at, level))
                at = period.end
        return sorted(periods)[-MAX_PERIODS:]

    def summarise(self, period: Span, may_quote: Callable[[StoredLine], bool] = lambda _: True) -> Summary | None:
        """`period` must end by the time of asking."""
        lines = self._searcher.lines(Span(period.start, period.end - 1e-3), self._now.timestamp())
        for kinds in (("caption",), ("speech", "scene"), ("sign",)):
            if chosen := self._telling([line for line in lines if line.kind in kinds and may_quote(line)]):
                hit = self._searcher.hit_around(chosen[0].recording_id, Span(chosen[0].start, chosen[0].end), period)
                text = " ".join(quoted(line) for line in sorted(chosen, key=lambda line: line.start))
                return Summary(hit, period, text)
        for recording in self._searcher.library.recordings.within(period):
            parts = self._searcher.library.forgotten.visible(recording, period)
            if recording.kind != "timeline" and parts and ((part := parts[0]).length > 0 or not recording.duration):
                hit = self._searcher.hit_around(recording.id, Span(part.middle, part.middle), period)
                return Summary(hit, period, WORDLESS)
        return None

    def _telling(self, lines: Sequence[StoredLine]) -> list[StoredLine]:
        """Lines whose words are frequent here and rare elsewhere, each chosen for what the earlier ones lack."""
        words = [set(content_words(line.text)) for line in lines]
        counts = Counter(word for own in words for word in sorted(own))
        weights = {
            word: math.sqrt(count) * self._lexicon.rarity(word) ** 3
            for word, count in counts.most_common(WEIGHED_WORDS)
        }
        chosen: list[StoredLine] = []
        while lines and len(chosen) < LINES_PER_SUMMARY:
            worth = [sum(weights.get(word, 0) for word in own) / math.sqrt(len(own) + 4) for own in words]
            if chosen and not any(worth):
                break
            chosen.append(lines[best := worth.index(max(worth))])
            weights = {word: weight for word, weight in weights.items() if word not in words[best]}
        return chosen
