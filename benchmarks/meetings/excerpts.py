"""The excerpts, what the models make of them, and the folds in which they are cross-validated."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from egoscout.arrays import Floats
from egoscout.hearing.glimpses import Glimpse, glimpses_in
from egoscout.hearing.second_hearing import heard_again
from egoscout.media.audio import SAMPLE_RATE, read_sound
from egoscout.models.model_loader import Models
from egoscout.store.spoken_lines import SpokenLine
from egoscout.time import Span

Made = TypeVar("Made")


@dataclass(frozen=True)
class TrueWord:
    speaker: str
    start: float
    end: float
    word: str


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`truth` is in order of time. `again` has the second hearing of each of `lines`."""

    name: str
    truth: list[TrueWord]
    lines: list[SpokenLine]
    again: list[str]
    glimpses: list[Glimpse]

    @property
    def speakers(self) -> set[str]:
        return {word.speaker for word in self.truth}

    def seconds_of(self, speaker: str) -> float:
        return sum(word.end - word.start for word in self.truth if word.speaker == speaker)


def read_excerpt(file: Path, models: Models, work: Path, *, only_words: bool) -> Excerpt:
    """What a model makes is kept in `work`, so a stopped run goes on where it was."""
    labels = json.loads(file.with_suffix(".json").read_text(encoding="utf-8"))
    whole = Span(0, labels["seconds"])
    sound = read_sound(file, whole.start, whole.end)

    def kept(part: str, make: Callable[[], Made]) -> Made:
        if not (path := work / f"{file.stem}.{part}.pickle").exists():
            path.write_bytes(pickle.dumps(make()))
        made: Made = pickle.loads(path.read_bytes())
        return made

    def cut(span: Span) -> Floats:
        return sound[round(span.start * SAMPLE_RATE) : round(span.end * SAMPLE_RATE)]

    heard = kept("words", lambda: models.speech.transcribe(sound))
    lines = [SpokenLine(each.start, each.end, each.text, each.words, "") for each in heard if each.text]
    spans = [] if only_words else [Span(line.start, line.end) for line in lines]
    return Excerpt(
        name=file.stem,
        truth=sorted((TrueWord(**word) for word in labels["words"]), key=lambda word: word.start),
        lines=lines,
        again=kept("again", lambda: [heard_again(span, whole, cut, models.speech.transcribe) for span in spans])
        if spans
        else [],
        glimpses=kept("glimpses", lambda: glimpses_in(sound, spans, models.voices)) if spans else [],
    )


def folds_of(excerpts: list[Excerpt]) -> list[list[Excerpt]]:
    """Excerpts that share a speaker stay together."""
    folds: list[list[Excerpt]] = []
    for excerpt in excerpts:
        linked = [fold for fold in folds if any(excerpt.speakers & other.speakers for other in fold)]
        folds = [fold for fold in folds if fold not in linked]
        folds.append([excerpt, *(other for fold in linked for other in fold)])
    return folds
