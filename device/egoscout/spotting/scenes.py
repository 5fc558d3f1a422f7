"""Frames' regions, measured against what is usual in this library, so that what sets a thing apart counts most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egoscout.arrays import Floats, unit
from egoscout.spotting.patches import blob, part
from egoscout.spotting.regions import REGIONS, Regions

COLOUR_WEIGHT = 0.4
WHITENING_POWER = 0.35
PEAK_PATCHES = 4
_SAMPLED_PATCHES = 20_000
# With fewer frames than this, what is usual is mostly the thing itself, so it is only partly taken away.
_TRUSTED_FRAMES = 30

Place = tuple[int, float]
"""A frame: its recording, and its offset there."""


class Background:
    """Centres and partly whitens patches."""

    def __init__(self, frames: Sequence[Regions]) -> None:
        every = max(sum(each.labels.size for each in frames) // _SAMPLED_PATCHES, 1)
        shapes = np.concatenate([part(each.vectors, "shape")[each.labels.ravel()[::every]] for each in frames])
        trust = min(len(frames) / _TRUSTED_FRAMES, 1)
        self._mean = trust * shapes.mean(0)
        spreads, axes = np.linalg.eigh(np.cov(shapes.T))
        scales = (np.maximum(spreads, 0) + spreads.mean() + 1e-6) ** (-WHITENING_POWER * trust)
        self._whitening = (axes * scales @ axes.T).astype(np.float32)

    def against(self, vectors: Floats) -> Floats:
        shapes = unit((part(vectors, "shape") - self._mean) @ self._whitening)
        return unit(np.concatenate([shapes, unit(part(vectors, "colour")) * COLOUR_WEIGHT**0.5], -1))


@dataclass(frozen=True)
class Scenes:
    """`vectors` and `sizes` are by frame and region. A heat is a number for each of those regions."""

    places: list[Place]
    labels: list[NDArray[np.uint8]]
    vectors: Floats
    sizes: Floats

    @classmethod
    def of(cls, frames: dict[Place, Regions], background: Background) -> "Scenes":
        vectors = np.stack([background.against(each.vectors) for each in frames.values()])
        sizes = np.array([np.bincount(each.labels.ravel(), minlength=REGIONS) for each in frames.values()], np.float32)
        return cls(list(frames), [each.labels for each in frames.values()], vectors, sizes)

    def peaks(self, heat: Floats) -> Floats:
        """For each frame, the mean of its hottest few patches."""
        order = np.argsort(-heat, axis=1)
        reached = np.minimum(np.take_along_axis(self.sizes, order, 1).cumsum(1), PEAK_PATCHES)
        taken = np.diff(reached, axis=1, prepend=np.float32(0))
        return np.asarray((np.take_along_axis(heat, order, 1) * taken).sum(1) / PEAK_PATCHES, np.float32)

    def heat_map(self, heat: Floats, frame: int) -> Floats:
        return np.asarray(heat[frame][self.labels[frame]], np.float32)

    def shares(self, heat: Floats, frame: int, share: float) -> Floats:
        """How much each region has of the blob at the frame's peak."""
        weights = blob(self.heat_map(heat, frame), share)
        return np.bincount(self.labels[frame].ravel(), weights.ravel(), REGIONS).astype(np.float32)
