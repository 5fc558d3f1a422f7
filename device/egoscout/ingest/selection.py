"""Spending a fixed budget of model calls on the frames that add most."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.media import pictures
from egoscout.media.video import Frame

LEAST_CHANGE = 0.06
LEAST_SECONDS_APART = 0.75
SAME_SCENE_COSINE = 0.9


def changed_frames(candidates: Sequence[Frame], stored: Sequence[float], gap: float) -> list[Frame]:
    """At most one frame for every `gap` seconds: the sharpest, if its view differs from the last one kept."""
    chosen: list[Frame] = []
    last: Frame | None = None
    for _, group in groupby(candidates, lambda frame: frame.offset // gap):
        fresh = []
        for frame in group:
            if any(abs(frame.offset - offset) < LEAST_SECONDS_APART for offset in stored):
                last = frame
            elif not pictures.is_blank(frame.picture):
                fresh.append(frame)
        best = max(fresh, key=lambda frame: pictures.sharpness(frame.picture), default=None)
        if best and (last is None or pictures.change(last.picture, best.picture) >= LEAST_CHANGE):
            chosen.append(last := best)
    return chosen


def distinct_views(shown: Sequence[Picture]) -> tuple[list[Picture], list[int]]:
    """The pictures in which anything has changed, and for each of `shown`, which of those stands for it."""
    distinct: list[Picture] = []
    shows = []
    for picture in shown:
        if not distinct or not pictures.is_same_view(distinct[-1], picture):
            distinct.append(picture)
        shows.append(len(distinct) - 1)
    return distinct, shows


def distinct_scenes(vectors: Floats, described: Floats, budget: int) -> list[int]:
    """Indices of frames that each stand for the most frames not yet described."""
    alike = vectors @ vectors.T >= SAME_SCENE_COSINE
    waiting = ~(vectors @ described.T >= SAME_SCENE_COSINE).any(axis=1)
    chosen: list[int] = []
    while waiting.any() and len(chosen) < budget:
        best = int(np.where(waiting, alike[:, waiting].sum(axis=1), -1).argmax())
        chosen.append(best)
        waiting &= ~alike[best]
    return sorted(chosen)
