"""What one source says of a recording's start, whether that can be true, and whether two sources agree."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Literal

from egoscout.time import aware

TimeSource = Literal[
    "user", "tag", "exif", "gps", "file_name", "folder", "broadcast_wav", "sidecar", "creation_time", "timeline",
    "doubtful", "lone_chapter", "day_number", "date_only", "file_time",
]  # fmt: skip

# Cameras whose clock was never set write 1904, 1970 or 2000.
FIRST_PLAUSIBLE_YEAR = 2001
# Clocks drift, and a file is not closed at the instant that its recording ends.
_SLACK_SECONDS = 900
_ZONE_STEP, _ZONE_OFFSETS = 900, range(-12 * 3600, 14 * 3600 + 1)


@dataclass(frozen=True)
class Reading:
    clock: datetime
    """Naive if the source does not say which zone it is in."""
    source: TimeSource
    doubt: str = ""
    """Why it may have been misread, as a clause. Another source that agrees lifts the doubt."""
    may_be_late: bool = False
    """It may tell when the file was sent or saved, so an earlier time does not contradict it."""
    later: float = 0
    """The seconds from `clock` to the start, by its maker's rule."""


def is_in_future(clock: datetime, zone: tzinfo) -> bool:
    return aware(clock, zone) > datetime.now(timezone.utc) + timedelta(seconds=_SLACK_SECONDS)


def looks_reset(clock: datetime) -> bool:
    """A camera that has lost power starts again on 1 January of the year it was made."""
    return (clock.month, clock.day, clock.hour) == (1, 1, 0)


def zone_between(wall_clock: datetime, true_time: datetime, within: float = 45) -> timezone | None:
    """The offset from UTC that explains two readings of one instant, if one does."""
    ahead = (wall_clock.replace(tzinfo=timezone.utc) - true_time).total_seconds()
    offset = round(ahead / _ZONE_STEP) * _ZONE_STEP
    fits = offset in _ZONE_OFFSETS and abs(ahead - offset) <= within
    return timezone(timedelta(seconds=offset)) if fits else None


def zones_between(wall_clock: datetime, true_time: datetime, length: float, within: float = 45) -> set[timezone]:
    """The same, where the true time may be that of the recording's start or of its end."""
    found = (zone_between(wall_clock, true_time - timedelta(seconds=back), within) for back in (0, length))
    return {zone for zone in found if zone is not None}


def seconds_after(first: Reading, second: Reading, zone: tzinfo) -> float:
    return aware(second.clock, zone).timestamp() - aware(first.clock, zone).timestamp()


def agree_at_home(first: Reading, second: Reading, within: float, zone: tzinfo) -> bool:
    """Either may be a local time that is marked as UTC."""

    def faces(clock: datetime) -> list[datetime]:
        return [clock.replace(tzinfo=None), aware(clock, zone).astimezone(zone).replace(tzinfo=None)]

    gaps = [(one - other).total_seconds() for one in faces(first.clock) for other in faces(second.clock)]
    return min(map(abs, [*gaps, seconds_after(first, second, zone)])) <= within


def agree(first: Reading, second: Reading, length: float, zone: tzinfo) -> bool:
    """Whether they can be readings of one start, at home or in any other zone."""
    wall, true = (second.clock, first.clock) if first.clock.tzinfo else (first.clock, second.clock)
    agree_abroad = not wall.tzinfo and bool(true.tzinfo) and bool(zones_between(wall, true, length))
    return agree_abroad or agree_at_home(first, second, length + _SLACK_SECONDS, zone)
