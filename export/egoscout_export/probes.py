"""Inputs on which an exported model must agree with its original, and the rule that fails it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from egoscout.arrays import Floats, Picture, unit
from egoscout.errors import ModelError

Scheme = TypeVar("Scheme")

TEXTS = (
    "Where did I leave my keys?",
    "A hand puts a red mug on the kitchen shelf.",
    "We agreed to meet at the station at 6:45 on Tuesday, by platform 12.",
    "the bicycle is locked to a lamp post outside the café",
    "I poured the soup into a bowl, carried it to the table, and sat down to read the letter from the bank.",
    "What colour was the umbrella that I took from the stand beside the front door this morning?",
)


def pictures(first_seed: int = 0) -> list[Picture]:
    """Cluttered scenes with shading, edges, lettering and sensor noise, as a camera's frames have."""
    scenes = []
    for seed, word in enumerate(("EXIT", "Milk", "Gate 7", "OPEN"), first_seed):
        random = np.random.default_rng(seed)
        scene = Image.fromarray(random.integers(40, 220, (3, 3, 3), np.uint8)).resize((512, 512))
        draw = ImageDraw.Draw(scene)
        for shape in (draw.ellipse, draw.rectangle) * 3:
            x, y, width, height = (int(value) for value in random.integers(40, 280, 4))
            shape((x, y, x + width, y + height), fill=tuple(int(value) for value in random.integers(0, 255, 3)))
        draw.text((60, 60), word, fill="white", font=ImageFont.load_default(90))
        noisy = np.asarray(scene.filter(ImageFilter.GaussianBlur(1))) + random.normal(0, 3, (512, 512, 3))
        scenes.append(noisy.clip(0, 255).astype(np.uint8))
    return scenes


def mean_cosine(first: Floats, second: Floats) -> float:
    return float((unit(first) * unit(second)).sum(axis=-1).mean())


class DisagreementError(ModelError):
    """A converted model is too far from its original."""


def first_that_agrees(schemes: Sequence[Scheme], attempt: Callable[[Scheme], dict[str, float]]) -> dict[str, float]:
    """Tries ways to quantise from the fastest on. What is accurate enough depends on the model and the processor."""
    for scheme in schemes[:-1]:
        with suppress(DisagreementError):
            return attempt(scheme)
    return attempt(schemes[-1])


def require(name: str, value: float, least: float) -> dict[str, float]:
    """The check's entry for the manifest. A model that fails is never installed."""
    if not value >= least:
        raise DisagreementError(
            f"The converted model disagrees with its original ({name} {value:.3f}, below {least}), "
            "so it was not installed. Choose another model, or name a ready-made file."
        )
    return {name: round(value, 4)}
