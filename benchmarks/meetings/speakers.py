"""Whose each word is taken to be: within an excerpt, and by a name that was given in another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression

from egoscout.hearing.attribution import by_voice
from egoscout.hearing.fitted import VoiceWeights
from egoscout.hearing.grouping import find_voices
from egoscout.hearing.naming import LEAST_SECONDS, likeness_to, recognised
from egoscout.ingest.voice_pass import samples_of
from egoscout.store.spoken_lines import SpokenLine
from egoscout.store.voices import Sound, Turn
from meetings.excerpts import Excerpt, TrueWord
from meetings.words import speakers_of_right_words

LIKENESSES, AGREEMENTS = np.arange(0.2, 0.65, 0.05).round(2).tolist(), [0.05, 0.1, 0.2, 0.3, 0.4]
# A true word that is further than this from every line belongs to no voice.
NEAR_SECONDS = 0.5
LEAST_SECONDS_SPOKEN = 2
MOST_FALSELY_NAMED = 0.005


@dataclass(frozen=True)
class Told:
    """An excerpt with its voices told apart. `words` counts true words by speaker and by the voice that got them."""

    sounds: list[Sound]
    words: Counter[tuple[str, int | None]]
    transcribed: Counter[tuple[str, int | None]]
    """The same, of only the words that were transcribed rightly, and so stand in some line."""

    def voice_of(self, speaker: str) -> int | None:
        """The one that an owner would name: of those that are mostly this speaker, it has most of their words."""
        own = [voice for voice in range(len(self.sounds)) if self.speaker_of(voice) == speaker]
        return max(own, key=lambda voice: self.words[speaker, voice], default=None)

    def is_one_speakers(self, voice: int) -> bool:
        counts = [count for (_, its), count in self.words.items() if its == voice]
        return max(counts, default=0) > sum(counts) / 2

    def speaker_of(self, voice: int) -> str | None:
        return next((speaker for (speaker, its), _ in self.words.most_common() if its == voice), None)


def told_apart(excerpt: Excerpt, weights: VoiceWeights) -> Told:
    return _told_apart(excerpt, VoiceWeights(weights.usual, weights.likeness, weights.agreement))


@cache
def _told_apart(excerpt: Excerpt, weights: VoiceWeights) -> Told:
    found = find_voices(excerpt.glimpses, weights)
    turns = [Turn(number, span) for number, voice in enumerate(found) for span in voice.turns]
    lines = [part for line in excerpt.lines for part in by_voice(line, turns)]
    sounds = [Sound.pooled(sound for _, sound in samples_of(voice)) for voice in found]
    speakers = speakers_of_right_words(excerpt)
    return Told(
        sounds=sounds,
        words=Counter((word.speaker, _voice_at(word, lines)) for word in excerpt.truth),
        transcribed=Counter((own, line.voice) for line in lines for word in line.words if (own := speakers.get(word))),
    )


def _voice_at(word: TrueWord, lines: Sequence[SpokenLine]) -> int | None:
    def distance(line: SpokenLine) -> float:
        return max(line.start - (word.start + word.end) / 2, (word.start + word.end) / 2 - line.end)

    nearest = min(lines, key=distance, default=None)
    return nearest.voice if nearest and distance(nearest) <= NEAR_SECONDS else None


def rightly_given(words: Counter[tuple[str, int | None]]) -> tuple[int, int]:
    """With the best pairing of one voice to one speaker, and out of how many. A word with no voice is wrong."""
    speakers, voices = {speaker for speaker, _ in words}, {voice for _, voice in words} - {None}
    table = np.array([[words[speaker, voice] for voice in voices] for speaker in speakers])
    return int(table[linear_sum_assignment(-table)].sum()), words.total()


def fit_voices(excerpts: Sequence[Excerpt]) -> VoiceWeights:
    usual = np.mean(
        [np.average([g.vector for g in e.glimpses], 0, [g.seconds for g in e.glimpses]) for e in excerpts], 0
    )
    return _with_naming(_with_grouping(VoiceWeights(tuple(usual.astype(float).round(4).tolist())), excerpts), excerpts)


def _with_grouping(weights: VoiceWeights, excerpts: Sequence[Excerpt]) -> VoiceWeights:
    """The middle of the best region, and not the best point, which on so little speech is luck."""
    grid = [[replace(weights, likeness=own, agreement=each) for each in AGREEMENTS] for own in LIKENESSES]
    right = [[sum(rightly_given(told_apart(each, own).words)[0] for each in excerpts) for own in row] for row in grid]
    row, column = divmod(int(uniform_filter(np.array(right, float), 3).argmax()), len(AGREEMENTS))
    return grid[row][column]


def _with_naming(weights: VoiceWeights, excerpts: Sequence[Excerpt]) -> VoiceWeights:
    """Every voice is tried as a named one in every other excerpt. The right pairs count as much as the wrong ones."""
    rows = []
    for first, second in permutations((told_apart(each, weights) for each in excerpts), 2):
        for own, known in enumerate(first.sounds):
            for other, likeness in enumerate(likeness_to(known, second.sounds, weights)):
                seconds = min(known.seconds, second.sounds[other].seconds)
                if first.is_one_speakers(own) and second.is_one_speakers(other) and seconds >= LEAST_SECONDS:
                    rows.append((likeness, first.speaker_of(own) == second.speaker_of(other), min(seconds, 10)))
    likenesses, truths, counts = np.array(rows).T
    model = LogisticRegression(C=10, class_weight="balanced").fit(likenesses[:, None], truths, sample_weight=counts)
    weights = replace(weights, slope=round(float(model.coef_[0, 0]), 2), bias=round(float(model.intercept_[0]), 2))
    for enough in np.arange(0.6, 0.99, 0.02).round(2).tolist():
        trials = named_elsewhere(excerpts, excerpts, weights := replace(weights, enough=enough))
        falsely, of = np.sum([trial.others for trial in trials if not trial.own[1]], axis=0)
        if falsely <= MOST_FALSELY_NAMED * of:
            break
    return weights


@dataclass(frozen=True)
class Trial:
    """Words that got the name, and out of how many: the speaker's own, and the others'."""

    speaker: str
    own: tuple[int, int]
    others: tuple[int, int]


def named_elsewhere(
    named_in: Sequence[Excerpt],
    sought_in: Sequence[Excerpt],
    weights: VoiceWeights,
    *,
    transcribed: bool = False,
) -> Iterator[Trial]:
    """Each speaker is named alone. Where one says only a word or two, the excerpt is not used for them."""
    for first, second in product(named_in, sought_in):
        source, target = told_apart(first, weights), told_apart(second, weights)
        for speaker in sorted(first.speakers) if first is not second else ():
            if (
                first.seconds_of(speaker) < LEAST_SECONDS_SPOKEN
                or 0 < second.seconds_of(speaker) < LEAST_SECONDS_SPOKEN
            ):
                continue
            voice = source.voice_of(speaker)
            people = recognised(target.sounds, {} if voice is None else {1: [source.sounds[voice]]}, weights)
            counts = Counter[tuple[bool, bool]]()
            for (who, its), count in (target.transcribed if transcribed else target.words).items():
                counts[who == speaker, its is not None and people[its] is not None] += count
            own, others = ((counts[side, True], counts[side, True] + counts[side, False]) for side in (True, False))
            yield Trial(speaker, own, others)
