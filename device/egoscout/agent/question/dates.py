"""Times that a line names. "Yesterday" in a line counts from that line, and not from the question."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

from egoscout.search.when import read_when
from egoscout.time import Span

_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|fri|tues|thurs"
_AMOUNT = r"\d{1,2}|an?|one|two|three|four|five|six|seven|eight|nine|ten|(?:a )?few|(?:a )?couple(?: of)?"


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def told_span(text: str, said: datetime) -> Span | None:
    """The past time that a text names, if any."""
    span = read_when(text, said).span
    return None if span == Span() else span


def told_date(text: str, said: datetime) -> str | None:
    """The first time that a text names relative to when it was said, in words that stand alone."""
    found = [
        (match, wording) for pattern, wording in _wordings(said) if (match := re.search(rf"(?i)\b{pattern}\b", text))
    ]
    if not found:
        return None
    match, wording = min(found, key=lambda each: each[0].start())
    return wording(match)


def anchored(reply: str, said: datetime) -> str:
    """A reply with its "tomorrow" or "next week" replaced by what that meant when it was said."""

    def day(days: int) -> str:
        return f"{(then := said + timedelta(days=days)):%A} {then.day} {then:%B}"

    def replacement(found: re.Match[str]) -> str:
        phrase = found[0].lower()
        days = {"the day after tomorrow": 2, "tomorrow": 1, "today": 0, "yesterday": -1}
        if phrase in days:
            return day(days[phrase])
        return f"{day(0)}, in the evening" if phrase == "tonight" else told_date(phrase, said) or found[0]

    relative = r"\b(?:(?:the day after )?tomorrow|today|tonight|yesterday|(?:next|last) (?:week|month|year))\b"
    return re.sub(relative, replacement, reply, flags=re.IGNORECASE)


def _wordings(said: datetime) -> list[tuple[str, Callable[[re.Match[str]], str]]]:
    today = long_date(said)

    def days_on(days: int) -> Callable[[re.Match[str]], str]:
        return lambda _: long_date(said + timedelta(days=days))

    def neighbour(found: re.Match[str]) -> str:
        step, unit = {"last": -1, "past": -1, "next": 1}.get(found[1].lower(), 0), found[2].lower()
        if unit == "month":
            return f"{said + relativedelta(months=step):%B %Y}"
        if unit == "year":
            return str(said.year + step)
        unit = unit if unit.startswith("week") else unit.capitalize()
        return f"the {unit} {'before' if step < 0 else 'after' if step else 'of'} {today}"

    def ago(found: re.Match[str]) -> str:
        span, unit = told_span(found[0], said), found[2].lower()
        if span is None or unit == "week" or re.search("(?i)few|couple", found[1]):
            return f"{found[0].rpartition(' ')[0]} before {today}"
        then = datetime.fromtimestamp(span.middle, said.tzinfo)
        return {"day": long_date(then), "month": f"{then:%B %Y}", "year": str(then.year)}[unit]

    return [
        (r"the day before yesterday", days_on(-2)),
        (r"(?:yesterday|last night)", days_on(-1)),
        (r"the day after tomorrow", days_on(2)),
        (r"tomorrow", days_on(1)),
        (r"(?:today|tonight|this (?:morning|afternoon|evening))", days_on(0)),
        (rf"(last|past|next|this(?! past)) (weekend|week|month|year|{_WEEKDAY})", neighbour),
        (rf"({_AMOUNT}) (day|week|month|year)s? (?:ago|back)", ago),
        (r"the other day", lambda _: f"a few days before {today}"),
        (r"in ((?:19|20)\d\d)", lambda found: found[1]),
    ]
