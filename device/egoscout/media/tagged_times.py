"""The times in a file's tags, each under its maker's rule."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path

from egoscout.errors import InputError
from egoscout.media.camera import maker
from egoscout.media.clock_readings import FIRST_PLAUSIBLE_YEAR, Reading
from egoscout.media.gopro import earlier_chapters
from egoscout.time import parse_time

# The firmware of a HERO12, the first to write true UTC, is H23.
_GOPRO_WITH_UTC = re.compile(r"H(2[3-9]|[3-9]\d)\.")
_NO_ZONE = timezone(timedelta(), "not stated")


def tag_time(value: str | None) -> datetime | None:
    """Naive if it has no offset. None if it is missing, cannot be read, or is from a clock that was never set."""
    try:
        moment = parse_time(value, _NO_ZONE) if value else None
    except InputError:
        return None
    if not moment or moment.year < FIRST_PLAUSIBLE_YEAR:
        return None
    return moment.replace(tzinfo=None) if moment.tzinfo is _NO_ZONE else moment


def stated_zone(tags: Mapping[str, str]) -> tzinfo | None:
    stated = re.fullmatch(r"([+-])([01]\d):?([0-5]\d)", tags.get("com.samsung.android.utc_offset", "").strip())
    return timezone(int(f"{stated[1]}1") * timedelta(hours=int(stated[2]), minutes=int(stated[3]))) if stated else None


def captured(tags: Mapping[str, str], zone: tzinfo) -> Reading | None:
    """From a tag that tells when the camera ran, and that editors leave alone."""
    for key in ("com.apple.quicktime.creationdate", "avchd", "date"):
        value = tags.get(key, "").strip()
        if (key != "date" or re.search(r":\d\d.*[+-]\d\d:?\d\d$", value)) and (moment := tag_time(value)):
            # A Z says when, but not what the wearer's clock showed.
            return Reading(moment.astimezone(zone) if value.endswith("Z") else moment, "tag")
    return Reading(moment, "exif") if (moment := tag_time(tags.get("exif"))) else None


def originated(tags: Mapping[str, str]) -> Reading | None:
    """FFmpeg gives a Broadcast WAV's origination date and time as two tags. Their separators are the recorder's."""
    day = re.match(r"(\d{4})\D(\d\d)\D(\d\d)", tags.get("date", ""))
    clock = re.fullmatch(r"(\d\d)\D(\d\d)\D(\d\d)", tags.get("creation_time", "").strip())
    if not day or not clock or not any(map(int, clock.groups())):
        return None
    moment = tag_time(f"{'-'.join(day.groups())}T{':'.join(clock.groups())}")
    return Reading(moment, "broadcast_wav") if moment else None


def created(path: Path, tags: Mapping[str, str], length: float) -> Reading | None:
    """From the tag that tells when the container was made, which a program that converts the file may set anew."""
    if not (moment := tag_time(tags.get("creation_time"))):
        dated = tag_time(tags.get("date"))
        return Reading(dated, "creation_time") if dated and (dated.hour or dated.minute or dated.second) else None
    family, later, earlier = maker(path, tags), 0.0, earlier_chapters(path)
    if family == "GoPro":
        if not _GOPRO_WITH_UTC.match(tags.get("firmware", "")):
            moment = moment.replace(tzinfo=None)
        # Every chapter carries the first one's time. One that is missing is taken to be as long as this one.
        later = sum(each or length for each in earlier)
    elif family in ("Android", "Pixel"):
        later = -int(length)
    return Reading(moment, "lone_chapter" if None in earlier else "creation_time", later=later)
