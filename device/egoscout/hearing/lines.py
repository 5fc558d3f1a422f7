"""Storing speech as lines: the owner's corrections in place of what was heard, and each line with its voice."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from egoscout.heard import text_of
from egoscout.hearing.attribution import by_voice
from egoscout.store.library import Library
from egoscout.store.spoken_lines import Correction, SpokenLine
from egoscout.time import Span

# The longest that a line runs on past the span in which it starts.
REACH_SECONDS = 60


def write_speech(library: Library, recording_id: int, offsets: Span, heard: Iterable[SpokenLine]) -> None:
    """Replaces the speech that starts in `offsets`."""
    around = Span(offsets.start, offsets.end + REACH_SECONDS)
    corrections, turns = library.spoken.corrections(recording_id, around), library.voices.turns(recording_id, around)
    lines = [part for line in heard for left in _uncorrected(line, corrections) for part in by_voice(left, turns)]
    for each in corrections:
        if each.text and offsets.start <= each.start < offsets.end:
            line = SpokenLine(each.start, each.end, each.text, voice=each.voice)
            lines += [line] if each.sets_voice else by_voice(line, turns)
    library.spoken.replace(recording_id, offsets, sorted(lines, key=lambda line: line.start))


def attribute_again(library: Library, recording_id: int, offsets: Span) -> None:
    """After the turns in these offsets have changed."""
    reach = Span(max(offsets.start - REACH_SECONDS, 0), offsets.end)
    if stored := library.spoken.starting_in(recording_id, reach):
        turns = library.voices.turns(recording_id, reach.widened(REACH_SECONDS))
        settled = {each.start for each in library.spoken.corrections(recording_id, reach) if each.sets_voice}
        lines = [part for line in stored for part in ([line] if line.start in settled else by_voice(line, turns))]
        if lines != stored:
            library.spoken.replace(recording_id, reach, lines)


def _uncorrected(line: SpokenLine, corrections: Sequence[Correction]) -> list[SpokenLine]:
    def is_corrected(at: float) -> bool:
        return any(each.start <= at <= each.end for each in corrections)

    if not line.words:
        return [] if is_corrected((line.start + line.end) / 2) else [line]
    runs = (tuple(run) for gone, run in groupby(line.words, lambda word: is_corrected(word.middle)) if not gone)
    return [SpokenLine(run[0].start, run[-1].end, text_of(run), run, line.model) for run in runs if text_of(run)]
