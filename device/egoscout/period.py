"""A range of time as the owner typed it.

A time without a zone means the clock that a recording shows, which is the wearer's wherever they were. So the same
period is another stretch of the timeline for a recording made abroad.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo

from egoscout.errors import InputError
from egoscout.time import Span, aware, is_bare_clock, read_time

TimeLike = datetime | str

LONGEST_UTC_OFFSET = 86400


@dataclass(frozen=True)
class Period:
    """An edge that is local is held in `span` as if its clock were UTC."""

    span: Span
    start_is_local: bool = False
    end_is_local: bool = False

    @classmethod
    def between(cls, since: datetime | None, before: datetime | None) -> "Period":
        start = Span().start if since is None else aware(since, timezone.utc).timestamp()
        end = Span().end if before is None else aware(before, timezone.utc).timestamp()
        return cls(Span(start, end), bool(since and not since.tzinfo), bool(before and not before.tzinfo))

    @property
    def is_local(self) -> bool:
        return self.start_is_local or self.end_is_local

    @property
    def on_any_clock(self) -> Span:
        return self.span.widened(LONGEST_UTC_OFFSET * self.is_local)

    def on_clock(self, utc_offset: int) -> Span:
        return Span(self.span.start - utc_offset * self.start_is_local, self.span.end - utc_offset * self.end_is_local)

    def in_zone(self, zone: tzinfo) -> Span:
        def instant(edge: float, is_local: bool) -> float:
            return datetime.fromtimestamp(edge, timezone.utc).replace(tzinfo=zone).timestamp() if is_local else edge

        return Span(instant(self.span.start, self.start_is_local), instant(self.span.end, self.end_is_local))


ALWAYS = Period(Span())


def read_edges(
    since: TimeLike | None, before: TimeLike | None, zone: tzinfo
) -> tuple[datetime | None, datetime | None]:
    """An edge without a zone is naive. One that is only a time of day takes its date from the other."""
    start, end = (None if edge is None else read_time(edge, zone) for edge in (since, before))
    if start and end and is_bare_clock(before) and not is_bare_clock(since):
        end = datetime.combine(start.date(), end.time(), start.tzinfo)
        end += timedelta(days=end < start)
    elif start and end and is_bare_clock(since) and not is_bare_clock(before):
        start = datetime.combine(end.date(), start.time(), end.tzinfo)
        # "From 23:00 to now" is a slip at noon, and must not reach back to last night.
        start -= timedelta(days=start > end and not end.tzinfo)
    if start and end and aware(start, zone).timestamp() > aware(end, zone).timestamp():
        raise InputError("'since' is later than 'before'. Swap them, or give each its date.")
    return start, end


def read_period(since: TimeLike | None, before: TimeLike | None, zone: tzinfo) -> Period:
    return Period.between(*read_edges(since, before, zone))
