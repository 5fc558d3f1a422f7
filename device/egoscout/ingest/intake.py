"""Deciding which recording a file holds: a new one, a copy, a later version, or one that was forgotten."""

import logging
import math
import os
import stat
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

from egoscout.errors import InputError, LeftOutError, UnreadableFileError
from egoscout.ingest.admission import FORGOTTEN, Owner, admit, replace_earlier
from egoscout.ingest.following import gather_subtitles
from egoscout.ingest.recognition import holder_of, is_forgotten_whole, recognise, recognise_file
from egoscout.ingest.upgrading import read_again
from egoscout.media.identity import body_digest, fingerprint
from egoscout.media.probe import Probe, probe
from egoscout.media.start_time import RETIME_ADVICE
from egoscout.media.subtitles import subtitled_file, subtitles_of
from egoscout.media.takeout import time_in_sidecar
from egoscout.store import erasing
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording, storable
from egoscout.time import is_uncertain

log = logging.getLogger(__name__)


def take_in(path: Path, library: Library, zone: tzinfo, kept_since: float = -math.inf) -> StoredRecording:
    """A new recording that ended before `kept_since` is left out."""
    try:
        return _take_in(path, library, zone, kept_since)
    except OSError as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror}). Check the disk and permissions") from error
    except UnicodeEncodeError as error:
        raise UnreadableFileError("its name is not valid UTF-8. Rename it") from error


def take_in_unindexed(video: Path, library: Library, zone: tzinfo) -> tuple[StoredRecording, list[Path]]:
    """Places a video on the timeline without running any pass, and finds the subtitles beside it."""
    try:
        recording = take_in(video, library, zone)
    except UnreadableFileError as error:
        raise InputError(f"Cannot read {video}: {error}.") from error
    if recording.kind != "video":
        raise InputError(f"{video} is not a video. Index it with 'scout index', then ask without --video.")
    return recording, subtitles_of(video)


def redate_lone_chapters(library: Library, zone: tzinfo, folders: set[Path]) -> None:
    """A chapter that came before the ones that precede it gets its true time once they are there."""
    for recording in library.recordings.dated_by("lone_chapter"):
        if (path := library.recordings.unchanged_path(recording.id)) and path.parent in folders:
            with suppress(UnreadableFileError, OSError):
                facts = probe(path, zone)
                with library.transaction():
                    _redate(library, recording.id, facts)


def _take_in(path: Path, library: Library, zone: tzinfo, kept_since: float) -> StoredRecording:
    recordings, status = library.recordings, path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableFileError("it is a device or pipe. Record it to a file first")
    recording = recordings.last_seen_at(path) if recordings.is_unchanged(path, status) else None
    if not recording:
        identity = fingerprint(path)
        if is_forgotten_whole(library, identity):
            raise LeftOutError(FORGOTTEN)
        recording = holder_of(library, identity) or _take_in_new(library, path, status, identity, zone, kept_since)
        _note_copy(library, recording, path, status, zone)
    elif is_uncertain(recording.time_source) and time_in_sidecar(path):  # Takeout may put it in a later archive.
        facts = probe(path, zone)
        with library.transaction():
            _redate(library, recording.id, facts)
    if not library.versions.current(recording).name:
        _warn(path, read_again(library, recording, path, zone, _owner(library, path, zone)))
    if (home := Path(recording.path)) != path and (not home.exists() or home not in recordings.paths(recording.id)):
        with library.transaction():
            recordings.move(recording.id, path)
    if not (current := recordings.find(recording.id)):
        raise LeftOutError(FORGOTTEN)
    return current


def _take_in_new(
    library: Library, path: Path, status: os.stat_result, identity: str, zone: tzinfo, kept_since: float
) -> StoredRecording:
    facts = probe(path, zone)
    if facts.start + facts.duration < kept_since:
        raise LeftOutError("it is older than index.keep_days allows")
    found, owner = recognise(library, path, identity, facts), _owner(library, path, zone)
    body = body_digest(path, status.st_size) if facts.kind in ("video", "audio") else None
    with library.transaction():
        # Another indexer may have been quicker.
        admitted = library.recordings.with_fingerprint(identity) or admit(library, found, status.st_size, owner)
        if isinstance(admitted, StoredRecording):
            _note_file(library, admitted, path, status)
            if body:
                library.carrying.note_body(admitted.id, body)
            replace_earlier(library, found, admitted)
        else:
            library.recordings.drop_file(storable(path))
    if isinstance(admitted, LeftOutError):
        raise admitted
    _warn(path, facts.remarks)
    return admitted


def _owner(library: Library, path: Path, zone: tzinfo) -> Owner:
    if not (subtitled := subtitled_file(path)):
        return None
    if library.recordings.is_as_noted(subtitled):
        return library.recordings.last_seen_at(subtitled)
    found = recognise_file(library, subtitled, zone)
    return (holder_of(library, found.version.fingerprint) or found) if found else None


def _note_copy(library: Library, known: StoredRecording, path: Path, status: os.stat_result, zone: tzinfo) -> None:
    if library.recordings.is_unchanged(path, status):
        return
    # A file that has been given its proper name may say more about its time than it did.
    facts = probe(path, zone) if is_uncertain(known.time_source) else None
    with library.transaction():
        if facts:
            _redate(library, known.id, facts)
        if recording := library.recordings.find(known.id):
            _note_file(library, recording, path, status)


def _note_file(library: Library, recording: StoredRecording, path: Path, status: os.stat_result) -> None:
    gather_subtitles(library, recording, path)
    library.recordings.note_file(path, status, recording.id)
    library.ranges.drop_skipped(path)


def _redate(library: Library, recording_id: int, facts: Probe) -> None:
    recording = library.recordings.find(recording_id)
    if recording and is_uncertain(recording.time_source) and not is_uncertain(facts.time_source):
        library.versions.link(
            recording.id, [replace(library.versions.current(recording), start=facts.start, is_dated=True)]
        )
        library.recordings.set_clock(recording.id, recording.speed, facts.clock_changes)
        library.recordings.drop_remarks_ending(recording.id, RETIME_ADVICE)
        erasing.place(library, recording, facts.start, facts.utc_offset, facts.time_source, correction=0)


def _warn(path: Path, remarks: tuple[str, ...]) -> None:
    for remark in remarks:
        log.warning("Note on %s: %s.", storable(path), remark)
