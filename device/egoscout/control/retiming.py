"""Correcting a camera's clock. Rows hang on their recording by offset, so nothing is indexed again.

Call these in the transaction that chose the recordings, so that a request that comes twice cannot shift them twice.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path

from egoscout.errors import InputError
from egoscout.media.start_time import RETIME_ADVICE
from egoscout.period import TimeLike
from egoscout.store import erasing
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import YEARS, Span, aware, clock_changes, is_bare_clock, offset_of, read_time

_YEAR_SECONDS = 365.25 * 86400


def shift_to(first: StoredRecording, to: TimeLike, zone: tzinfo) -> tuple[float, int | None]:
    """The seconds that move a recording to a true start, and that start's offset from UTC if it names a foreign one.

    A time without a zone is on the recording's own clock, and one without a date on its own day.
    """
    start = read_time(to, zone)
    if is_bare_clock(to):
        start = datetime.combine(first.local_time(first.start).date(), start.time())
    if start.tzinfo:
        is_abroad = start.utcoffset() != start.astimezone(zone).utcoffset()
        return start.timestamp() - first.start, offset_of(start) if is_abroad else None
    clock = zone if _was_at_home(first, zone) else timezone(timedelta(seconds=first.utc_offset))
    return aware(start, clock).timestamp() - first.start, None


def with_the_rest_of_its_camera(library: Library, chosen: Sequence[StoredRecording]) -> list[StoredRecording]:
    """Those chosen, then every other recording from the camera of the first."""
    first, ids = chosen[0], {each.id for each in chosen}
    if not first.camera:
        raise InputError(f"{Path(first.path).name} names no camera. Correct it alone, or 'scout retime' its folder.")
    everything = library.recordings.within(Span())
    return [*chosen, *(each for each in everything if each.camera == first.camera and each.id not in ids)]


def retime(
    library: Library,
    chosen: Sequence[StoredRecording],
    seconds: float,
    zone: tzinfo,
    utc_offset: int | None,
    *,
    erase_overlap: bool,
) -> None:
    """Shifts all of the recordings or none. Subtitles move with their video. Answers that state the old times go."""
    recordings, ids = library.recordings, {each.id for each in chosen}
    with library.transaction():
        for stale in (each for each in chosen if each.follows not in ids):
            if not (each := recordings.find(stale.id)):
                continue
            moved = _moved(each, seconds, zone, utc_offset)
            together = [
                replace(one, start=moved.start, utc_offset=moved.utc_offset, clock_changes=moved.clock_changes)
                for one in (each, *recordings.followers(each.id))
            ]
            if not erase_overlap and any(erasing.newly_in_ranges(library, one) for one in together):
                raise InputError(
                    f"That moves part of {Path(each.path).name} into a forgotten time, which would erase it. "
                    "If you mean that, add --erase-overlap to 'scout retime'."
                )
            for one in together:
                recordings.set_clock(one.id, one.speed, one.clock_changes)
                recordings.drop_remarks_ending(one.id, RETIME_ADVICE)
            erasing.place(library, each, moved.start, moved.utc_offset, "user", each.correction + seconds)
        library.note_change()


def _was_at_home(recording: StoredRecording, zone: tzinfo) -> bool:
    return recording.utc_offset == offset_of(datetime.fromtimestamp(recording.start, zone))


def _moved(recording: StoredRecording, seconds: float, zone: tzinfo, utc_offset: int | None) -> StoredRecording:
    """A recording made at home follows the home zone into summer time. One made abroad keeps its offset."""
    start = recording.start + seconds
    if not YEARS.start <= 1970 + start / _YEAR_SECONDS < YEARS.stop:
        raise InputError(f"That moves {recording.path} outside the years {YEARS[0]} to {YEARS[-1]}. Check the shift.")
    if utc_offset is None:
        at_home = offset_of(datetime.fromtimestamp(start, zone))
        utc_offset = at_home if _was_at_home(recording, zone) else recording.utc_offset
    changes = recording.clock_changes
    # A timeline that travels has changes of its own.
    if [new for _, new in changes] == [new for _, new in clock_changes(recording.span, recording.utc_offset, zone)]:
        changes = clock_changes(recording.span.shifted(seconds), utc_offset, zone)
    return replace(recording, start=start, utc_offset=utc_offset, clock_changes=changes)
