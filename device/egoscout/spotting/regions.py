"""A frame as a few dozen regions of patches that look alike. They are stored, so any thing can be sought in them."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egoscout.arrays import Floats, Picture, unit
from egoscout.models.patches import PatchEmbedder
from egoscout.spotting.patches import grid_for, part, patches_of, resized

PATCHES_A_SIDE = 24
REGIONS = 64
# Numbers are stored in steps of this size. Finer ones take more disk and find no more.
_STEP = 0.04
_HEADER = struct.Struct("<BB")


@dataclass(frozen=True)
class Regions:
    """`labels` gives each patch's region, by row and column, and `vectors` each region's mean patch."""

    labels: NDArray[np.uint8]
    vectors: Floats

    def packed(self) -> bytes:
        steps = np.round(self.vectors / _STEP).astype(np.int8)
        # The steps have no runs to find, so plain Huffman coding is smaller and faster.
        packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
        body = packer.compress(self.labels.tobytes() + steps.tobytes()) + packer.flush()
        return _HEADER.pack(*self.labels.shape) + body

    @classmethod
    def unpacked(cls, data: bytes) -> "Regions":
        rows, columns = _HEADER.unpack_from(data)
        body = zlib.decompress(data[_HEADER.size :])
        labels = np.frombuffer(body, np.uint8, rows * columns).reshape(rows, columns)
        steps = np.frombuffer(body, np.int8, offset=rows * columns).reshape(REGIONS, -1)
        return cls(labels, steps * np.float32(_STEP))


def frame_patches(frame: Picture, model: PatchEmbedder) -> Floats:
    return patches_of(resized(frame, grid_for(frame, PATCHES_A_SIDE)), model)


def regions_of(frame: Picture, model: PatchEmbedder) -> Regions:
    grid = frame_patches(frame, model)
    patches = grid.reshape(-1, grid.shape[-1])
    labels = _clustered(np.ascontiguousarray(part(patches, "shape")))
    sums = _summed(patches, labels)
    vectors = np.concatenate([unit(part(sums, "shape")), unit(part(sums, "colour"))], -1)
    return Regions(labels.reshape(grid.shape[:2]).astype(np.uint8), vectors)


def _clustered(patches: Floats) -> NDArray[np.intp]:
    """K-means that starts from the patches least like each other, so that a small thing keeps a region of its own."""
    alike = patches @ patches.T
    seeds = [int(alike.mean(1).argmax())]
    nearest = alike[seeds[0]]
    while len(seeds) < REGIONS:
        seeds.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, alike[seeds[-1]])
    labels = alike[:, seeds].argmax(1)
    for _ in range(2):
        labels = (patches @ unit(_summed(patches, labels)).T).argmax(1)
    return np.asarray(labels)


def _summed(patches: Floats, labels: NDArray[np.intp]) -> Floats:
    return np.asarray(np.eye(REGIONS, dtype=np.float32)[labels].T @ patches)
