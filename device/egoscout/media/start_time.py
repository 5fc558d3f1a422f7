"""When a recording began, from the most trustworthy source that it has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal

from egoscout.errors import InputError
from egoscout.media.camera import maker
from egoscout.media.gopro import earlier_chapters
from egoscout.time import parse_time

TimeSource = Literal[
    "user", "tag", "exif", "gps", "file_name", "creation_time", "timeline",
    "lone_chapter", "day_number", "date_only", "file_time",
]  # fmt: skip

_DATE = r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
_IN_NAME = re.compile(
    rf"{_DATE}(?:[-_ T]|[ _]at[ _])?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{{3}})?)?(?!\d)(?:\s?([AP]M)\b)?",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile(r"(?i)DAY(\d{1,3})_.*_([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\d\d)")
# EgoLife's names have no calendar date, and count 20 frames to the second.
_DAY_ONE, _DAY_NUMBER_RATE = (2024, 1, 1), 20
# Cameras whose clock was never set write 1904, 1970 or 2000.
_FIRST_PLAUSIBLE_YEAR = 2001
_ZONE_STEP, _ZONE_OFFSETS = 900, range(-12 * 3600, 14 * 3600 + 1)
_CLOCKS_AGREE_SECONDS = 45
# The firmware of a HERO12, the first to write true UTC, is H23.
_GOPRO_WITH_UTC = re.compile(r"H(2[3-9]|[3-9]\d)\.")


@dataclass(frozen=True)
class StartTime:
    moment: datetime
    source: TimeSource


def start_time(
    path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo, gps: datetime | None = None
) -> StartTime:
    """`tags` are the container's, with `exif` for a photo and `avchd` for the time inside the stream."""
    return (
        _tagged(tags, zone)
        or _by_gps(path, tags, gps, zone)
        or _named(path, tags, duration, zone)
        or _created(path, tags, duration, zone)
        or _guessed(path, tags, duration, zone)
    )


def _tag(value: str | None, zone: tzinfo) -> datetime | None:
    try:
        moment = parse_time(value, zone) if value else None
    except InputError:
        return None
    return moment if moment and moment.year >= _FIRST_PLAUSIBLE_YEAR else None


def _tagged(tags: Mapping[str, str], zone: tzinfo) -> StartTime | None:
    for key in ("com.apple.quicktime.creationdate", "avchd", "date"):
        value = tags.get(key, "").strip()
        if (key != "date" or re.search(r":\d\d.*[+-]\d\d:?\d\d$", value)) and (moment := _tag(value, zone)):
            # A Z says when, but not what the wearer's clock showed.
            return StartTime(moment.astimezone(zone) if value.endswith("Z") else moment, "tag")
    return StartTime(moment, "exif") if (moment := _tag(tags.get("exif"), zone)) else None


def _zone_between(wall_clock: datetime, true_time: datetime) -> timezone | None:
    """The offset from UTC that explains two readings of one instant, if one does."""
    ahead = (wall_clock.replace(tzinfo=timezone.utc) - true_time).total_seconds()
    offset = round(ahead / _ZONE_STEP) * _ZONE_STEP
    fits = offset in _ZONE_OFFSETS and abs(ahead - offset) <= _CLOCKS_AGREE_SECONDS
    return timezone(timedelta(seconds=offset)) if fits else None


def _by_gps(path: Path, tags: Mapping[str, str], gps: datetime | None, zone: tzinfo) -> StartTime | None:
    """A camera clock that GPS confirms gives the second, and its difference from GPS the zone."""
    if gps is None:
        return None
    created, earlier = _tag(tags.get("creation_time"), timezone.utc), earlier_chapters(path)
    if created and None not in earlier:
        clock = created + timedelta(seconds=sum(filter(None, earlier)))
        if (offset := _zone_between(clock, gps)) is not None:
            moment = clock.replace(tzinfo=offset)
            return StartTime(moment if moment.utcoffset() else moment.astimezone(zone), "gps")
    return StartTime(gps.astimezone(zone), "gps")


def _stated_zone(tags: Mapping[str, str]) -> tzinfo | None:
    stated = re.fullmatch(r"([+-])([01]\d):?([0-5]\d)", tags.get("com.samsung.android.utc_offset", "").strip())
    return timezone(int(f"{stated[1]}1") * timedelta(hours=int(stated[2]), minutes=int(stated[3]))) if stated else None


def _named(path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo) -> StartTime | None:
    if day := _DAY_NUMBER.fullmatch(path.stem):
        number, hour, minute, second, frame = map(int, day.groups())
        since = timedelta(days=number - 1, hours=hour, minutes=minute, seconds=second + frame / _DAY_NUMBER_RATE)
        return StartTime(datetime(*_DAY_ONE, tzinfo=zone) + since, "day_number")
    if not (found := _IN_NAME.search(path.stem)):
        return None
    year, month, date, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    if found[7]:
        hour = hour % 12 + (12 if found[7].upper() == "PM" else 0)
    family = maker(path, tags)
    if not (clock := _tag(f"{year}-{month:02}-{date:02}T{hour:02}:{minute:02}:{second:02}", timezone.utc)):
        return None
    if family == "Pixel":
        return StartTime(clock.astimezone(zone), "file_name")
    # These two write true UTC beside a local name, which gives away the zone that the camera was in.
    offset, created = _stated_zone(tags), _tag(tags.get("creation_time"), timezone.utc)
    if offset is None and created and family in ("Android", "DJI"):
        offset = _zone_between(clock, created - timedelta(seconds=duration if family == "Android" else 0))
    return StartTime(clock.replace(tzinfo=zone if offset is None else offset), "file_name")


def _created(path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo) -> StartTime | None:
    if not (created := _tag(tags.get("creation_time"), zone)):
        return None
    family, later, earlier = maker(path, tags), 0.0, earlier_chapters(path)
    if family == "GoPro":
        if not _GOPRO_WITH_UTC.match(tags.get("firmware", "")):
            created = created.replace(tzinfo=zone)
        # Every chapter carries the first one's time. One that is missing is taken to be as long as this one.
        later = sum(length or duration for length in earlier)
    elif family in ("Android", "Pixel"):
        later = -int(duration)
    moment = datetime.fromtimestamp(created.timestamp() + later, _stated_zone(tags) or zone)
    return StartTime(moment, "lone_chapter" if None in earlier else "creation_time")


def _guessed(path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo) -> StartTime:
    # A file is last written when its recording ends.
    written = datetime.fromtimestamp(max(path.stat().st_mtime - duration, 0), zone)
    in_name = re.search(rf"{_DATE}(?!\d)", path.stem)
    if day := _tag(tags.get("date"), zone) or _tag("-".join(in_name.groups()) if in_name else None, zone):
        if day.hour or day.minute or day.second:
            return StartTime(day.astimezone(zone), "creation_time")
        return StartTime(written if written.date() == day.date() else day, "date_only")
    return StartTime(written, "file_time")
