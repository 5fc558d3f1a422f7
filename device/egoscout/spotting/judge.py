"""From measurements to chances. `benchmarks/things/fit.py` writes the weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Judge:
    """A logistic model, and the least chance at which its case is taken to hold."""

    weights: dict[str, float]
    bias: float
    least: float

    def chance(self, features: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
        odds = self.bias + sum(weight * np.asarray(features[name], float) for name, weight in self.weights.items())
        return np.asarray(1 / (1 + np.exp(-np.clip(odds, -30, 30))))


@dataclass(frozen=True)
class Judges:
    look: Judge
    """Whether a frame shows the thing in a photo, after a close look at it."""
    glance: Judge
    """The same from its stored regions alone, where its original is offline."""
    sighting: Judge
    """Whether a frame shows a thing that is known from footage."""

    @classmethod
    def parsed(cls, text: bytes) -> "Judges":
        return cls(**{name: Judge(**fields) for name, fields in json.loads(text).items()})


@cache
def fitted_judges() -> Judges:
    return Judges.parsed(files("egoscout.spotting").joinpath("weights.json").read_bytes())
