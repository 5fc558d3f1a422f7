"""A picture as a grid of patches, each with its shape as the model sees it and its colours, which the model slights."""

import math
from typing import Literal, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from egoscout.arrays import Floats, Picture, unit
from egoscout.models.patches import PATCH_SIDE, PatchEmbedder
from egoscout.search.moment import Box

Grid = tuple[int, int]
"""Rows and columns."""

Number = TypeVar("Number", bound=np.generic)

COLOUR_WIDTH = 96
# The legacy generator's numbers never change, and stored colours depend on them.
_WAVES = (np.random.RandomState(0).normal(size=(3, COLOUR_WIDTH // 2)) / 1.5).astype(np.float32)
_CENTRE_SPREAD = 0.55


def grid_for(picture: Picture, side: float) -> Grid:
    """About as many patches as a square with this many along its side, in the picture's own shape."""
    height, width = picture.shape[:2]
    stretch = min(max(math.sqrt(height / width), 1 / 3), 3)
    return max(round(side * stretch), 2), max(round(side / stretch), 2)


def resized(picture: Picture, grid: Grid) -> Picture:
    size = grid[1] * PATCH_SIDE, grid[0] * PATCH_SIDE
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def cut_out(picture: NDArray[Number], box: Box) -> NDArray[Number]:
    height, width = picture.shape[:2]
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return picture[top : max(round(box[3] * height), top + 1), left : max(round(box[2] * width), left + 1)]


def patches_of(picture: Picture, model: PatchEmbedder) -> Floats:
    """By row and column. The last `COLOUR_WIDTH` numbers of each are its colours."""
    shapes = model.embed_patches(picture)
    return np.concatenate([shapes, _colours(picture, *shapes.shape[:2])], -1)


def part(vectors: Floats, which: Literal["shape", "colour"]) -> Floats:
    return vectors[..., :-COLOUR_WIDTH] if which == "shape" else vectors[..., -COLOUR_WIDTH:]


def _colours(picture: Picture, rows: int, columns: int) -> Floats:
    """Random Fourier features, so that a dot product tells how much two mixes of colours overlap."""
    small = cv2.resize(picture, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA).astype(np.float32) + 8
    red, green, blue = np.log(small).transpose(2, 0, 1)
    # Brightness changes with the light more than hue does, so it counts for less.
    tones = np.stack([6 * (red - green), 6 * (blue - green), 2.5 * np.log(small.mean(-1))], -1)
    phases = tones @ _WAVES
    waves = np.concatenate([np.cos(phases), np.sin(phases)], -1)
    return unit(waves.reshape(rows, 2, columns, 2, -1).mean((1, 3)))


def towards_the_centre(grid: Grid) -> Floats:
    """Weights that add up to one. The corners of a box are mostly background."""
    down, across = ((np.arange(count) + 0.5) / count * 2 - 1 for count in grid)
    weights = np.exp(-(down[:, None] ** 2 + across**2) / (2 * _CENTRE_SPREAD**2))
    return np.asarray(weights / weights.sum(), np.float32)


def blob(heat: Floats, share: float) -> Floats:
    """Weights for the patches that join the peak and rise `share` of the way to it from the frame's median."""
    peak = np.unravel_index((heat + cv2.GaussianBlur(heat, (3, 3), 0.7)).argmax(), heat.shape)
    base = min(float(np.median(heat)), float(heat[peak]) - 1e-3)
    rise = (heat - base) / (heat[peak] - base)
    _, islands = cv2.connectedComponents((rise >= share).astype(np.uint8))
    return np.asarray(np.where(islands == islands[peak], rise, 0), np.float32)


def box_around(heat: Floats, share: float) -> Box:
    """That of the blob, to a third of a patch."""
    fine: NDArray[np.float32] = np.asarray(cv2.resize(heat, None, fx=3, fy=3), np.float32)
    rows, columns = np.nonzero(blob(fine, share))
    height, width = fine.shape
    edges = columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height
    left, top, right, bottom = (round(float(edge), 4) for edge in edges)
    return left, top, right, bottom
