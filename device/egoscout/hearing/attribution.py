"""Giving each word to a voice, and parting a line where the voice changes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from egoscout.heard import SENTENCE_ENDS, Word
from egoscout.store.spoken_lines import SpokenLine
from egoscout.store.voices import Turn
from egoscout.time import Span

# Whisper's times are this far out, so a change of voice inside a sentence needs more speech behind it than that.
SLACK_SECONDS = 0.2
CHANGE_INSIDE_A_SENTENCE, CHANGE_AT_A_BREAK = 0.5, 0.05
# A voice that has less than this share of some words does not get them.
LEAST_SHARE = 0.2


def by_voice(line: SpokenLine, turns: Sequence[Turn]) -> list[SpokenLine]:
    """A line that has no words of its own stays whole."""
    near = [turn for turn in turns if turn.span.overlaps(Span(line.start, line.end).widened(SLACK_SECONDS))]
    voices = _voices_of(line.words or [Word(line.start, line.end, line.text, 1)], near)
    if len(set(voices)) == 1:
        return [replace(line, voice=voices[0])]
    runs = groupby(zip(voices, line.words, strict=True), lambda pair: pair[0])
    parts = (replace(line.part(tuple(word for _, word in pairs)), voice=voice) for voice, pairs in runs)
    return [part for part in parts if part.text]


def _voices_of(words: Sequence[Word], turns: Sequence[Turn]) -> list[int | None]:
    """The path through the voices that covers most of the words' time, less a cost for each change."""
    voices: list[int | None] = [*dict.fromkeys(turn.voice for turn in turns), None]
    totals, came_from = np.zeros(len(voices)), []
    for before, word in zip([words[0], *words], words, strict=False):
        by_way = totals[:, None] - _costs_of_changing(before, word, len(voices))
        came_from.append(by_way.argmax(axis=0))
        totals = by_way.max(axis=0) + [_seconds_of(voice, word, turns) for voice in voices]
    path = [int(totals.argmax())]
    for earlier in reversed(came_from[1:]):
        path.append(int(earlier[path[-1]]))
    return [voices[index] for index in reversed(path)]


def _costs_of_changing(before: Word, word: Word, voices: int) -> NDArray[np.float64]:
    """From each voice to each. The last is nobody's, and never parts a sentence: half of one can mean the opposite."""
    is_break = before.text.endswith((*SENTENCE_ENDS, ",", "\uff0c")) or word.start - before.end > SLACK_SECONDS
    costs = np.full((voices, voices), CHANGE_AT_A_BREAK if is_break else CHANGE_INSIDE_A_SENTENCE)
    if not before.text.endswith(SENTENCE_ENDS):
        costs[-1] = costs[:, -1] = np.inf
    np.fill_diagonal(costs, 0)
    return costs


def _seconds_of(voice: int | None, word: Word, turns: Sequence[Turn]) -> float:
    span = Span(word.start, word.end).widened(SLACK_SECONDS / 4)
    if voice is None:
        return LEAST_SHARE * span.length
    return sum(max(turn.span.within(span).length, 0) for turn in turns if turn.voice == voice)
