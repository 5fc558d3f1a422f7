"""The times that cameras, phones and programs write into a file's name."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from dateutil.parser import parserinfo

from egoscout.media.clock_readings import FIRST_PLAUSIBLE_YEAR, Reading, is_in_future

# In the order in which they are tried. Dates with a short year come last, as they are most like other numbers.
_DATES = [
    re.compile(rf"(?<!\d){pattern}")
    for pattern in (
        r"(?P<year>20\d\d)[-_.]?(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>20\d\d)[-_. 年]?(?P<month>\d\d|(?<!\d)\d)[-_. 月](?P<day>\d\d?)(?!\d)",
        r"(?P<year>20\d\d)[-_.](?P<month>\d\d)[-_.](?P<day>\d\d)",
        r"(?P<day>\d\d?)[-_. ]*(?P<month>[A-Za-z]{3,9})[-_., ]*(?P<year>20\d\d)(?!\d)",
        r"(?<![A-Za-z])(?P<month>[A-Za-z]{3,9})[-_. ]+(?P<day>\d\d?)[-_, ]+(?P<year>20\d\d)(?!\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>20\d\d)(?!\d)",
        r"(?P<first>\d\d|\d(?=[-_]))(?P<mark>[-_]?)(?P<second>\d\d|(?<!\d)\d)(?P=mark)(?P<year>20\d\d)(?!\d)",
        r"(?P<first>\d\d)(?P<mark>[-_.]?)(?P<second>\d\d)(?P=mark)(?P<third>\d\d)",
    )
]
_CLOCK = re.compile(
    r"""
    (?P<gap>\D{0,12}?) (?P<half_before>[上下]午|午[前後]|오[전후])?\ ?
    (?!20\d\d[-_.]\d\d[-_.]\d\d(?!\d))  # The second date of a range.
    (?: (?P<hour>\d\d?)[-_.:h\u2236](?P<minute>\d\d) (?:m?[-_.:\u2236]?(?P<second>\d\d)(?:\d{3})?s?)?
      | (?P<packed>\d{4}(?:\d\d(?:\d{3})?)?)(?!x\d{3}) ) (?!\d)
    (?:[-_.,]\d{3,6}(?=Z|[+-]\d\d[-_:]?\d\d))?
    (?:[-_\ ]?(?P<half>[AaPp])\.?\ ?[Mm](?![A-Za-z])\.?)?
    """,
    re.VERBOSE,
)
_AFTERNOON = ("p", "P", "下午", "午後", "오후")
_OFFSET = r"(?P<sign>[+-])(?P<hours>{})(?:[-_:.]?(?P<minutes>00|30|45)){}(?!\d)"
_NAMED_UTC = re.compile(
    rf"[-_ (]*(?:UTC|GMT|utc|gmt|(?<=\d)[Zz])(?:{_OFFSET.format('1[0-4]|0?[0-9]', '?')}|(?![A-Za-z]))"
)
_BARE_OFFSET = re.compile(" ?" + _OFFSET.format("0[0-9]|1[0-4]", ""))
# Hours from UTC. Some letters stand for several zones, of which this gives the commonest.
_ZONE_LETTERS = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5,
    "EDT": -4, "BRT": -3, "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "IST": 5.5,
    "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
_SHARED_ZONE_LETTERS = ("CST", "IST")
# Pixel phones, Zoom's cloud, and OneDrive's uploads from an iPhone.
_IN_UTC = re.compile(r"(?i)PXL_\d{8}|(?<![a-z])(?:GMT|UTC)[-_ ]?20\d\d|\d{8}_\d{9}_iOS")
_FROM_MESSENGER = re.compile(r"(?i)WhatsApp |signal-|[A-Z]{3}-\d{8}-WA\d|(?:photo|video|audio)_(?:\d+@|20\d\d-)")
_EPOCH = re.compile(r"(?<!\d)(?P<seconds>1\d{9})(?P<fraction>\d{3}|\.\d{3,6})?(?!\d)")
# Snapchat and Zoom give files random numbers of the same length.
_RANDOM_NUMBER = re.compile(r"(?i)Snapchat-\d+.*|(?:video|audio\D*)\d{10,11}")
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
# Earlier than this, a short year or a count of seconds is more likely some other number.
_FIRST_LIKELY_YEAR = 2010
_CUT = re.compile(r"-(\d\d)\.([0-5]\d)\.([0-5]\d\.\d{3})-\d\d\.[0-5]\d\.[0-5]\d\.\d{3}")
_CUT_ANYWHERE = re.compile(r"-merged-\d{13}|(?: - |_)Trim(?![a-z])")


@dataclass(frozen=True)
class Cut:
    original: str
    """The name, without a suffix, of the file that it was cut from."""
    offset: float | None
    """The seconds from that file's start, if the name gives them."""


