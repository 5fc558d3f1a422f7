"""Where on the timeline a typed period or time lies, when recordings show different clocks."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, tzinfo

from egoscout.period import LONGEST_UTC_OFFSET, Period
from egoscout.search.moment import Hit
from egoscout.store.library import Library
from egoscout.time import Span, aware


class Window:
    """`span` covers the period on every recording's clock, and `home` is the period in the home zone."""

    def __init__(self, library: Library, period: Period, zone: tzinfo) -> None:
        self.home = period.in_zone(zone)
        edges = [edge for edge in (self.home.start, self.home.end) if period.is_local and math.isfinite(edge)]
        near = {
            each for edge in edges for each in library.recordings.within(Span(edge, edge).widened(LONGEST_UTC_OFFSET))
        }
        self._own = {each.id: [part.shifted(each.start) for part in each.offsets_in(period)] for each in near}
        recorded = [self.home, *(part.within(each.span) for each in near for part in self._own[each.id])]
        # Converting to offsets and back must not move an edge.
        self.span = Span(*(round(edge, 4) for edge in (min(p.start for p in recorded), max(p.end for p in recorded))))

    def best(self, find: Callable[[Span, int], list[Hit]], limit: int) -> list[tuple[Hit, float]]:
        """The first hits that lie in the period on their own clock, each with the time at which it ends there."""
        asked = limit
        while True:
            hits = find(self.span, asked)
            inside = [
                (replace(hit, span=hit.span.within(part)), min(part.end, self.span.end))
                for hit in hits
                for part in self._own.get(hit.recording_id, [self.span])
                if part.start - 1e-4 <= hit.at <= part.end + 1e-4
            ]
            if len(inside) >= limit or len(hits) < asked:
                return inside[:limit]
            asked *= 4


def on_the_timeline(library: Library, moment: datetime, zone: tzinfo, kinds: tuple[str, ...]) -> datetime:
    """A time without a zone is at home, unless only a recording of these kinds from abroad shows it."""
    if moment.tzinfo:
        return moment
    instant = Period.between(moment, moment)
    around = replace(instant, span=instant.span.widened(1))
    showing = [each for each in library.recordings.during(around) if each.kind in kinds]
    clocks = [each.local_time(each.start + part.middle).tzinfo for each in showing for part in each.offsets_in(around)]
    at_home, there = aware(moment, zone), [moment.replace(tzinfo=clock) for clock in clocks]
    return at_home if not there or at_home.timestamp() in [each.timestamp() for each in there] else there[0]
