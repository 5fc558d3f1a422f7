"""A day to look back on: its chapters, each with a summary, pictures and speech, and the gaps between them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timezone, tzinfo

from egoscout.journal.digest import Digest
from egoscout.journal.gaps import GAP_SECONDS, Gap, gaps_in
from egoscout.search.channels import rarity
from egoscout.search.coverage import Part, parts_by_day, recorded_seconds
from egoscout.search.lexicon import Lexicon
from egoscout.search.moment import Moment
from egoscout.search.searcher import Searcher
from egoscout.search.words import content_words
from egoscout.store.library import Library
from egoscout.store.texts import StoredLine
from egoscout.time import Span, merged

FRAMES_PER_CHAPTER, LEAST_FRAME_SPACING = 12, 6
# A chapter that would end this soon after the hour runs on instead.
SHORTEST_TAIL_SECONDS = 300
HIGHLIGHTS = 3
SAMPLED_LINES = 600


@dataclass(frozen=True)
class Chapter:
    """About an hour at most. `summary` quotes its most telling lines, and is None where it has no words."""

    start: datetime
    end: datetime
    seconds: float
    summary: Moment | None
    frames: list[Moment]
    spoken_lines: int
    speakers: list[str]
    recording_ids: list[int]
    until: datetime | None = None
    """The time before which all of it lies. A photo or a last line lies at `end` itself."""


@dataclass(frozen=True)
class Day:
    """`highlights` are the summaries of its longest chapters, in order."""

    date: date
    seconds: float
    highlights: list[Moment]
    chapters: list[Chapter]
    gaps: list[Gap]


class _Sample(Searcher):
    """Offers an even sample of each kind of a chapter's lines. An hour can hold thousands."""

    def __init__(self, searcher: Searcher, lines: Sequence[StoredLine]) -> None:
        super().__init__(searcher.library, searcher.models)
        by_kind = ([line for line in lines if line.kind == kind] for kind in sorted({line.kind for line in lines}))
        self.sampled = [line for own in by_kind for line in own[:: len(own) // SAMPLED_LINES + 1]]

    def lines(self, span: Span, horizon: float) -> list[StoredLine]:
        return [line for line in self.sampled if span.start - 1e-3 <= line.start <= span.end]


class _DayLexicon(Lexicon):
    """Judges a word against the rest of its day, so that a day opens as fast in a year's library as in a week's."""

    def __init__(self, library: Library, lines: Sequence[StoredLine]) -> None:
        super().__init__(library, horizon=0)
        self._lines = len(lines)
        self._counts = Counter(word for line in lines for word in set(content_words(line.text)))

    def rarity(self, term: str) -> float:
        return rarity(self._lines, self._counts[term])


def read_day(searcher: Searcher, day: date, zone: tzinfo = timezone.utc) -> Day:
    library, opens = searcher.library, datetime.combine(day, time(), timezone.utc).timestamp()
    # No clock is a whole day from UTC.
    parts = parts_by_day(library, library.recordings.within(Span(opens, opens + 86400).widened(86400))).get(day, [])
    divided = [(own, searcher.lines(_extent(own), math.inf)) for own in _divided(parts)]
    samples = [_Sample(searcher, lines) for _, lines in divided]
    lexicon = _DayLexicon(library, [line for sample in samples for line in sample.sampled])
    digests = (Digest(sample, lexicon, datetime.now(timezone.utc)) for sample in samples)
    chapters = [_chapter(searcher, digest, *chapter) for digest, chapter in zip(digests, divided, strict=True)]
    longest = sorted((each for each in chapters if each.summary), key=lambda each: -each.seconds)[:HIGHLIGHTS]
    highlights = [each.summary for each in chapters if each.summary and each in longest]
    return Day(day, recorded_seconds(parts), highlights, chapters, gaps_in(library, day, parts, zone))


def _divided(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Cuts at each gap, and on the hour."""
    for stretch in merged((part.span for part in parts), GAP_SECONDS):
        own = [part for part in parts if stretch.contains(part.span)]
        zone = own[0].recording.utc_offset_at(stretch.start)
        hours = range(int(stretch.start + zone) // 3600 + 1, int(stretch.end + zone) // 3600 + 1)
        inner = stretch.widened(-SHORTEST_TAIL_SECONDS)
        cuts = [at for hour in hours if inner.start < (at := hour * 3600.0 - zone) < inner.end]
        for span in map(Span, [-math.inf, *cuts], [*cuts, math.inf]):
            inside = [part for part in own if span.hides(part.span.start, part.span.end)]
            if inside:
                yield [Part(part.recording, part.span.within(span)) for part in inside]


def _extent(parts: Sequence[Part]) -> Span:
    return Span(parts[0].span.start, max(part.span.end for part in parts))


def _chapter(searcher: Searcher, digest: Digest, parts: Sequence[Part], lines: Sequence[StoredLine]) -> Chapter:
    span = _extent(parts)
    found = digest.summarise(Span(span.start, span.end + 2e-3))
    summary = searcher.moment(found.hit, math.inf, found.text) if found and lines else None
    speech = [line for line in lines if line.kind == "speech"]
    last = max(parts, key=lambda part: part.span.end).recording
    ends_on_an_instant = any(
        part.recording.span.end == span.end and part.recording.kind not in ("video", "audio") for part in parts
    )
    return Chapter(
        start=parts[0].recording.local_time(span.start),
        end=last.local_time(span.end),
        seconds=recorded_seconds(parts),
        summary=summary,
        frames=_frames(searcher, parts),
        spoken_lines=len(speech),
        speakers=list(dict.fromkeys(line.speaker for line in speech if line.speaker)),
        recording_ids=list(dict.fromkeys(part.recording.id for part in parts)),
        until=last.local_time(span.end + 2e-3 * ends_on_an_instant),
    )


def _frames(searcher: Searcher, parts: Sequence[Part]) -> list[Moment]:
    """Even over what has pictures. A photo or a short clip counts for one step."""
    pictured = [part for part in parts if part.recording.has_pictures]
    steps = [
        (part, part.span.start + (index + 0.5) * part.span.length / count)
        for part in pictured
        for count in [max(int(part.span.length // LEAST_FRAME_SPACING), 1)]
        for index in range(count)
    ]
    count = min(len(steps), FRAMES_PER_CHAPTER)
    chosen = sorted((steps[int((index + 0.5) * len(steps) / count)] for index in range(count)), key=lambda s: s[1])
    hits = (searcher.hit_around(part.recording.id, Span(at, at), part.span) for part, at in chosen)
    return [searcher.moment(hit, math.inf, "") for hit in hits]
