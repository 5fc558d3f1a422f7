"""Storing speech as lines: each with its voice, and the owner's corrections in place of what was heard."""

from collections.abc import Sequence
from dataclasses import replace

from egoscout.hearing.attribution import by_voice
from egoscout.hearing.corrections import corrected
from egoscout.store.library import Library
from egoscout.store.spoken_lines import SpokenLine
from egoscout.store.voices import Turn
from egoscout.time import Span

# The longest that a line runs on past the span in which it starts.
REACH_SECONDS = 60


def write_speech(library: Library, recording_id: int, offsets: Span, heard: Sequence[SpokenLine]) -> None:
    """Replaces the speech that starts in `offsets`."""
    around = Span(offsets.start, offsets.end + REACH_SECONDS)
    lines = _with_voices(heard, library.voices.turns(recording_id, around), until=around.end)
    lines = corrected(lines, library.spoken.corrections(recording_id, around))
    # The owner's own line is written with the span in which it starts.
    own = [line for line in lines if line.model is not None or offsets.start <= line.start < offsets.end]
    library.spoken.replace(recording_id, offsets, own)


def attribute_again(library: Library, recording_id: int, offsets: Span) -> None:
    """After the turns in these offsets have changed. A line that runs on past them waits for the next ones."""
    reach = Span(max(offsets.start - REACH_SECONDS, 0), offsets.end)
    stored = library.spoken.starting_in(recording_id, reach)
    lines = _with_voices(stored, library.voices.turns(recording_id, reach.widened(1)), until=offsets.end)
    lines = corrected(lines, [each for each in library.spoken.corrections(recording_id, reach) if each.text is None])
    if lines != stored:
        library.spoken.replace(recording_id, reach, lines)


def _with_voices(lines: Sequence[SpokenLine], turns: Sequence[Turn], until: float) -> list[SpokenLine]:
    attributed = []
    for line in lines:
        if line.end > until + 1e-3:
            attributed.append(line)
        elif any(other is not line and line.is_said_over(other) for other in lines):
            # They are from two microphones, and a turn does not say which of them it is of.
            attributed.append(replace(line, voice=None))
        else:
            attributed += by_voice(line, turns)
    return attributed
