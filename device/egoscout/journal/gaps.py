"""What is missing from a day: what was forgotten, and the long stretches when nothing was recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timezone, tzinfo
from itertools import pairwise

from egoscout.search.coverage import Part
from egoscout.store.library import Library
from egoscout.time import Span, merged

GAP_SECONDS = 600
_ROUNDING_SECONDS = 0.01


@dataclass(frozen=True)
class Gap:
    start: datetime
    end: datetime
    forgotten: bool


def gaps_in(library: Library, day: date, parts: Sequence[Part], zone: tzinfo) -> list[Gap]:
    """Each long gap between the parts, and each forgotten one however short, before or after them too."""

    def local(instant: float) -> datetime:
        if not parts:
            return datetime.fromtimestamp(round(instant, 3), zone)
        nearest = min(parts, key=lambda part: max(part.span.start - instant, instant - part.span.end))
        return nearest.recording.local_time(instant)

    clock = parts[0].recording.local_time(parts[0].span.start).tzinfo if parts else zone
    opens = datetime.combine(day, time(), clock)
    whole_day, kept = Span(opens.timestamp(), opens.timestamp() + 86400), merged(part.span for part in parts)
    erased = library.ranges.on_clock(int(opens.replace(tzinfo=timezone.utc).timestamp() - opens.timestamp()))
    for each in library.recordings.within(whole_day):
        erased += [span.shifted(each.start).within(each.span) for span in library.forgotten.offsets(each.id)]
    erased = merged(span.within(whole_day) for span in erased if span.overlaps(whole_day))
    forgotten = [part for span in erased for part in span.without(kept) if not _is_rounding(part, kept)]
    between = (Span(before.end, after.start) for before, after in pairwise(kept))
    unrecorded = [part for gap in between for part in gap.without(forgotten) if part.length > GAP_SECONDS]
    return [Gap(local(gap.start), local(gap.end), gap in forgotten) for gap in sorted([*forgotten, *unrecorded])]


def _is_rounding(part: Span, kept: Sequence[Span]) -> bool:
    """Away from what is kept, even an instant counts: it held a photo."""
    return part.length <= _ROUNDING_SECONDS and any(map(part.widened(_ROUNDING_SECONDS).overlaps, kept))
