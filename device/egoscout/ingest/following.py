"""Tying subtitles to their video or sound, whose time they take and whose losses they share. Use a transaction."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from egoscout.errors import UnreadableFileError
from egoscout.media.subtitles import read_subtitles, remarks_on_subtitles, subtitled_file
from egoscout.store import erasing
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

# Another reading of the same cues ends within this. More is a change in what they count from.
_SAME_CUES_SECONDS = 30


def gather_subtitles(library: Library, recording: StoredRecording, path: Path) -> None:
    """Subtitles that came before their video take its time, and lose what it has lost."""
    recordings = library.recordings
    if recording.kind not in ("video", "audio"):
        return
    same_start = recordings.within(Span(recording.camera_start, recording.camera_start))
    for other in dict.fromkeys([*recordings.named_like(path), *same_start]):
        # A camera that reuses the name has not taken over the old video's subtitles.
        if other.kind == "subtitles" and not (other.follows and path in recordings.places(other.follows)):
            beside = [each for each in recordings.paths(other.id) if each.parent == path.parent]
            if any(recordings.is_as_noted(each) and subtitled_file(each) == path for each in beside):
                attach(library, other, recording)


def attach(library: Library, subtitles: StoredRecording, owner: StoredRecording) -> None:
    subtitles = _on_its_timecode(library, subtitles, owner)
    library.recordings.follow(subtitles.id, owner.id)
    library.recordings.set_clock(subtitles.id, 1, owner.clock_changes)
    library.ranges.hold_back(subtitles.fingerprint, holds := library.ranges.holds(owner.fingerprint))
    own = library.forgotten.in_content(subtitles.fingerprint)
    lost = [span for span in library.forgotten.in_content(owner.fingerprint) if span.without(own)]
    erasing.erase(library, [(subtitles, span) for span in lost])
    for hold in holds:
        if library.recordings.find(subtitles.id) and library.texts.count(subtitles.id, hold.offsets):
            erasing.remove_rows(library, subtitles, hold.offsets)
    if library.recordings.find(subtitles.id):
        erasing.place(library, subtitles, owner.start, owner.utc_offset, owner.time_source, owner.correction)


def _on_its_timecode(library: Library, subtitles: StoredRecording, owner: StoredRecording) -> StoredRecording:
    """Cues that count from 01:00:00 show that only beside their recording, and must then be read again."""
    with suppress(UnreadableFileError):
        if path := library.recordings.unchanged_path(subtitles.id):
            duration = max((line.end for line in read_subtitles(path)), default=0.0)
            library.recordings.replace_remarks(subtitles.id, remarks_on_subtitles(path, owner.duration / owner.speed))
            if abs(shift := duration - subtitles.duration) > _SAME_CUES_SECONDS:
                library.answers.erase(library.answers.drawn_from(subtitles, Span()))
                library.texts.erase(subtitles.id, Span())
                library.note_erasing()
                for span in library.forgotten.in_content(subtitles.fingerprint):
                    library.forgotten.pin(subtitles.fingerprint, span.shifted(shift))
                library.recordings.set_length(subtitles, duration)
                library.versions.link(subtitles.id, [replace(library.versions.current(subtitles), duration=duration)])
    return library.recordings.get(subtitles.id)
