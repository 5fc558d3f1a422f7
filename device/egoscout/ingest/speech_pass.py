"""The pass that transcribes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from egoscout.hearing.lines import write_speech
from egoscout.hearing.sound import muted
from egoscout.ingest.doubled_speech import said_once
from egoscout.ingest.units import Unit, noting_damage
from egoscout.media.audio import read_tracks
from egoscout.models.offload.routing import BacklogModels
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.spoken_lines import SpokenLine
from egoscout.time import Span, merged

SPEECH_UNIT_SECONDS = 300
SPEECH_OVERLAP_SECONDS = 20


def transcribe(
    library: Library, models: BacklogModels, recording: StoredRecording, path: Path, resume: float
) -> Iterator[Unit]:
    start = resume
    while start < recording.duration:
        # Listening past the unit's end keeps its last sentence whole; the next unit starts after that sentence.
        heard_until = min(start + SPEECH_UNIT_SECONDS + SPEECH_OVERLAP_SECONDS, recording.duration)
        cut = heard_until if heard_until == recording.duration else start + SPEECH_UNIT_SECONDS
        damage: list[float] = []
        tracks = read_tracks(path, start, heard_until, on_damage=damage.append)
        hidden = library.forgotten.offsets(recording.id)
        sounds = [sound for track in tracks if (sound := muted(track, start, hidden)).any()]
        heard = [models.transcribe(sound) for sound in sounds]
        lines, span = [], Span(start, cut)
        for said in (each.shifted(start) for each in said_once(sounds, [each.value for each in heard])):
            # On another track, a line can start while the last one runs on.
            if said.start < span.end:
                end = min(said.end, recording.duration)
                lines.append(SpokenLine(said.start, end, said.text, said.words, heard[-1].model))
                span = Span(start, max(span.end, end))
        lost = [Span(said.start, said.end).shifted(start) for each in heard for said in each.value if not said.text]
        words = [Span(line.start, line.end) for line in lines]
        unclear = [gap for gap in merged(lost) if gap.start < span.end and not any(own.contains(gap) for own in words)]
        unit = Unit(span.end, partial(_store, library, recording.id, span, lines, unclear))
        yield noting_damage(unit, library, recording, path, "sound", damage)
        start = span.end


def _store(library: Library, recording_id: int, span: Span, lines: list[SpokenLine], unclear: list[Span]) -> None:
    # Voices are sought only where there are words, so that pass has missed any that come after it.
    if lines and not library.spoken.starting_in(recording_id, span):
        library.recordings.rewind_pass(recording_id, "voices", span.start)
    write_speech(library, recording_id, span, lines)
    library.spoken.replace_unclear(recording_id, span, unclear)
