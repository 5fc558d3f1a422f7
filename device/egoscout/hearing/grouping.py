"""From glimpses of speakers to voices, and the turns that each takes.

Two things say that glimpses are of one voice: they sound alike, and where their windows overlap they speak at the same
times. The second keeps apart two people who sound alike, and holds together one whose voice varies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, permutations

import numpy as np
from numpy.typing import NDArray

from egoscout.hearing.fitted import VoiceWeights
from egoscout.hearing.glimpses import FRAMES_A_SECOND, WINDOW_FRAMES, Glimpse
from egoscout.time import Span

Numbers = NDArray[np.float64]

# A shorter glimpse founds no voice, and a longer one than the second counts no more.
LEAST_SECONDS, ENOUGH_SECONDS = 0.6, 4.0
# Two windows that share this much speech say all they can of whether it is one speaker's.
TELLING_SECONDS = 2.0
LEAST_ACTIVITY = 0.3


@dataclass(frozen=True)
class FoundVoice:
    turns: list[Span]
    glimpses: list[Glimpse]


def find_voices(glimpses: Sequence[Glimpse], settings: VoiceWeights) -> list[FoundVoice]:
    """In the order in which they first speak. Where two speak at once, the turn is the clearer one's."""
    if not glimpses:
        return []
    sums = _sums(glimpses, settings)
    members = _joined(sums, [glimpse.seconds >= LEAST_SECONDS for glimpse in glimpses], settings)
    activity = _activity_of_voices(glimpses, _scores(sums @ members, settings))
    leader = np.where(activity.max(axis=0) >= LEAST_ACTIVITY, activity.argmax(axis=0), -1)
    found = [
        FoundVoice(_runs(leader == voice), [glimpses[index] for index in np.flatnonzero(members[:, voice]).tolist()])
        for voice in range(members.shape[1])
    ]
    return sorted((voice for voice in found if voice.turns), key=lambda voice: voice.turns[0])


def _sums(glimpses: Sequence[Glimpse], settings: VoiceWeights) -> Numbers:
    """For each pair: weighted cosine, its weight, weighted agreement, and its weight. All four add up over groups."""
    frames = max(glimpse.first for glimpse in glimpses) + WINDOW_FRAMES
    speaks, listens = np.zeros((2, len(glimpses), frames), np.float32)
    for index, glimpse in enumerate(glimpses):
        speaks[index, glimpse.window], listens[index, glimpse.window] = glimpse.activity, 1
    together, in_others_window = speaks @ speaks.T / FRAMES_A_SECOND, speaks @ listens.T / FRAMES_A_SECOND
    agreement = 4 * together / (in_others_window + in_others_window.T + 0.5) - 1
    telling = np.minimum(np.minimum(in_others_window, in_others_window.T) / TELLING_SECONDS, 1)
    vectors = settings.distinctive([glimpse.vector for glimpse in glimpses])
    weight = np.minimum([glimpse.seconds for glimpse in glimpses], ENOUGH_SECONDS) + 0.05
    weights = np.outer(weight, weight)
    return np.array([vectors @ vectors.T * weights, weights, agreement * telling, telling], np.float64)


def _scores(sums: Numbers, settings: VoiceWeights) -> Numbers:
    return np.asarray(sums[0] / sums[1] + settings.agreement * sums[2] / (sums[3] + 1))


def _joined(sums: Numbers, is_long: Sequence[bool], settings: VoiceWeights) -> Numbers:
    """Joins the two likest groups until none are alike enough. Returns 1 where a glimpse is in a group."""
    founders = np.flatnonzero(is_long) if any(is_long) else [np.diag(sums[1]).argmax()]
    members = np.eye(len(is_long))[:, founders]
    between = members.T @ sums @ members
    while True:
        scores = _scores(between, settings)
        np.fill_diagonal(scores, -np.inf)
        if scores.max() <= settings.likeness:
            return members
        kept, gone = np.unravel_index(scores.argmax(), scores.shape)
        members[:, kept] += members[:, gone]
        between[:, kept] += between[:, gone]
        between[:, :, kept] += between[:, :, gone]
        members, between = np.delete(members, gone, 1), np.delete(np.delete(between, gone, 1), gone, 2)


def _activity_of_voices(glimpses: Sequence[Glimpse], scores: Numbers) -> Numbers:
    """By voice and frame, averaged over the windows. The speakers of one window go to different voices if they can."""
    activity = np.zeros((scores.shape[1], max(glimpse.first for glimpse in glimpses) + WINDOW_FRAMES))
    windows = np.zeros(activity.shape[1])
    for _, group in groupby(range(len(glimpses)), lambda index: glimpses[index].first):
        own = sorted(group, key=lambda index: -glimpses[index].seconds)[: scores.shape[1]]
        likely = np.unique(np.argsort(-scores[own], axis=1)[:, : len(own)]).tolist()
        best = max(permutations(likely, len(own)), key=lambda voices: scores[own, voices].sum())
        for index, voice in zip(own, best, strict=True):
            activity[voice, glimpses[index].window] += glimpses[index].activity
        windows[glimpses[own[0]].window] += 1
    return np.asarray(activity / np.maximum(windows, 1))


def _runs(is_on: NDArray[np.bool_]) -> list[Span]:
    edges = (np.flatnonzero(np.diff(is_on, prepend=False, append=False)) / FRAMES_A_SECOND).tolist()
    return [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
