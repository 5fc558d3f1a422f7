"""Reading again the file of a recording that a library of format 2 took in, which kept less about it."""

from datetime import tzinfo
from pathlib import Path

from egoscout.ingest.admission import Owner
from egoscout.ingest.following import attach
from egoscout.ingest.recognition import note_versions
from egoscout.media.probe import Probe, probe
from egoscout.media.start_time import RETIME_ADVICE
from egoscout.media.subtitles import read_subtitles
from egoscout.store.erasing import SLIVER_SECONDS
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, is_uncertain

_SAME_START_SECONDS = 60


def read_again(library: Library, recording: StoredRecording, path: Path, zone: tzinfo, owner: Owner) -> tuple[str, ...]:
    """Returns the remarks on it. Its time stays, since the owner has come to know it by that."""
    recordings, facts = library.recordings, probe(path, zone)
    remarks = _remarks(recording, facts)
    with library.transaction():
        if not recordings.find(recording.id):
            return ()
        recordings.replace_remarks(recording.id, remarks)
        if abs(facts.start - recording.start) < 1e-3 and facts.utc_offset == recording.utc_offset:
            recordings.set_clock(recording.id, recording.speed, facts.clock_changes)
        if facts.speed == 1 and facts.duration > recording.duration + SLIVER_SECONDS:
            recordings.set_length(recording, facts.duration)
            library.ranges.hold_back(recording.fingerprint, library.ranges.holds_due(recordings.get(recording.id)))
        if recording.kind == "subtitles" and _were_misread(library, recording, path):
            recordings.redo_passes(recording.fingerprint)
        if isinstance(owner, StoredRecording) and recordings.find(owner.id) and not recording.correction:
            attach(library, recordings.get(recording.id), owner)
    note_versions(library, filter(None, [recordings.find(recording.id)]))
    return remarks


def _remarks(recording: StoredRecording, facts: Probe) -> tuple[str, ...]:
    others = tuple(remark for remark in facts.remarks if not remark.endswith(RETIME_ADVICE))
    if recording.time_source == "user":
        return others
    is_certain = not is_uncertain(facts.time_source) and recording.kind != "subtitles"
    if is_certain and abs(facts.start - recording.start) > _SAME_START_SECONDS:
        return (*others, f"its file gives another start than the one that it was indexed with. {RETIME_ADVICE}")
    return facts.remarks


def _were_misread(library: Library, subtitles: StoredRecording, path: Path) -> bool:
    hidden = library.forgotten.offsets(subtitles.id)
    due = [line for line in read_subtitles(path) if not any(span.hides(line.start, line.end) for span in hidden)]
    stored = library.texts.of_recording(subtitles, Span())
    return [(line.text, line.speaker) for line in due] != [(line.text, line.speaker) for line in stored]