def cut_in(stem: str) -> Cut | None:
    """LosslessCut adds each cut's start and end to the name. Merging, and trimming in Windows, add only a word."""
    if not (marks := [found.start() for pattern in (_CUT, _CUT_ANYWHERE) if (found := pattern.search(stem, 1))]):
        return None
    offset = sum(int(hour) * 3600 + int(minute) * 60 + float(second) for hour, minute, second in _CUT.findall(stem))
    return Cut(stem[: min(marks)], None if _CUT_ANYWHERE.search(stem) else offset)


def times_in_name(stem: str, zone: tzinfo) -> list[Reading]:
    """Each way to read a date with a time of day, the likeliest first."""
    # macOS puts a narrow space before AM and PM.
    name = _UUID.sub("", unicodedata.normalize("NFKC", stem))
    for found in _dates_in(name):
        if readings := _timed(found, zone):
            return [replace(each, may_be_late=bool(_FROM_MESSENGER.match(name))) for each in readings]
    return _counted_from_1970(name, zone)


def day_in_name(stem: str) -> Reading | None:
    """The midnight that begins a date which has its year in full and can be read in only one way."""
    for found in _dates_in(stem):
        if (
            "third" not in found.groupdict()
            and not stem[found.end() :][:1].isdigit()
            and len(days := _days(found)) == 1
        ):
            return Reading(
                datetime.combine(days[0], time()), "date_only", may_be_late=bool(_FROM_MESSENGER.match(stem))
            )
    return None


def clock_in_name(stem: str) -> time | None:
    """A time of day in a name that has no date."""
    name = unicodedata.normalize("NFKC", stem)
    for digits in re.finditer(r"(?<![\dA-Za-z])\d", name):
        if (found := _CLOCK.match(name, digits.start())) and not re.fullmatch(r"00\d+|\d{9}", found["packed"] or ""):
            is_whole_name = found[0] == name and len(found["hour"] or "") == 2
            if _is_plainly_a_clock(found) or is_whole_name:
                return _time_of(found)
    return None


def looks_dated(stem: str) -> bool:
    """Whether it has the shape of a date and a time, even an impossible one."""
    return bool(re.search(r"(?<!\d)(?:19|20|00)\d\d(?:[-_.]?\d\d){2}[-_ T](?:\d\d[-_.:]?){2}\d\d", stem))


def _dates_in(name: str) -> Iterator[re.Match[str]]:
    return (found for pattern in _DATES for at in range(len(name)) if (found := pattern.match(name, at)))


def _days(found: re.Match[str]) -> list[date]:
    """Every date that the digits can stand for."""
    parts = found.groupdict()
    if "third" in parts:
        first, second, third = int(parts["first"]), int(parts["second"]), int(parts["third"])
        orders = [(2000 + first, second, third), (2000 + third, second, first), (2000 + third, first, second)]
    elif "first" in parts:
        year, first, second = int(parts["year"]), int(parts["first"]), int(parts["second"])
        # An iPhone's screen recordings put the month first in every country.
        day_first = [] if found.string.startswith("ScreenRecording_") else [(year, second, first)]
        orders = [*day_first, (year, first, second)]
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else parserinfo().month(parts["month"])
        orders = [(int(parts["year"]), month or 0, int(parts["day"]))]
    days = []
    for order in dict.fromkeys(orders):
        with suppress(ValueError):
            days.append(date(*order))
    return [day for day in days if day.year >= (_FIRST_LIKELY_YEAR if "third" in parts else FIRST_PLAUSIBLE_YEAR)]


