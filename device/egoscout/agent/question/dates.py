"""Times that a line names. "Yesterday" in a line counts from that line, and not from the question."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from itertools import islice

from dateutil.relativedelta import relativedelta

from egoscout.agent.question.values import DAY
from egoscout.search.when import MONTHS, WEEKDAYS, read_when
from egoscout.time import Span

DAYS_AHEAD = 180
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()  # noqa: SIM905
_ORDINALS += [*(f"twenty-{unit}" for unit in _ORDINALS[:9]), "thirtieth", "thirty-first"]
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|fri|tues|thurs"
_ANY_DAY = re.compile(rf"{DAY}|this (?:morning|afternoon|evening)", re.IGNORECASE)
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


def days_named(text: str, said: datetime) -> set[date]:
    """The coming days that a text names. A weekday is the next such day, and a bare "the 14th" the next 14th."""
    if not _ANY_DAY.search(text):  # As in nearly every line of a long library.
        return set()
    today, lowered = said.date(), text.lower()
    coming = [today + timedelta(days=ahead) for ahead in range(DAYS_AHEAD)]
    days = {coming[2 if found[1] else 1] for found in re.finditer(r"\b(day after )?tomorrow\b", lowered)}
    days |= {today} if re.search(r"\b(?:today|tonight|this (?:morning|afternoon|evening))\b", lowered) else set()
    for day in coming[1:8]:
        name = WEEKDAYS[day.weekday()]
        if re.search(rf"(?<!last )\b{name}\b", lowered):
            is_next_weeks = "next week" in lowered and day.isocalendar().week == today.isocalendar().week
            days.add(day + timedelta(weeks=is_next_weeks))
    for phrase in re.findall(DAY, text, re.IGNORECASE):
        words = re.findall(r"[\w-]+", re.sub(r"(?<=ty) (?=\w)", "-", phrase.lower()))
        months = {number for number, name in enumerate(MONTHS, 1) if name in words}
        fits = (day for day in coming if day.month in (months or {day.month}) and set(_numerals(day)) & set(words))
        days |= set(islice(fits, 1))
    if re.search(r"\b(?:this|the) weekend\b", lowered):
        days |= {day for day in coming[:7] if day.weekday() >= 5}
    return days


def words_for(day: date) -> list[str]:
    """Each word by which a line may name it."""
    return [WEEKDAYS[day.weekday()], *_numerals(day), *(["weekend"] if day.weekday() >= 5 else [])]


def words_with_reach(days: set[date]) -> dict[str, timedelta]:
    """Each word by which a line may name one of these days, and how long before that day it can have been said."""
    reaches = dict.fromkeys(("tomorrow", "today", "tonight"), timedelta(days=3))
    for day in days:
        reaches |= dict.fromkeys(words_for(day), timedelta(days=15))
        reaches |= dict.fromkeys(_numerals(day), timedelta(days=DAYS_AHEAD))
    return reaches


def _numerals(day: date) -> list[str]:
    suffix = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    return [str(day.day), f"{day.day}{suffix}", _ORDINALS[day.day - 1]]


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
