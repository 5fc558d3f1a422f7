"""When a recording began, from its tags or its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal

from egoscout.errors import InputError
from egoscout.time import parse_time

TimeSource = Literal["tag", "file_name", "creation_time", "exif", "timeline", "file_time"]

_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_ T]|[ _]at[ _])?"
    r"(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{3})?)?(?!\d)"
    r"(?:\s?([AP]M)\b)?",
    re.IGNORECASE,
)
# Cameras whose clock was never set write 1904, 1970 or 2000.
_FIRST_PLAUSIBLE_YEAR = 2001


@dataclass(frozen=True)
class StartTime:
    moment: datetime
    source: TimeSource


def start_time(path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo) -> StartTime:
    """Takes the most trustworthy source present. `tags` are the container's, or `exif` for a photo."""
    if moment := _tag(tags.get("com.apple.quicktime.creationdate"), zone):
        return StartTime(moment, "tag")
    if moment := _tag(tags.get("exif"), zone):
        return StartTime(moment, "exif")
    if moment := _in_name(path.stem, zone):
        return StartTime(moment, "file_name")
    if moment := _tag(tags.get("creation_time"), zone):
        return StartTime(moment.astimezone(zone), "creation_time")
    # A file is last written when its recording ends.
    return StartTime(datetime.fromtimestamp(path.stat().st_mtime - duration, zone), "file_time")


def _tag(value: str | None, zone: tzinfo) -> datetime | None:
    try:
        moment = parse_time(value, zone) if value else None
    except InputError:
        return None
    return moment if moment and moment.year >= _FIRST_PLAUSIBLE_YEAR else None


def _in_name(name: str, zone: tzinfo) -> datetime | None:
    if not (found := _IN_NAME.search(name)):
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    if found[7]:
        hour = hour % 12 + (12 if found[7].upper() == "PM" else 0)
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None
    if name.upper().startswith("PXL_"):  # Pixel phones name files in UTC.
        return moment.replace(tzinfo=timezone(timedelta())).astimezone(zone)
    return moment
