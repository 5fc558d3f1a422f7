"""The state of a library, counted from its rows."""

import glob
import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from egoscout.config import Settings
from egoscout.control.retention import expiring
from egoscout.search.coverage import parts_by_day, recorded_seconds
from egoscout.search.originals import is_offline
from egoscout.store.library import WATCHER_NOTE, Library
from egoscout.time import Span, is_uncertain
from egoscout.viewing.skipped import forgotten_ahead, skipped_files

RETENTION_NOTICE_DAYS = 7


@dataclass(frozen=True)
class Waiting:
    """One pass's backlog. `work_seconds` is None until this library has timed the pass."""

    name: str
    recordings: int
    footage_seconds: float
    work_seconds: float | None


@dataclass(frozen=True)
class Status:
    """`recordings` counts them by state. `expiring` counts those that retention erases within a week."""

    library: str
    bytes: int
    free_bytes: int
    recordings: dict[str, int]
    hours_by_day: dict[str, float]
    backlog: list[Waiting]
    set_aside: dict[str, str]
    offline: int
    uncertain: int
    expiring: int
    needs_scrubbing: bool
    watcher: str | None
    footage_seconds: float = 0.0
    keep_days: float = 0
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """For each recording concerned, what of it cannot be read or trusted."""
    skipped: dict[str, str] = field(default_factory=dict)
    """For each file that arrived in a forgotten range, how much of it is left out."""
    forgotten_ahead: list[tuple[datetime, datetime]] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    """What every view needs to know, cheaply. `revision` changes whenever something is erased or moved."""

    is_empty: bool
    is_watched: bool
    unprepared: list[str]
    revision: str
    is_read_only: bool
    recordings: int
    pending: int
    """The recordings that cannot be searched yet."""
    watched_folders: dict[str, bool]
    """Each configured one, and whether it is there."""


def read_status(library: Library, settings: Settings, image_model: str) -> Status:
    recordings, note = library.recordings, library.folder / WATCHER_NOTE
    everything, states = recordings.within(Span()), recordings.states(image_model)
    days = parts_by_day(library, (each for each in everything if each.kind != "subtitles"))
    remarks: dict[str, list[str]] = {}
    for path, remark in recordings.remarks():
        remarks.setdefault(path, []).append(remark)
    return Status(
        library=str(library.folder),
        bytes=library.size(),
        free_bytes=shutil.disk_usage(library.folder).free,
        recordings=dict(Counter(states.values())),
        hours_by_day={day.isoformat(): recorded_seconds(parts) / 3600 for day, parts in days.items()},
        backlog=[Waiting(*row) for row in library.backlog.by_pass()],
        set_aside={path: problem for path, problem in recordings.problems() if not _was_deleted(Path(path))},
        offline=sum(is_offline(library, each) for each in everything),
        uncertain=sum(is_uncertain(each.time_source) for each in everything),
        expiring=len(expiring(library, settings.index.kept_since + RETENTION_NOTICE_DAYS * 86400)),
        needs_scrubbing=library.forgotten.needs_scrubbing(),
        watcher=note.read_text(encoding="utf-8") if library.locks.is_announced("watching") else None,
        footage_seconds=sum(each.duration for each in everything if each.kind in ("video", "audio")),
        keep_days=settings.index.keep_days,
        remarks=remarks,
        skipped=skipped_files(library),
        forgotten_ahead=forgotten_ahead(library, settings.zone),
    )


def read_outline(library: Library, settings: Settings, unprepared: list[str]) -> Outline:
    count = len(library.recordings.ids())
    return Outline(
        is_empty=not count,
        is_watched=library.locks.is_announced("watching"),
        unprepared=unprepared,
        revision=library.facts["revision"],
        is_read_only=library.is_read_only,
        recordings=count,
        pending=library.backlog.unsearchable(),
        watched_folders={folder: _is_there(folder) for folder in settings.watch.folders},
    )


def _is_there(folder: str) -> bool:
    """A pattern waits for cards, so it is no fault if nothing matches."""
    return glob.escape(folder) != folder or os.path.isdir(Path(folder).expanduser())  # noqa: PTH112 (never raises)


def _was_deleted(path: Path) -> bool:
    """A name that is not valid UTF-8 is stored escaped, and so cannot be looked for."""
    try:
        return "\\udc" not in str(path) and not path.exists()
    except OSError:
        return False