def _timed(dated: re.Match[str], zone: tzinfo) -> list[Reading]:
    name, has_short_year = dated.string, "third" in dated.groupdict()
    if not (found := _CLOCK.match(name, dated.end())) or (clock := _time_of(found)) is None:
        return []
    gap, packed = found["gap"], found["packed"] or ""
    adjoins = bool(re.fullmatch(r"(?i)[-_., ]*(?:T|at)?[-_ ]*", gap))
    if packed:
        # Ten digits in a row are a count of seconds, not a short date with hours and minutes.
        is_count = has_short_year and not gap and len(packed) != 6
        # Scanners and voice recorders number the day's files. Axon's body cameras give hours and minutes.
        is_counter = re.fullmatch(r"0[0-4]\d\d" if has_short_year else r"00\d\d", packed) and "Axon" not in name
        fits = adjoins and not is_count and not is_counter
    else:
        fits = _is_plainly_a_clock(found) or (adjoins and len(found["hour"]) == 2)
    if not fits or not (days := _days(dated)):
        return []

    doubt = ""
    if has_short_year:
        past = [day for day in days if not is_in_future(datetime.combine(day, clock), zone)]
        # Cameras put the year first. The other orders matter only if they give a more recent date.
        is_clear = past and max(past).year % 100 == int(dated["first"]) and max(past) == past[0]
        days, doubt = past, "" if is_clear else "the year in its name could be first or last"
    elif len(days) > 1:
        doubt = "the date in its name could have the day or the month first"
    elif re.match(r"20(0[1-9]|1[0-2])\d{8}(?!\d)", name[dated.start() :]):
        doubt = "the year in its name could have two digits or four"
    clocks = [datetime.combine(day, clock) for day in days]
    return [_in_stated_zone(Reading(each, "file_name", doubt), found, zone) for each in clocks]


def _is_plainly_a_clock(found: re.Match[str]) -> bool:
    return bool(found["second"] or found["half"] or found["half_before"] or len(found["packed"] or "") > 4)


def _time_of(found: re.Match[str]) -> time | None:
    parts = re.findall(r"\d\d", found["packed"][:6]) if found["packed"] else found.group("hour", "minute", "second")
    hour, minute, second = (int(part or 0) for part in [*parts, "0"][:3])
    if (half := found["half"] or found["half_before"]) and hour <= 12:
        hour = hour % 12 + (12 if half in _AFTERNOON else 0)
    return time(hour, minute, second) if hour < 24 and minute < 60 and second < 60 else None


def _in_stated_zone(reading: Reading, clock: re.Match[str], home: tzinfo) -> Reading:
    name, after = clock.string, clock.end()
    stated = _NAMED_UTC.match(name, after)
    # 0800-0900 is a stretch of time, and 080000-0000 a counter.
    if (bare := _BARE_OFFSET.match(name, after)) and (
        bare["sign"] == "+" or clock["gap"] == "T" or (_is_plainly_a_clock(clock) and 2 < int(bare["hours"]) < 12)
    ):
        stated = bare
    if stated:
        size = timedelta(hours=int(stated["hours"] or 0), minutes=int(stated["minutes"] or 0))
        return replace(reading, clock=reading.clock.replace(tzinfo=timezone(-size if stated["sign"] == "-" else size)))
    if _IN_UTC.search(name):
        return replace(reading, clock=reading.clock.replace(tzinfo=timezone.utc))
    word = re.match(r"[-_ (]*([A-Za-z]*)", name[after:])
    letters = word[1] if word else ""
    if letters not in _ZONE_LETTERS or letters == reading.clock.replace(tzinfo=home).tzname():
        return reading
    doubt = "the letters of the zone in its name stand for several zones" if letters in _SHARED_ZONE_LETTERS else ""
    zone = timezone(timedelta(hours=_ZONE_LETTERS[letters]))
    return replace(reading, clock=reading.clock.replace(tzinfo=zone), doubt=reading.doubt or doubt)


def _counted_from_1970(name: str, zone: tzinfo) -> list[Reading]:
    if _RANDOM_NUMBER.fullmatch(name) or not (found := _EPOCH.search(name)):
        return []
    moment = datetime.fromtimestamp(int(found["seconds"]), timezone.utc)
    if moment.year < _FIRST_LIKELY_YEAR or is_in_future(moment, zone):
        return []
    doubt = "" if found["fraction"] or found[0] == name else "the number in its name may not be a time"
    return [Reading(moment, "file_name", doubt, may_be_late=True)]
