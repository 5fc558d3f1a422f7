"""Time words in a question, read on the wearer's clock."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

from egoscout.time import Span

Hours = tuple[float, float]
"""Hours after midnight. A night runs past 24."""

_PARTS: dict[str, Hours] = {
    "morning": (4, 12),
    "noon": (11, 14),
    "midday": (11, 14),
    "lunchtime": (11, 14.5),
    "afternoon": (12, 18),
    "evening": (17, 24),
    "night": (18, 29),
}
# When a meal may be, and when it is taken to be if the footage does not say.
MEALS: dict[str, tuple[Hours, float]] = {
    "breakfast": ((5, 11), 8),
    "lunch": ((11, 15), 12.5),
    "dinner": ((17, 22), 19),
    "supper": ((17, 22), 19),
}
_COUNTS = {
    word: count
    for count, word in enumerate(
        ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 1
    )
} | {"a": 1, "an": 1, "a couple of": 2, "a few": 3, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40}
_SECONDS = {"second": 1, "minute": 60, "min": 60, "hour": 3600, "hr": 3600, "day": 86400, "week": 604800}
_SECONDS |= {"month": 2_630_000, "year": 31_557_600}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september", "october")
MONTHS += ("november", "december")  # type: ignore[assignment]

_PART = "|".join(_PARTS)
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_COUNT = rf"\d{{1,3}}(?:\.\d)?|{'|'.join(sorted(_COUNTS, key=len, reverse=True))}"
_HALF = r"(?P<half{}> and a half)?"
_AMOUNT = rf"(?P<count>half an?|{_COUNT}){_HALF.format(1)} (?P<unit>{'|'.join(_SECONDS)})s?{_HALF.format(2)}"
_CLOCK = r"(?:\d{1,2}(?:[:.]\d\d)? ?[ap]\.?m\b\.?|\d{1,2}:\d\d|\d{1,2} o'clock|noon)"


@dataclass(frozen=True)
class When:
    """`hours` recur daily: they are set only when the question names no day. `rest` is the text without time words."""

    rest: str
    phrase: str = ""
    span: Span = Span()  # noqa: RUF009
    hours: Hours | None = None
    meal: tuple[str, str] | None = None
    """Such as ("before", "lunch"). The span or hours assume the meal's usual time."""


def midnight(day: date, now: datetime) -> datetime:
    return datetime.combine(day, time(), now.tzinfo)


def on_day(day: date, hours: Hours, now: datetime) -> Span:
    # Adding to an aware datetime moves its wall clock, so a day on which the clocks change comes out right.
    return Span(*((midnight(day, now) + timedelta(hours=hour)).timestamp() for hour in hours))


def read_when(text: str, now: datetime) -> When:
    reader = _Reader(text, now)
    span = reader.elapsed()
    days, hours = (None, None) if span else reader.days()
    meal = reader.take(rf"(before|after) ({'|'.join(MEALS)})\b")
    if meal:
        usual = MEALS[meal[2].lower()][1]
        hours = (0, usual) if meal[1].lower() == "before" else (usual, 24)
    hours = reader.clock(hours) or hours
    if days:
        first, last, edge = days
        span = Span(on_day(first, hours or (0, 24), now).start, on_day(last, hours or (0, 24), now).end)
        span = {"since": Span(span.start), "after": Span(span.end), "before": Span(end=span.start)}.get(edge, span)
    return When(
        " ".join(reader.rest.split()),
        " ".join(phrase for _, phrase in sorted(reader.phrases)),
        span or Span(),
        None if span else hours,
        (meal[1].lower(), meal[2].lower()) if meal else None,
    )


