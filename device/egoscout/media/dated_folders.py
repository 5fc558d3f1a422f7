"""The times that recorders and people put into the names of a file's folders."""

import re
from dataclasses import replace
from datetime import datetime, time, timezone, tzinfo
from pathlib import Path

from egoscout.media.clock_readings import Reading
from egoscout.media.named_times import clock_in_name, day_in_name, times_in_name

# A dated folder further up is more likely a backup's than the recording's.
_MOST_FOLDERS_BETWEEN = 3
_NESTED_DATE = re.compile(r"(?<![^/])(20\d\d)[-/]?(\d\d)/(\d\d)(?![^/])")
_HOUR_AND_MINUTE = r"(?P<hour>[01]\d|2[0-3])/(?:[^/]+/)?(?P<minute>[0-5]\d)"
_FRIGATE = re.compile(r"/\d{4}-\d\d-\d\d/\d\d/[^/]+/\d\d\.\d\d$")
_ZOOM_FILE = re.compile(r"(?:video|audio)\d+|zoom_0|audio_only")


def times_in_folders(path: Path, zone: tzinfo) -> list[Reading]:
    """A folder's date with the time of day below it, as in 2024-06-04/14-30-00.mp4, or a folder's own time."""
    if dated := _dated_folder(path):
        day, below = dated
        if found := re.fullmatch(rf"{_HOUR_AND_MINUTE}(?:[-_.m](?P<second>[0-5]\d)s?)?", "/".join([*below, path.stem])):
            clock = time(int(found["hour"]), int(found["minute"]), int(found["second"] or 0))
            stated = timezone.utc if _FRIGATE.search(path.absolute().with_suffix("").as_posix()) else None
            doubt = "" if found["second"] else "the numbers in its path may not be a time"
            return [Reading(datetime.combine(day, clock, stated), "folder", doubt)]
        if (named := clock_in_name(path.stem)) is not None:
            return [Reading(datetime.combine(day, named), "folder")]
    # Zoom makes a folder for each recording.
    doubt = "" if _ZOOM_FILE.fullmatch(path.stem) else "only its folder has a time, which may be another file's"
    own = [each for each in times_in_name(path.parent.name, zone) if not each.may_be_late]
    return [replace(each, source="folder", doubt=each.doubt or doubt) for each in own]


def day_of_folder(path: Path) -> datetime | None:
    return dated[0] if (dated := _dated_folder(path)) else None


def _dated_folder(path: Path) -> tuple[datetime, list[str]] | None:
    """The nearest folder's date, and the folders between it and the file. 2024/06/04 counts as one folder."""
    folders = _NESTED_DATE.sub(r"\1-\2-\3", path.absolute().parent.as_posix()).split("/")
    for at in reversed(range(len(folders))[-_MOST_FOLDERS_BETWEEN - 1 :]):
        if day := day_in_name(folders[at]):
            return day.clock, folders[at + 1 :]
    return None
