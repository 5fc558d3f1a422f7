"""One timeline: seconds since the epoch inside, aware datetimes at the edges."""

import re
import warnings
import zoneinfo
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo

from dateutil import parser, tz

from egoscout.errors import InputError

# Dates outside these years are typing mistakes or unset clocks, and overflow zone arithmetic.
YEARS = range(1971, 2200)


@dataclass(frozen=True, order=True)
class Span:
    """A stretch of the timeline, in seconds since the epoch. Either end may be infinite."""

    start: float = float("-inf")
    end: float = float("inf")

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def within(self, bounds: "Span") -> "Span":
        """The part inside `bounds`, which has a negative length where there is none."""
        return Span(max(self.start, bounds.start), min(self.end, bounds.end))

    def widened(self, seconds: float) -> "Span":
        return Span(self.start - seconds, self.end + seconds)

    def shifted(self, seconds: float) -> "Span":
        return Span(self.start + seconds, self.end + seconds)


def find_zone(name: str) -> tzinfo:
    """The named IANA zone in any letter case, or the system's for an empty name."""
    if not name:
        return tz.gettz() or tz.tzlocal()
    wanted = name.lower().replace(" ", "_")
    for known in zoneinfo.available_timezones():
        if known.lower() == wanted:
            return zoneinfo.ZoneInfo(known)
    raise InputError(f"Unknown time zone '{name}'. Use a name such as Europe/Paris.")


def aware(moment: datetime, zone: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def at_offset(seconds: float, utc_offset: int) -> datetime:
    """The time as the wearer's clock showed it, to the millisecond."""
    return datetime.fromtimestamp(round(seconds, 3), timezone(timedelta(seconds=utc_offset)))


def offset_of(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())


def spoken(moment: datetime) -> str:
    return f"{moment:%A} {moment.day} {moment:%B %Y at %H:%M:%S}"


def parse_time(text: str, zone: tzinfo) -> datetime:
    """A date and time in any unambiguous spelling. Without an offset it is in `zone`."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_loosely(text.strip())
    if moment.year not in YEARS:
        raise InputError(f"The year in '{text}' is out of range. Write it like 2024-03-04 18:30.")
    return aware(moment, zone)


def to_time(value: datetime | str, zone: tzinfo) -> datetime:
    return parse_time(value.isoformat(), zone) if isinstance(value, date) else parse_time(value.strip(), zone)


def _parse_loosely(text: str) -> datetime:
    advice = "Write it like 2024-03-04 18:30."
    # EXIF writes colons in the date; dateutil reads "UTC+2" with the POSIX sign, the opposite of what people mean.
    cleaned = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text[:100])
    cleaned = re.sub(r"(?i)\s*(?:UTC|GMT)(?=[+-]\d)", " ", cleaned)
    year_first = bool(re.match(r"\d{4}", cleaned))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", parser.UnknownTimezoneWarning)
            # Two different defaults expose a missing part of the date; two orders expose 03/04/2024.
            readings = [
                parser.parse(cleaned, default=datetime(*default), dayfirst=day_first and not year_first)  # noqa: DTZ001
                for default, day_first in (((2000, 1, 1), False), ((2004, 3, 3), False), ((2000, 1, 1), True))
            ]
    except parser.UnknownTimezoneWarning as error:
        raise InputError(f"The zone in '{text}' is ambiguous. Give an offset, such as +01:00.") from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read '{text[:100]}' as a time. {advice}") from error
    if readings[0] != readings[1]:
        raise InputError(f"'{text}' lacks a full date. {advice}")
    if readings[0] != readings[2]:
        raise InputError(f"'{text}' could have the day or the month first. {advice}")
    return readings[0]
