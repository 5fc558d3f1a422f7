"""Laying the owner's corrections over speech that has been heard anew, and so has other words and times."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby

from egoscout.heard import text_of
from egoscout.store.spoken_lines import Correction, SpokenLine


def corrected(lines: Sequence[SpokenLine], corrections: Iterable[Correction]) -> list[SpokenLine]:
    """The corrections are made in their order, so a later one overrules an earlier one."""
    result = list(lines)
    for correction in corrections:
        result = _with(correction, result)
    return sorted(result, key=lambda line: line.start)


def _with(correction: Correction, lines: Sequence[SpokenLine]) -> list[SpokenLine]:
    touched = [line for line in lines if any(is_inside for is_inside, _ in _parts(line, correction))]
    likest = max(touched, key=lambda line: SequenceMatcher(None, line.text, correction.was).ratio(), default=None)
    # Another microphone's line at the same time is another matter.
    meant = [line for line in touched if line is likest or not (likest and line.is_said_over(likest))]
    parts = [part for line in meant for part in _parts(line, correction)]
    kept = [line for line in lines if line not in meant] + [part for is_inside, part in parts if not is_inside]
    if correction.text is None:
        return kept + [replace(part, voice=correction.voice) for is_inside, part in parts if is_inside]
    own = SpokenLine(correction.start, correction.end, correction.text, voice=likest.voice if likest else None)
    return [*kept, own] if own.text else kept


def _parts(line: SpokenLine, correction: Correction) -> list[tuple[bool, SpokenLine]]:
    """The line, parted where the correction begins and ends, and whether each part lies inside it."""
    if not line.words:
        return [(correction.start <= (line.start + line.end) / 2 <= correction.end, line)]
    runs = groupby(line.words, lambda word: correction.start - 1e-3 <= word.middle <= correction.end + 1e-3)
    parts = ((is_inside, tuple(run)) for is_inside, run in runs)
    return [(is_inside, line.part(words)) for is_inside, words in parts if text_of(words)]
