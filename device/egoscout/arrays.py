"""The kinds of array that pass between layers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Picture = NDArray[np.uint8]
"""Upright RGB pixels, height by width by 3."""

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


def unit(vectors: Floats) -> Floats:
    lengths = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


def shares(log_weights: ArrayLike) -> NDArray[np.float64]:
    """The softmax: positive numbers that add up to one."""
    weights = np.exp(np.asarray(log_weights, float) - np.max(log_weights))
    return np.asarray(weights / weights.sum())
