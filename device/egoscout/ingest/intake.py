"""Deciding which recording a file holds: a new one, a copy, or a later version."""

import dataclasses
import stat
from datetime import tzinfo
from pathlib import Path

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.probe import SUBTITLE_SUFFIXES, fingerprint, namesakes, probe
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording


def take_in(path: Path, library: Library, zone: tzinfo) -> StoredRecording:
    try:
        return _take_in(path, library, zone)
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
    return recording, [path for path in namesakes(video) if path.suffix.lower() in SUBTITLE_SUFFIXES]


def _take_in(path: Path, library: Library, zone: tzinfo) -> StoredRecording:
    recordings, status = library.recordings, path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableFileError("it is a device or pipe. Record it to a file first")
    previous = recordings.last_seen_at(path)
    if previous and recordings.is_unchanged(path, status):
        recording = previous
    else:
        identity = fingerprint(path)
        known = recordings.with_fingerprint(identity)
        facts = {} if known else dataclasses.asdict(probe(path, zone))
        with library.transaction():
            recording = known or recordings.add(fingerprint=identity, path=str(path), **facts)
            recordings.note_file(path, status, recording.id)
            if previous and not recordings.paths(previous.id) and _supersedes(recording, previous):
                recordings.remove(previous.id)
    if (home := Path(recording.path)) != path and (not home.exists() or home not in recordings.paths(recording.id)):
        recordings.move(recording.id, path)
    return recordings.get(recording.id)


def _supersedes(new: StoredRecording, old: StoredRecording) -> bool:
    """Whether a changed file is the same recording, grown or corrected.

    Cameras reuse names once a card is wiped, and logs are rotated, so in any doubt both stay in the library.
    """
    if new.kind == old.kind == "subtitles":
        return new.start == old.start or new.span.overlaps(old.span)
    if new.kind == old.kind == "timeline":
        return new.span.widened(60).contains(old.span)
    return new.kind == old.kind == "video" and new.start == old.start and new.duration > old.duration
