"""Which parts of each day are recorded. Days are the wearer's: each recording counts by its own clock."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, merged


@dataclass(frozen=True)
class Part:
    recording: StoredRecording
    span: Span


def parts_by_day(library: Library, recordings: Iterable[StoredRecording]) -> dict[date, list[Part]]:
    """In order. What was forgotten is left out, as are a timeline's minutes without text."""
    days: dict[date, list[Part]] = defaultdict(list)
    for each in (each for each in recordings if each.follows is None):
        spans = [each.span]
        if each.kind in ("timeline", "subtitles"):
            minutes = library.texts.minutes_with_text(each.id)
            spans = merged(Span(60 * minute, 60 * minute + 60).shifted(each.start) for minute in minutes)
        if each.clock_changes:
            clocks = [offsets.shifted(each.start) for offsets, _ in each.clocks()]
            spans = [span.within(clock) for span in spans for clock in clocks if clock.hides(span.start, span.end)]
        for part in (part for span in spans for part in library.forgotten.visible(each, span)):
            local = each.local_time(part.start)
            day = datetime.combine(local.date(), time(), local.tzinfo)
            while day <= local or day.timestamp() < part.end:
                days[day.date()].append(Part(each, part.within(Span(day.timestamp(), day.timestamp() + 86400))))
                day += timedelta(days=1)
    return {day: sorted(days[day], key=lambda part: part.span) for day in sorted(days)}


def recorded_seconds(parts: Iterable[Part]) -> float:
    """Time that two cameras share counts once."""
    return sum(span.length for span in merged(part.span for part in parts))


def unindexed(library: Library, image_model: str, scope: Span) -> list[Span]:
    """The parts of `scope` that are recorded but have not had their first pass."""
    pending = library.recordings.pending(image_model, scope) if scope.length >= 0 else []
    return [span.within(scope) for span in pending]
