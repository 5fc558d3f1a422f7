"""The times in a timeline, as programs and people write them."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from functools import cached_property

from egoscout.errors import InputError
from egoscout.time import parse_time

# 1979 to 2191. In no unit does this take in a date without separators, such as 20240304 or 202403041830.
_EPOCH_SECONDS = (3e8, 7e9)
_UNITS_PER_SECOND = (1, 1e3, 1e6, 1e9)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DATE_WITHOUT_SEPARATORS = re.compile(r"(?:19|2[01])\d\d[01]\d[0-3]\d(?:\d{4}|\d{6}(?:\.\d+)?)?")
_YEAR_LAST = re.compile(
    r"(?P<before>[^\d]{0,12}(?:\d\d?:\d\d[\d:.]{0,10}\D{1,8})?)"  # A weekday or a time of day.
    r"(?P<first>\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)(?P<after>\D.*)?"
)
_IN_UTC = re.compile(r"(?i)(?<![a-z])(?:z|utc|gmt)(?![a-z]| ?[+-]\d)")


class TimeReader:
    """`all_times` are those of the whole file. They are read only if some date's order is in doubt."""

    def __init__(self, zone: tzinfo, all_times: Iterable[str]) -> None:
        self._zone, self._all_times = zone, all_times

    def read(self, text: str) -> datetime:
        """Only an explicit offset says where the wearer was. Any other time is shown on the home zone's clock."""
        if _NUMBER.fullmatch(text) and not _DATE_WITHOUT_SEPARATORS.fullmatch(text):
            return datetime.fromtimestamp(_epoch_seconds(text), self._zone)
        # Python 3.10's fast parser does not know Z.
        moment = parse_time(re.sub(r"(?<=\d)[Zz]$", "+00:00", self._with_year_first(text)), self._zone)
        return moment.astimezone(self._zone) if _IN_UTC.search(text) else moment

    def _with_year_first(self, text: str) -> str:
        if not (date := _YEAR_LAST.fullmatch(text)):
            return text
        first, second, year = int(date["first"]), int(date["second"]), int(date["year"])
        is_day_first = first > 12 or (second <= 12 and first != second and self._is_day_first(text))
        day, month = (first, second) if is_day_first else (second, first)
        if year < 100:
            year += 2000 if year < 70 else 1900
        return f"{year}-{month:02}-{day:02}{date['after'] or ''} {date['before']}".strip()

    def _is_day_first(self, text: str) -> bool:
        if len(self._orders) == 1:
            return "day" in self._orders
        cause = "other lines use both orders" if self._orders else "no other line shows which"
        raise InputError(
            f"'{text[:100]}' could have the day or the month first, and {cause}. Write it like 2024-03-04 18:30."
        )

    @cached_property
    def _orders(self) -> set[str]:
        """What comes first in the dates that can be read in only one way."""
        pairs = {
            (int(date["first"]), int(date["second"])) for date in map(_YEAR_LAST.fullmatch, self._all_times) if date
        }
        return {"day" if pair[0] > 12 else "month" for pair in pairs if 1 <= min(pair) <= 12 < max(pair) <= 31}


def _epoch_seconds(text: str) -> float:
    for units in _UNITS_PER_SECOND:
        if _EPOCH_SECONDS[0] <= (seconds := float(text) / units) < _EPOCH_SECONDS[1]:
            return seconds
    raise InputError(
        f"The number {text[:30]} gives no date. Write seconds or milliseconds since 1970, or 2024-03-04 18:30."
    )
