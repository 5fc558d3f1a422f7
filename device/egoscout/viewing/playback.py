"""Pictures and playback of a recording, named by its id. Nothing forgotten is ever shown."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.clip import Piece, preview_clip
from egoscout.media.pictures import THUMBNAIL_SIDE, jpeg
from egoscout.search.footage import THUMBNAIL_REACH_SECONDS, Footage
from egoscout.search.originals import is_offline, original
from egoscout.search.searcher import Searcher
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, is_uncertain

LONGEST_PREVIEW_SECONDS = 30
_NO_PICTURE = "No picture is kept from that time. Choose a moment from a search."


class NothingToShowError(InputError):
    """The recording, or that part of it, is not in the library or not within reach."""


@dataclass(frozen=True)
class Still:
    content: bytes
    media_type: str


@dataclass(frozen=True)
class Playback:
    """`duration` and `kept`, which are the parts that are not forgotten, are in the file's own seconds.

    In a time-lapse, each of those covers `speed` real ones.
    """

    id: int
    path: str
    kind: str
    start: datetime
    duration: float
    speed: float
    uncertain: bool
    offline: bool
    is_whole: bool
    kept: list[Span]


def describe(library: Library, recording: StoredRecording) -> Playback:
    return Playback(
        id=recording.id,
        path=recording.path,
        kind=recording.kind,
        start=recording.local_time(recording.start),
        duration=recording.duration / recording.speed,
        speed=recording.speed,
        uncertain=is_uncertain(recording.time_source),
        offline=is_offline(library, recording),
        is_whole=not library.forgotten.offsets(recording.id),
        kept=list(map(recording.in_file, kept_offsets(library, recording))),
    )


def recording_with(library: Library, recording_id: int) -> StoredRecording:
    if not (0 < recording_id < 2**63 and (found := library.recordings.find(recording_id))):
        raise NothingToShowError("The library has no such recording. It may have been forgotten; search again.")
    return found


def kept_offsets(library: Library, recording: StoredRecording) -> list[Span]:
    return recording.extent.without(library.forgotten.offsets(recording.id))


def still(searcher: Searcher, recording: StoredRecording, offset: float, side: int) -> Still:
    """The frame on screen at an offset. Up to a thumbnail's size, the nearest thumbnail does."""
    library, near = searcher.library, Span(offset, offset).widened(THUMBNAIL_REACH_SECONDS)
    if recording.has_pictures and (part := _part_at(library, recording, offset)):
        stored = library.thumbnails.nearest(recording.id, offset, near.within(part))
        if side > THUMBNAIL_SIDE or not stored:
            footage = Footage(searcher, Span().end)
            for shot in footage.shots([(recording.id, recording.start + offset)], side):
                return Still(jpeg(shot.picture), "image/jpeg")
        if stored:
            return Still(stored[1], "image/webp")
    raise NothingToShowError(_NO_PICTURE)


def still_at(searcher: Searcher, at: float, recording_id: int | None, side: int) -> Still:
    """A time that is given to the second may fall just outside its recording."""
    pictured = Footage(searcher, Span().end).pictured(Span(at, at).widened(1))
    offered = [(each, min(max(at, part.start), part.end)) for each, part in pictured if recording_id in (None, each.id)]
    if not offered:
        raise NothingToShowError(_NO_PICTURE)
    recording, nearest = min(offered, key=lambda pair: abs(pair[1] - at))
    return still(searcher, recording, min(nearest - recording.start, recording.duration), side)


def whole_original(library: Library, recording: StoredRecording) -> Path:
    if library.forgotten.offsets(recording.id):
        raise NothingToShowError("Part of this recording is forgotten, so it plays only as converted clips.")
    return _playable(library, recording)


def preview(
    library: Library, recording: StoredRecording, offset: float, seconds: float, *, sound_only: bool = False
) -> bytes:
    """An MP4 that any browser plays. It ends early where the recording does, or a forgotten part begins.

    `offset` and `seconds` are the file's own.
    """
    if not 0 < seconds <= LONGEST_PREVIEW_SECONDS:
        raise InputError(f"A converted clip lasts at most {LONGEST_PREVIEW_SECONDS} seconds. Ask for less.")
    path, part = _playable(library, recording), _part_at(library, recording, offset * recording.speed)
    if not part or (offsets := Span(offset, offset + seconds).within(recording.in_file(part))).length < 1e-2:
        raise NothingToShowError("Nothing is kept from that part of the recording. Choose another.")
    if sound_only and not recording.has_sound:
        raise NothingToShowError("That recording has no sound. Choose another.")
    try:
        return preview_clip(Piece(path, offsets, recording.kind == "video" and not sound_only, recording.has_sound))
    except UnreadableFileError as error:
        raise NothingToShowError(f"Cannot play {Path(recording.path).name}: {error}.") from error


def _part_at(library: Library, recording: StoredRecording, offset: float) -> Span | None:
    if any(span.hides(offset, offset) for span in library.forgotten.offsets(recording.id)):
        return None
    return next((part for part in kept_offsets(library, recording) if part.start <= offset <= part.end), None)


def _playable(library: Library, recording: StoredRecording) -> Path:
    if recording.kind not in ("video", "audio"):
        raise NothingToShowError("That recording has no video or sound. Choose another.")
    if not (path := original(library, recording)):
        raise NothingToShowError(f"The original {recording.path} is offline. Connect its disk.")
    return path
