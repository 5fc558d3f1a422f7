"""A stand-in for the model of things, which knows only colours, and rooms with small coloured things in them."""

import io
from fractions import Fraction
from functools import cached_property
from itertools import product

import av
import numpy as np
from PIL import Image
from scripted import ScriptedModels

from egoscout.arrays import unit
from egoscout.models.patches import PATCH_SIDE

WIDTH, HEIGHT, SIDE = 192, 128, 32
COLOURS = {"keys": (20, 20, 230), "wallet": (230, 20, 20), "purse": (230, 20, 50), "mug": (20, 220, 20)}
CORNERS = {"left": (16, 16), "right": (144, 80)}
_SHADES = np.array(list(product((20, 125, 230), repeat=3)), np.float32)


class Patches:
    runs_on = "a script"

    def __init__(self):
        self.embedded = 0

    def embed_patches(self, picture):
        self.embedded += 1
        rows, columns = (max(side // PATCH_SIDE, 1) for side in picture.shape[:2])
        colours = np.asarray(Image.fromarray(picture).resize((columns, rows), Image.Resampling.BOX), np.float32)
        return unit(np.exp(-((colours[..., None, :] - _SHADES) ** 2).sum(-1) / 5000).astype(np.float32))


class ModelsWithThings(ScriptedModels):
    things = cached_property(lambda self: Patches())


def box_at(corner):
    left, top = CORNERS[corner]
    return left / WIDTH, top / HEIGHT, (left + SIDE) / WIDTH, (top + SIDE) / HEIGHT


def room(thing=None, corner="left"):
    """A wall that is lit from one side."""
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:] = np.linspace(70, 180, WIDTH)[:, None]
    if thing:
        left, top = CORNERS[corner]
        pixels[top : top + SIDE, left : left + SIDE] = COLOURS[thing]
    return pixels


def write_room(path, scenes):
    """`scenes` are (thing or None, corner, seconds)."""
    with av.open(str(path), "w") as out:
        stream = out.add_stream("libx264", 2, {"g": "4", "sc_threshold": "0", "crf": "10", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number, pixels in enumerate(room(*scene) for *scene, seconds in scenes for _ in range(2 * seconds)):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 2)
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return path


def photo_of(thing, kind="PNG"):
    """A tight crop, with a rim of the wall."""
    left, top = CORNERS["left"]
    Image.fromarray(room(thing)[top - 1 : top + SIDE + 1, left - 1 : left + SIDE + 1]).save(file := io.BytesIO(), kind)
    return file.getvalue()
