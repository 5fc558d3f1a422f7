"""Telling one thing from all else, learned from the frames that most surely show it.

A thing is in one place at a time, so whatever else is in those frames is known not to be it, however alike it looks.
Each round fits a kernel ridge regression to that, and takes more frames for the next.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from egoscout.arrays import Floats
from egoscout.spotting.patches import blob
from egoscout.spotting.scenes import Scenes

LESSONS_BY_ROUND = (4, 10, 20, 40)
LEAST_SHARE_OF_BEST = 0.45
# Frames that are seconds apart teach the same, and would crowd out other views.
LESSONS_A_SPELL, SPELL_SECONDS = 2, 20
_REGIONS_A_LESSON, _REGIONS_SCORED = 4, 10
_NEIGHBOURS, _LOOKALIKES, _BYSTANDERS = 250, 100, 100
# Of the way up to a frame's peak: above the first is the thing, and below the second is not.
_THING_SHARE, _NEAR_SHARE = 0.65, 0.5
_SHARPNESS, _RIDGE = 1.5, 1.5
# The owner's "not this" is sure, where the rest is inferred.
_REJECTION_RIDGE = 0.1


@dataclass(frozen=True)
class Matcher:
    prototype: Floats
    right: Floats
    wrong: Floats
    weights: Floats
    """One for each of `right`, and then of `wrong`."""

    def heat(self, scenes: Scenes) -> Floats:
        """About 1 on the thing and 0 elsewhere. Only the regions most like the prototype are worth the time."""
        likely = np.argsort(-(scenes.vectors @ self.prototype), axis=1)[:, :_REGIONS_SCORED]
        vectors = np.take_along_axis(scenes.vectors, likely[..., None], 1)
        kernel = _kernel(vectors.reshape(-1, vectors.shape[-1]), np.concatenate([self.right, self.wrong]))
        heat = np.zeros(scenes.sizes.shape, np.float32)
        np.put_along_axis(heat, likely, (kernel @ self.weights).reshape(likely.shape), 1)
        return heat


def main_regions(study: Scenes, frame: int, shares: Floats) -> Floats:
    order = np.argsort(-shares)[:_REGIONS_A_LESSON]
    return np.asarray(study.vectors[frame][order[shares[order] > 0]])


def learn(prototype: Floats, known: Floats, study: Scenes, rejected: Collection[int]) -> Matcher:
    """`known` are patches of the thing, and `rejected` the frames of the study whose best match is something else."""
    heat, random = study.vectors @ prototype, np.random.default_rng(0)
    nothing = np.zeros((0, len(prototype)), np.float32)
    refused = np.concatenate([nothing, *(_at_the_peak(study, heat, frame) for frame in rejected)])
    for count in LESSONS_BY_ROUND:
        peaks = study.peaks(heat)
        lessons = _lessons(study, peaks, rejected)[:count]
        right = np.concatenate([known, *(_at_the_peak(study, heat, frame) for frame in lessons)])
        neighbours = np.concatenate([nothing, *(_away_from_the_peak(study, heat, frame) for frame in lessons)])
        # The best match in a frame that scores low is a look-alike.
        unlikely = np.flatnonzero(peaks < min(np.median(peaks), LEAST_SHARE_OF_BEST * peaks.max()))
        unlikely = random.permutation(unlikely)[:_LOOKALIKES]
        anywhere = study.vectors[tuple(random.integers(heat.shape, size=(_BYSTANDERS, 2)).T)]
        wrong = np.concatenate(
            [
                neighbours[np.argsort(-(neighbours @ prototype))[:_NEIGHBOURS]],
                study.vectors[unlikely, heat[unlikely].argmax(1)],
                anywhere[anywhere @ prototype < np.median(known @ prototype)],
                refused,
            ]
        )
        matcher = _fitted(prototype, right, wrong, len(refused))
        heat = matcher.heat(study)
    return matcher


def _lessons(study: Scenes, peaks: Floats, rejected: Collection[int]) -> list[int]:
    taken: Counter[tuple[int, float]] = Counter()
    lessons = []
    for frame in np.argsort(-peaks).tolist():
        recording_id, offset = study.places[frame]
        spell = recording_id, offset // SPELL_SECONDS
        if peaks[frame] >= LEAST_SHARE_OF_BEST * peaks.max() and frame not in rejected:
            taken[spell] += 1
            lessons += [frame] * (taken[spell] <= LESSONS_A_SPELL)
    return lessons


def _at_the_peak(study: Scenes, heat: Floats, frame: int) -> Floats:
    return main_regions(study, frame, study.shares(heat, frame, _THING_SHARE))


def _away_from_the_peak(study: Scenes, heat: Floats, frame: int) -> Floats:
    near = (
        cv2.dilate((blob(study.heat_map(heat, frame), _NEAR_SHARE) > 0).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    )
    labels = study.labels[frame]
    return np.asarray(study.vectors[frame][np.setdiff1d(labels, labels[near])])


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.exp(_SHARPNESS * (first @ second.T - 1)), np.float32)


def _fitted(prototype: Floats, right: Floats, wrong: Floats, refused: int) -> Matcher:
    """The last `refused` of the wrong ones are the owner's."""
    both = np.concatenate([right, wrong])
    ridge = np.repeat(np.array([_RIDGE, _REJECTION_RIDGE], np.float32), [len(both) - refused, refused])
    wanted = (np.arange(len(both)) < len(right)).astype(np.float32)
    weights = np.linalg.solve(_kernel(both, both) + np.diag(ridge), wanted)
    return Matcher(prototype, right, wrong, weights.astype(np.float32))
