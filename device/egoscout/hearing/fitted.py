"""The weights and thresholds for speech. `benchmarks/fit_hearing.py` fits them; none is set by hand."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from egoscout.arrays import Floats, unit


@dataclass(frozen=True)
class VoiceWeights:
    """How voices are compared.

    Glimpses are one voice while their cosine, plus `agreement` times what shared time says, is above `likeness`.
    Two voices are one person's with the log-odds `slope` times their cosine, plus `bias`. A name takes `enough` chance.
    """

    usual: tuple[float, ...]
    likeness: float = 0.0
    agreement: float = 0.0
    slope: float = 0.0
    bias: float = 0.0
    enough: float = 1.0

    def distinctive(self, vectors: ArrayLike) -> Floats:
        """Less what all voices share, which would make any two that have spoken for long seem alike."""
        return unit(np.subtract(vectors, self.usual, dtype=np.float32))


@dataclass(frozen=True)
class Fitted:
    """A word is `doubtful` below that confidence. `heard` has the verifier's weights for a word's being right."""

    doubtful: float
    heard: dict[str, float]
    voices: VoiceWeights


@cache
def fitted() -> Fitted:
    values = json.loads((files("egoscout.hearing") / "fitted.json").read_text(encoding="utf-8"))
    voices = values.pop("voices")
    return Fitted(**values, voices=VoiceWeights(tuple(voices.pop("usual")), **voices))
