"""Vectors as two bits a dimension. They are clustered, and each keeps only signs of its offset from its centre.

    vector ~ centre + (reaches[0] * signs[0] + reaches[1] * signs[1]) * spread

`spread` is each dimension's usual offset. The first signs are the offset's, and the second those of what is then left.
A query's score against `signs * spread` is a weighted sum of bits, which a few Hamming distances give, as in RaBitQ
(Gao and Long, 2024).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import simsimd
from numpy.typing import NDArray

from egoscout.arrays import Floats
from egoscout.store.vector_records import Records, floats, pack

LEVELS = 2
MOST_CELLS, LEAST_PER_CELL = 400, 16
_SAMPLES_PER_CELL, _ROUNDS = 16, 6
_ROWS_PER_STEP = 2048

Bits = NDArray[np.uint8]


@dataclass(frozen=True)
class Coded:
    """`cells`, `reaches` and `signs` have a row for each vector."""

    centres: Floats
    spread: Floats
    cells: NDArray[np.int64]
    reaches: Floats
    signs: Bits


def encode(records: Records) -> Coded:
    count = min(max(len(records) // LEAST_PER_CELL, 1), MOST_CELLS)
    sample = floats(records[np.random.default_rng(0).permutation(len(records))[: count * _SAMPLES_PER_CELL]])
    centres = sample[:count]
    for _ in range(_ROUNDS):
        centres = _means(centres, [(sample, _nearest(sample, centres))])
    cells = np.concatenate([_nearest(vectors, centres) for _, vectors in _steps(records)])
    centres = _means(centres, ((vectors, cells[rows]) for rows, vectors in _steps(records)))
    # They are stored in int8, and the offsets must be from what is stored.
    centres = floats(pack(0, 0, centres))
    spread = sum(np.abs(vectors - centres[cells[rows]]).sum(axis=0) for rows, vectors in _steps(records))
    spread = np.asarray(spread / len(records) + 1e-9, np.float32)
    reaches = np.zeros((len(records), LEVELS), np.float32)
    signs = np.zeros((len(records), LEVELS, -(-len(spread) // 8)), np.uint8)
    for rows, vectors in _steps(records):
        left = vectors - centres[cells[rows]]
        for level in range(LEVELS):
            reaches[rows, level] = np.abs(left) @ spread / (spread @ spread)
            signs[rows, level] = np.packbits(left > 0, axis=1)
            left -= np.copysign(spread * reaches[rows, level, None], left)
    return Coded(centres, spread, cells, reaches, signs)


def signed_sums(weights: Floats, signs: Bits, bits: int) -> Floats:
    """For each row, about `weights @ signs`, where a sign is 1 or -1. Each weight is rounded to so many bits."""
    if not len(signs):
        return np.zeros(0, np.float32)
    top, worth = 2**bits - 1, 2 ** np.arange(bits)
    step = max(float(np.abs(weights).max()), 1e-20) / top
    # A weight becomes an odd number of steps, which is a sum of +1 or -1, +2 or -2, +4 or -4, and so on.
    planes = np.packbits(np.rint((weights / step + top) / 2).astype(np.uint8) & worth[:, None] > 0, axis=1)
    distances = simsimd.cdist(np.ascontiguousarray(signs), planes, "hamming", dtype="bin8", out_dtype="float32")
    agreement = len(weights) * top - 2 * (np.asarray(distances).reshape(-1, bits) @ worth.astype(np.float32))
    return np.asarray(agreement * step, np.float32)


def _steps(records: Records) -> Iterator[tuple[slice, Floats]]:
    for first in range(0, len(records), _ROWS_PER_STEP):
        yield (rows := slice(first, first + _ROWS_PER_STEP)), floats(records[rows])


def _nearest(vectors: Floats, centres: Floats) -> NDArray[np.int64]:
    return np.asarray((vectors @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1), np.int64)


def _means(centres: Floats, assigned: Iterable[tuple[Floats, NDArray[np.int64]]]) -> Floats:
    """The mean of each cell, from pairs of vectors and their cells. An empty cell keeps its centre."""
    sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1), np.float32)
    for vectors, cells in assigned:
        order = np.argsort(cells, kind="stable")
        used, firsts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
        sums[used] += np.add.reduceat(vectors[order], firsts)
        counts[used, 0] += sizes
    return np.where(counts > 0, sums / np.maximum(counts, 1), centres)