class _Reader:
    """Takes time words out of a text, one kind at a time."""

    def __init__(self, text: str, now: datetime) -> None:
        self.rest, self._now, self._today = " ".join(text.split()), now, now.date()
        self.phrases: list[tuple[int, str]] = []

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.search(rf"\b{pattern}", self.rest, re.IGNORECASE):
            self.phrases.append((found.start(), found[0]))
            self.rest = self.rest[: found.start()] + " " * len(found[0]) + self.rest[found.end() :]
        return found

    def elapsed(self) -> Span | None:
        now = self._now.timestamp()
        if found := self.take(rf"(?:(?:in|over|during|within) )?the (?:last|past) {_AMOUNT}\b"):
            return Span(now - _seconds(found), now)
        if found := self.take(r"(?:in|over|during|within) the (?:last|past) (minute|hour|day|week|month|year)\b"):
            return Span(now - _SECONDS[found[1].lower()], now)
        if found := self.take(rf"(?:about |around )?(?!(?:{_COUNT}) days? ago){_AMOUNT} ago\b"):
            seconds = _seconds(found)
            slack = max(seconds / 4, 60) if found["count"].lower() != "a few" else seconds * 0.7
            return Span(now - seconds, now - seconds).widened(slack)
        return None

    def days(self) -> tuple[tuple[date, date, str] | None, Hours | None]:
        """The first and last day named, with any "since", "before" or "after"; and the part of the day."""
        for pattern, dates in self._day_patterns():
            if found := self.take(rf"(?:(?P<edge>since|before|after) |on |in |earlier )?(?:{pattern})(?:'s)?\b"):
                try:
                    first, last = dates(found)
                except (ValueError, OverflowError):
                    return None, None
                own = found.groupdict().get("part")
                part = own or ((later := self.take(rf"(?:in the |at |around )?({_PART})\b")) and later[1])
                return (first, last, (found["edge"] or "").lower()), _PARTS[part.lower()] if part else None
        bare = self.take(rf"(?:in the|at|around|during the|every|each) ({_PART})s?\b")
        return None, _PARTS[bare[1].lower()] if bare else None

    def _day_patterns(self) -> list[tuple[str, Callable[[re.Match[str]], tuple[date, date]]]]:
        today = self._today

        def ago(days: float) -> tuple[date, date]:
            return (day := today - timedelta(days=int(days))), day

        def weekday(found: re.Match[str]) -> tuple[date, date]:
            back = (today.weekday() - WEEKDAYS.index(found["name"].lower())) % 7
            return ago(back or (7 if found["last"] else 0))

        def dated(found: re.Match[str]) -> tuple[date, date]:
            month = [name[:3] for name in MONTHS].index(found["month"][:3].lower()) + 1
            day = int(found.groupdict().get("day") or 0)
            year = int(found["year"] or today.year - ((month, day) > (today.month, today.day)))
            return date(year, month, day or 1), date(year, month, day or calendar.monthrange(year, month)[1])

        def period(found: re.Match[str]) -> tuple[date, date]:
            back, unit = found["which"].lower() == "last", found["unit"].lower()
            if unit == "weekend":
                saturday = today - timedelta(days=(today.weekday() - 5) % 7 + 7 * (back and today.weekday() >= 5))
                return saturday, saturday + timedelta(days=1)
            opens, length = {
                "week": (today - timedelta(days=today.weekday()), relativedelta(weeks=1)),
                "month": (today.replace(day=1), relativedelta(months=1)),
                "year": (today.replace(month=1, day=1), relativedelta(years=1)),
            }[unit]
            first = opens - length if back else opens
            return first, first + length - timedelta(days=1)

        year, ordinal = r"(?:,? (?P<year>(?:19|20)\d\d))?", r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
        return [
            (rf"(?:the )?(?:day|(?P<part>{_PART})) before (?:yesterday|last)", lambda _: ago(2)),
            (r"last (?P<part>night|evening)", lambda _: ago(1)),
            (r"yesterday", lambda _: ago(1)),
            # Just after midnight, "tonight" is the night that is still going on.
            (r"to(?P<part>night)", lambda _: ago(self._now.hour < 4)),
            (rf"today|this (?P<part>{_PART})", lambda _: ago(0)),
            (rf"(?:about )?(?P<count>{_COUNT}) days? ago", lambda found: ago(_count(found["count"]))),
            (r"(?P<iso>(?:19|20)\d\d-\d\d-\d\d)", lambda found: ((day := date.fromisoformat(found["iso"])), day)),
            (rf"(?:the )?{ordinal} (?:of )?(?P<month>{_MONTH}){year}", dated),
            (rf"(?P<month>{_MONTH})\.? (?:the )?{ordinal}(?!:){year}", dated),
            (rf"(?:(?P<last>last )|this )?(?P<name>{'|'.join(WEEKDAYS)})", weekday),
            (r"(?<!the )(?P<which>last|this|(?:at|over) the(?= weekend)) (?P<unit>weekend|week|month|year)", period),
            (rf"(?:(?<=in )|(?<=since ))(?P<month>{'|'.join(MONTHS)}){year}", dated),
        ]

    def clock(self, part: Hours | None) -> Hours | None:
        if found := self.take(rf"(?:between|from) ({_CLOCK}|\d{{1,2}}) (?:and|to|until) ({_CLOCK})"):
            end = _hour(found[2], part)
            start = _hour(found[1], (end - 12, end))
            return start, end + 24 * (end <= start)
        if found := self.take(rf"(at|around|about|before|after|since) ({_CLOCK})"):
            hour = _hour(found[2], part)
            edges: dict[str, Hours] = {"before": (0, hour), "after": (hour, 24), "since": (hour, 24)}
            return edges.get(found[1].lower(), (hour - 0.5, hour + 0.5))
        return None


def _hour(clock: str, part: Hours | None) -> float:
    """Without am or pm, the hour is the one in that part of the day, and otherwise in waking hours."""
    if not (digits := re.match(r"(\d+)(?:[:.](\d\d))?", clock)):
        return 12
    hour = int(digits[1]) + int(digits[2] or 0) / 60
    if half := re.search(r"([ap])\.?m", clock, re.IGNORECASE):
        return hour % 12 + 12 * (half[1].lower() == "p")
    return hour + 12 * (hour < min(part[0] if part else 6, 12) and not clock.startswith("0"))


def _count(word: str) -> float:
    word = word.lower()
    return 0.5 if word.startswith("half") else _COUNTS.get(word) or float(word)


def _seconds(found: re.Match[str]) -> float:
    return (_count(found["count"]) + 0.5 * bool(found["half1"] or found["half2"])) * _SECONDS[found["unit"].lower()]
