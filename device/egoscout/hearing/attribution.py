"""Giving each word to a voice, and parting a line where the voice changes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from egoscout.heard import Word, text_of
from egoscout.store.spoken_lines import SpokenLine
from egoscout.store.voices import Turn
from egoscout.time import Span

# Whisper's times are this far out, so a change of voice inside a sentence needs more speech behind it than that.
SLACK_SECONDS = 0.2
CHANGE_INSIDE_A_SENTENCE, CHANGE_AT_A_BREAK = 0.5, 0.05
# A voice that has less than this share of some words does not get them.
LEAST_SHARE = 0.2
_BREAKS = tuple(".!?,\u3002\uff01\uff1f\uff0c")


def by_voice(line: SpokenLine, turns: Sequence[Turn]) -> list[SpokenLine]:
    """A line that has no words of its own stays whole."""
    near = [turn for turn in turns if turn.span.overlaps(Span(line.start, line.end).widened(SLACK_SECONDS))]
    voices = _voices_of(line.words or [Word(line.start, line.end, line.text, 1)], near)
    if len(set(voices)) == 1:
        return [replace(line, voice=voices[0])]
    parts = []
    for voice, pairs in groupby(zip(voices, line.words, strict=True), lambda pair: pair[0]):
        words = tuple(word for _, word in pairs)
        parts.append(SpokenLine(words[0].start, words[-1].end, text_of(words), words, line.model, voice))
    return [part for part in parts if part.text]


def _voices_of(words: Sequence[Word], turns: Sequence[Turn]) -> list[int | None]:
    """The path through the voices that covers most of the words' time, less a cost for each change."""
    voices: list[int | None] = [*dict.fromkeys(turn.voice for turn in turns), None]
    totals, came_from = np.zeros(len(voices)), []
    for before, word in zip([words[0], *words], words, strict=False):
        is_break = before.text.endswith(_BREAKS) or word.start - before.end > SLACK_SECONDS
        changed = totals.max() - (CHANGE_AT_A_BREAK if is_break else CHANGE_INSIDE_A_SENTENCE)
        came_from.append(np.where(totals >= changed, np.arange(len(voices)), totals.argmax()))
        totals = np.maximum(totals, changed) + [_seconds_of(voice, word, turns) for voice in voices]
    path = [int(totals.argmax())]
    for earlier in reversed(came_from[1:]):
        path.append(int(earlier[path[-1]]))
    return [voices[index] for index in reversed(path)]


def _seconds_of(voice: int | None, word: Word, turns: Sequence[Turn]) -> float:
    span = Span(word.start, word.end).widened(SLACK_SECONDS / 4)
    if voice is None:
        return LEAST_SHARE * span.length
    return sum(max(turn.span.within(span).length, 0) for turn in turns if turn.voice == voice)
