"""Keeping once what several of a file's microphones heard."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from egoscout.arrays import Floats
from egoscout.heard import text_of
from egoscout.media.audio import SAMPLE_RATE
from egoscout.models.interfaces import Utterance

# A farther microphone mishears some words. Two people who speak at once can share some, so most must agree.
_SHARED_WORDS = 0.7
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。\uff01\uff1f])")


def said_once(sounds: Sequence[Floats], heard: Sequence[Sequence[Utterance]]) -> list[Utterance]:
    """All tracks' lines, in order. A sentence on several tracks is taken from the one where it is loudest."""
    lines = [(track, line) for track, own in enumerate(heard) for line in own]
    kept: list[tuple[int, Utterance]] = []
    for track, line in sorted(lines, key=lambda pair: -_loudness(sounds[pair[0]], pair[1])):
        meanwhile = [other for its, other in kept if its != track and other.start < line.end and line.start < other.end]
        known = " ".join(other.text for other in sorted(meanwhile, key=lambda other: other.start))
        if text := "".join(part for part in _SENTENCE_END.split(line.text) if not _is_among(part, known)).strip():
            kept.append((track, line if text == line.text.strip() else _cut_down(line, text)))
    return sorted((line for _, line in kept), key=lambda line: line.start)


def _cut_down(line: Utterance, text: str) -> Utterance:
    """Its words are kept if those that are left stood together."""
    for first in range(len(line.words)):
        for last in range(first, len(line.words)):
            if text_of(line.words[first : last + 1]) == text:
                return Utterance.of(line.words[first : last + 1])
    return replace(line, text=text, words=())


def _loudness(sound: Floats, line: Utterance) -> float:
    samples = sound[int(line.start * SAMPLE_RATE) : int(line.end * SAMPLE_RATE)]
    return float(samples @ samples) / max(len(samples), 1)


def _is_among(sentence: str, text: str) -> bool:
    words, known = _WORD.findall(sentence.casefold()), _WORD.findall(text.casefold())
    shared = sum(block.size for block in SequenceMatcher(None, words, known, autojunk=False).get_matching_blocks())
    return shared > _SHARED_WORDS * len(words)
