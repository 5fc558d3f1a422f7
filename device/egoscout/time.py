"""One timeline: seconds since the epoch inside, aware datetimes at the edges."""

import re
import warnings
import zoneinfo
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache

from dateutil import parser, tz

from egoscout.errors import InputError

# Dates outside these years are typing mistakes or unset clocks, and overflow zone arithmetic.
YEARS = range(1971, 2200)

_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400, "w|weeks?": 604800}
_CLOCK = r"\d{1,2}(?::\d\d){1,2}(?: ?[ap]m)?|\d{1,2} ?[ap]m"
_LONGEST_SECONDS = 200 * 365 * 86400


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

    def hides(self, start: float, end: float) -> bool:
        """Whether any of something lies in the span. An instant at its start does, and one at its end does not."""
        return start < self.end and (end > self.start or start >= self.start)

    def without(self, others: Iterable["Span"]) -> list["Span"]:
        """What is left once the others are cut out, in order."""
        parts = [self] if self.length >= 0 else []
        for other in others:
            cut = [part for part in parts if other.hides(part.start, part.end)]
            sides = (side for part in cut for side in (Span(part.start, other.start), Span(other.end, part.end)))
            parts = [part for part in parts if part not in cut] + [side for side in sides if side.start < side.end]
        return sorted(parts)


def merged(spans: Iterable[Span], gap: float = 0) -> list[Span]:
    """The same time with overlaps counted once, in order. Spans up to `gap` seconds apart are joined."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end + gap:
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


ClockChanges = tuple[tuple[float, int], ...]
"""For each time that a recording's clock was put forward or back: the offset in it, and the new offset from UTC."""


def clock_changes(span: Span, utc_offset: int, zone: tzinfo) -> ClockChanges:
    """Those of the home zone during a recording. One that was made abroad has none that are known."""

    def at_home(seconds: float) -> int:
        return offset_of(datetime.fromtimestamp(seconds, zone))

    changes: list[tuple[float, int]] = []
    days = range(int(span.start), int(span.end), 86400) if at_home(span.start) == utc_offset else ()
    for first in days:
        seconds, before = range(first, min(first + 86400, int(span.end)) + 1), at_home(first)
        if at_home(seconds[-1]) != before:
            change = seconds[bisect_left(seconds, True, key=lambda second: at_home(second) != before)]
            changes.append((change - span.start, at_home(change)))
    return tuple(changes)


def is_uncertain(time_source: str) -> bool:
    return time_source in ("doubtful", "lone_chapter", "day_number", "date_only", "file_time")


def find_zone(name: str) -> tzinfo:
    """The named IANA zone in any letter case, or the system's for an empty name."""
    if not name:
        return tz.gettz() or tz.tzlocal()
    if known := _zone_names().get(name.lower().replace(" ", "_")):
        return zoneinfo.ZoneInfo(known)
    raise InputError(f"Unknown time zone '{name}'. Use a name such as Europe/Paris.")


@cache
def _zone_names() -> dict[str, str]:
    """Listing them opens hundreds of files."""
    return {known.lower(): known for known in zoneinfo.available_timezones()}


def aware(moment: datetime, zone: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def at_offset(seconds: float, utc_offset: int) -> datetime:
    """The time as the wearer's clock showed it, to the millisecond."""
    return datetime.fromtimestamp(round(seconds, 3), timezone(timedelta(seconds=utc_offset)))


def offset_of(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())


def spoken(moment: datetime) -> str:
    return f"{moment:%A} {moment.day} {moment:%B %Y at %H:%M:%S}"


def zone_name(utc_offset: int) -> str:
    """Such as UTC+03:00."""
    return str(timezone(timedelta(seconds=utc_offset)))


def parse_time(text: str, zone: tzinfo) -> datetime:
    """A date and time in any unambiguous spelling. Without an offset it is in `zone`."""
    return aware(_parse(text), zone)


def _parse(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_loosely(text.strip())
    if moment.year not in YEARS:
        raise InputError(f"The year in '{text}' is out of range. Write it like 2024-03-04 18:30.")
    return moment


def read_time(value: datetime | str, zone: tzinfo) -> datetime:
    """A time that a user gave: what `parse_time` takes, or one that counts from now, such as "yesterday 18:30".

    It is naive if it is the reading of a clock whose zone is not named.
    """
    if isinstance(value, date):
        return _parse(value.isoformat())
    return _from_now(_tidied(value), datetime.now(zone)) or _parse(value.strip())


def to_time(value: datetime | str, zone: tzinfo) -> datetime:
    return aware(read_time(value, zone), zone)


def is_bare_clock(value: object) -> bool:
    """Whether it is a time of day with no date, such as "18:30"."""
    return isinstance(value, str) and bool(re.fullmatch(rf"(?:at )?(?:{_CLOCK})", _tidied(value)))


def _tidied(text: str) -> str:
    return " ".join(text[:100].lower().split())


def parse_duration(text: str) -> timedelta:
    """A length of time with an optional sign: "+1h30m", "-90 seconds", "2 days" or "1:30:00"."""
    typed = text.strip().lower().replace("\u2212", "-")
    sign, rest = -1 if typed.startswith("-") else 1, re.sub(r"^[+-]\s*", "", typed)
    amount = r"(\d{1,9}(?:[.,]\d{1,2}|\.\d{3})?) ?([a-z]+)(?:,? ?(?:and )?)"
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d):([0-5]\d(?:\.\d+)?)", rest):
        parts = list(zip(clock.groups(), "hms", strict=True))
    elif re.fullmatch(r"\d+(:\d\d)?", rest):
        raise InputError(f"'{text}' has no unit. Write it like 90s, 30m or 1h30m.")
    else:
        parts = re.findall(amount, rest) if len(rest) < 100 and re.fullmatch(f"(?:{amount})+", rest) else []
    units = [next((s for pattern, s in _UNITS.items() if re.fullmatch(pattern, unit)), 0) for _, unit in parts]
    seconds = sum(float(count.replace(",", ".")) * unit for (count, _), unit in zip(parts, units, strict=True))
    if not parts or not all(units) or seconds > _LONGEST_SECONDS:
        raise InputError(f"Cannot read '{text[:100]}' as a length of time. Write it like 90s, -30m, 1h30m or 2d.")
    return timedelta(seconds=sign * seconds)


def _from_now(text: str, now: datetime) -> datetime | None:
    if text == "now":
        return now
    if text.endswith(" ago"):
        elapsed = parse_duration(re.sub(r"^an? ", "1 ", text.removesuffix(" ago")))
        return datetime.fromtimestamp(max(now.timestamp() - abs(elapsed.total_seconds()), 0), now.tzinfo)
    if not text or not (found := re.fullmatch(rf"(today|yesterday)?,? ?(?:at )?({_CLOCK})?", text)):
        return None
    day = now.date() - timedelta(days=found[1] == "yesterday")
    return _parse(f"{day} {found[2] or '00:00'}")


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
