"""What the owner showed of a thing, as patches that can be compared with those of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.models.patches import PATCH_SIDE, PatchEmbedder
from egoscout.search.moment import Box
from egoscout.spotting.patches import box_around, cut_out, grid_for, part, patches_of, resized, towards_the_centre
from egoscout.spotting.regions import frame_patches

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
# The patches along the thing's side, and of grey around it. The model sees a thing with no surroundings differently.
_FRAMINGS = ((7, 2), (7, 5), (10, 3), (5, 5))
_GREY = (124, 116, 104)
_CLOSE_SIDE = 9
# A smaller picture is taken to be cut out already.
_LEAST_PHOTO_SIDE = 400
_PHOTO_SIDE, _RIM_MATCHES, _PHOTO_SHARE = 16, 4, 0.35


@dataclass(frozen=True)
class Example:
    """`box` holds the thing. A `is_frame` picture is from the library's own footage, and shows it as frames do."""

    picture: Picture
    box: Box
    is_frame: bool


@dataclass(frozen=True)
class Weighted:
    """Patches, and how much of the thing each is. The weights add up to one."""

    patches: Floats
    weights: Floats

    @classmethod
    def centred(cls, grid: Floats) -> "Weighted":
        return cls(grid.reshape(-1, grid.shape[-1]), towards_the_centre((grid.shape[0], grid.shape[1])).ravel())

    @classmethod
    def joined(cls, parts: Sequence["Weighted"]) -> "Weighted":
        weights = np.concatenate([each.weights for each in parts])
        return cls(np.concatenate([each.patches for each in parts]), weights / weights.sum())


def with_the_thing_boxed(photo: Example, model: PatchEmbedder) -> Example:
    """A photo of a thing on a table, boxed where it differs from its own rim. A small crop stays whole."""
    if max(photo.picture.shape) < _LEAST_PHOTO_SIDE:
        return photo
    grid = grid_for(photo.picture, _PHOTO_SIDE)
    shapes = model.embed_patches(resized(photo.picture, grid))
    rim = np.concatenate([shapes[0], shapes[-1], shapes[:, 0], shapes[:, -1]])
    # The mean of several, since the thing may touch the rim.
    unlike = 1 - np.sort(shapes @ rim.T, axis=-1)[..., -_RIM_MATCHES:].mean(-1)
    return replace(photo, box=box_around(unlike * towards_the_centre(grid), _PHOTO_SHARE))


def on_grey(example: Example, model: PatchEmbedder) -> Weighted:
    """The thing alone, at several sizes."""
    thing, views = cut_out(example.picture, example.box), []
    for side, margin in _FRAMINGS:
        border = margin * PATCH_SIDE
        fitted = resized(thing, grid_for(thing, side))
        framed = cv2.copyMakeBorder(fitted, border, border, border, border, cv2.BORDER_CONSTANT, value=_GREY)
        views.append(Weighted.centred(patches_of(np.asarray(framed, np.uint8), model)[margin:-margin, margin:-margin]))
    return Weighted.joined(views)


def in_its_frame(example: Example, model: PatchEmbedder) -> Weighted:
    """The patches in the box. Those that look like the rest of the frame count for less."""
    grid = frame_patches(example.picture, model)
    numbers = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
    boxed = cut_out(numbers, example.box)
    patches, inside = grid.reshape(-1, grid.shape[-1]), boxed.ravel()
    shapes = part(patches, "shape")
    elsewhere = (shapes[inside] @ np.delete(shapes, inside, 0).T).max(1, initial=0)
    weights = towards_the_centre((boxed.shape[0], boxed.shape[1])).ravel() * np.clip(1 - elsewhere, 0.02, 1)
    return Weighted(patches[inside], weights / weights.sum())


def close_up(picture: Picture, box: Box, model: PatchEmbedder) -> Weighted:
    thing = cut_out(picture, box)
    return Weighted.centred(patches_of(resized(thing, grid_for(thing, _CLOSE_SIDE)), model))


def likeness(first: Weighted, second: Weighted) -> tuple[float, float]:
    """Of two close-ups: how well each patch finds a match in the other, and how alike their colours are."""
    alike = part(first.patches, "shape") @ part(second.patches, "shape").T
    colours = [each.weights @ part(each.patches, "colour") for each in (first, second)]
    overlap = colours[0] @ colours[1] / (np.linalg.norm(colours[0]) * np.linalg.norm(colours[1]))
    return float(alike.max(1) @ first.weights + alike.max(0) @ second.weights) / 2, float(overlap)
