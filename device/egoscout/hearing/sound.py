"""A recording's sound, without what is forgotten."""

import math
from collections.abc import Iterable
from pathlib import Path

from egoscout.arrays import Floats
from egoscout.media.audio import SAMPLE_RATE, read_sound
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span


def muted(sound: Floats, start: float, hidden: Iterable[Span]) -> Floats:
    """Silences the hidden offsets, in place, in a sound that begins at the offset `start`."""
    for span in hidden:
        part = span.shifted(-start).within(Span(0, len(sound) / SAMPLE_RATE))
        if part.length > 0:
            sound[int(part.start * SAMPLE_RATE) : math.ceil(part.end * SAMPLE_RATE)] = 0
    return sound


def sound_of(library: Library, recording: StoredRecording, path: Path, offsets: Span) -> Floats:
    """All its tracks together."""
    return muted(read_sound(path, offsets.start, offsets.end), offsets.start, library.forgotten.offsets(recording.id))
