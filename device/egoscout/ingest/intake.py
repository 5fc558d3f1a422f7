"""Deciding which recording a file holds: a new one, a copy, a later version, or one that was forgotten."""

import dataclasses
import math
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path

from egoscout.errors import InputError, LeftOutError, UnreadableFileError
from egoscout.media.probe import Probe, fingerprint, namesakes, probe, subtitled_file
from egoscout.media.suffixes import SUBTITLE_SUFFIXES
from egoscout.store.forgotten import extent
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, is_uncertain

_FORGOTTEN = "it has been forgotten"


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
    return recording, [path for path in namesakes(video) if path.suffix.lower() in SUBTITLE_SUFFIXES]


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
    recording = recording or _admit(path, status, library, zone, kept_since)
    if (home := Path(recording.path)) != path and (not home.exists() or home not in recordings.paths(recording.id)):
        with library.transaction():
            recordings.move(recording.id, path)
    if not (current := recordings.find(recording.id)):
        raise LeftOutError(_FORGOTTEN)
    return current


def _admit(path: Path, status: os.stat_result, library: Library, zone: tzinfo, kept_since: float) -> StoredRecording:
    recordings, identity = library.recordings, fingerprint(path, status.st_size)
    if Span() in library.forgotten.in_content(identity):
        raise LeftOutError(_FORGOTTEN)
    known = recordings.with_fingerprint(identity)
    # A file that has been given its proper name may say more about its time than it did.
    facts = probe(path, zone) if not known or is_uncertain(known.time_source) else None
    if facts and not known and facts.start + facts.duration < kept_since:
        raise LeftOutError("it is older than index.keep_days allows")
    earlier = list(_earlier_versions(path, status.st_size, facts, library)) if facts and not known else []
    subtitled = subtitled_file(path)
    owner_identity = fingerprint(subtitled) if subtitled else None

    with library.transaction():
        if (recording := recordings.with_fingerprint(identity)) and facts:
            _redate(library, recording.id, facts)
        elif facts:
            recording = _add(library, path, identity, status.st_size, facts, earlier, owner_identity)
        if recording := recording and recordings.find(recording.id):
            recordings.note_file(path, status, recording.id)
            _gather_subtitles(library, recording, path)
        for old in earlier if recording else ():
            if not recordings.unchanged_path(old.id):
                recordings.remove(old.id)
    if not recording:
        raise LeftOutError(_FORGOTTEN)
    return recording


def _add(
    library: Library,
    path: Path,
    identity: str,
    size: int,
    facts: Probe,
    earlier: list[StoredRecording],
    owner_identity: str | None,
) -> StoredRecording | None:
    """Gives the new recording the corrections and forgotten parts that are due to it. None if nothing would be left."""
    forgotten, fields = library.forgotten, dataclasses.asdict(facts)
    if owner := library.recordings.with_fingerprint(owner_identity or ""):
        fields |= {"follows": owner.id, "start": owner.start, "correction": owner.correction}
        fields |= {"utc_offset": owner.utc_offset, "time_source": owner.time_source}
    elif old := next((each for each in earlier if each.time_source == "user"), None):
        fields |= {"start": facts.start + old.correction, "correction": old.correction}
        fields |= {"utc_offset": old.utc_offset, "time_source": "user"}
    hidden = [span.shifted(-fields["start"]) for span in forgotten.ranges()]
    hidden += [span.shifted(-facts.start) for span in forgotten.at_path(path)]
    same_offsets = [identity, owner_identity, *(old.fingerprint for old in earlier if old.kind != "timeline")]
    hidden += [span for subject in same_offsets if subject for span in forgotten.in_content(subject)]
    whole = extent(facts.kind, facts.duration)
    if not whole.without(hidden):
        forgotten.pin_whole(identity)
        return None
    recording = library.recordings.add(fingerprint=identity, path=str(path), size=size, **fields)
    for span in filter(whole.overlaps, hidden):
        forgotten.pin(recording, [path], span)
    return recording


def _redate(library: Library, recording_id: int, facts: Probe) -> None:
    recording = library.recordings.find(recording_id)
    if recording and is_uncertain(recording.time_source) and not is_uncertain(facts.time_source):
        library.place(recording, facts.start, facts.utc_offset, facts.time_source)


def _gather_subtitles(library: Library, recording: StoredRecording, path: Path) -> None:
    """Subtitles that came before their video, or belong to an earlier version of it, take its time."""
    for other in library.recordings.named_like(path) if recording.kind in ("video", "audio") else ():
        is_free = other.follows is None or not library.recordings.unchanged_path(other.follows)
        if other.kind == "subtitles" and is_free and library.recordings.unchanged_path(other.id):
            library.recordings.follow(other.id, recording.id)
            for span in library.forgotten.offsets(recording.id):
                library.erase(other, span)
            library.place(other, recording.start, recording.utc_offset, recording.time_source, recording.correction)


def _earlier_versions(path: Path, size: int, new: Probe, library: Library) -> Iterator[StoredRecording]:
    """The recordings that this file grew from or corrects.

    Cameras reuse names once a card is wiped, and logs are rotated, so in any doubt both stay in the library.
    """
    previous, span = library.recordings.last_seen_at(path), Span(new.start, new.start + new.duration)
    for old in dict.fromkeys(filter(None, [previous, *library.recordings.within(Span(new.start, new.start))])):
        if old.kind != new.kind:
            continue
        has_grown = 0 < old.size < size and fingerprint(path, old.size) == old.fingerprint
        if has_grown or (old == previous and _corrects(span, old)):
            yield old


def _corrects(new: Span, old: StoredRecording) -> bool:
    before = old.span.shifted(-old.correction)
    starts_alike = abs(new.start - before.start) < 1e-3
    if old.kind == "subtitles":
        return starts_alike or new.overlaps(before)
    if old.kind == "timeline":
        return new.widened(60).contains(before)
    return starts_alike and new.length >= before.length - 1e-3 and not is_uncertain(old.time_source)
