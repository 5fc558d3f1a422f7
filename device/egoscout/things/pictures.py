"""The pictures that a thing is registered from."""

import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from egoscout.arguments import PathLike
from egoscout.arrays import Picture
from egoscout.errors import InputError, UnreadableFileError
from egoscout.media import pictures
from egoscout.media.probe import MAX_PIXELS
from egoscout.search.moment import Box
from egoscout.spotting.examples import WHOLE
from egoscout.spotting.patches import cut_out
from egoscout.store.things import StoredExample

EXAMPLE_SIDE = 768
LEAST_PIXELS = 8
SMALL_SIDE = 256


def example_from_photo(photo: PathLike | bytes) -> StoredExample:
    """Only its pixels are kept, and none of its tags."""
    called = "that photo" if isinstance(photo, bytes) else str(photo)
    source = photo if isinstance(photo, bytes) else Path(photo).expanduser()
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"There is no file {called}. Name a JPEG, PNG, WebP or HEIC photo of the thing.")
    try:
        picture = pictures.read_photo(source, EXAMPLE_SIDE, MAX_PIXELS)
    except UnreadableFileError as error:
        raise InputError(f"Cannot use {called}: {error}.") from error
    if min(picture.shape[:2]) < LEAST_PIXELS:
        raise InputError(f"Cannot use {called}: a side is under {LEAST_PIXELS} pixels. Use a larger picture.")
    if (picture == picture[0, 0]).all() or picture.max() < 24:
        raise InputError(f"Cannot use {called}: it is blank. Use one that shows the thing in good light.")
    return StoredExample(_encoded(picture), WHOLE)


def example_from_frame(frame: Picture, box: Box, place: tuple[int, float]) -> StoredExample:
    if min(cut_out(frame, box).shape[:2]) < LEAST_PIXELS / 2:
        raise InputError("That box is only a few pixels across. Draw it on a frame where the thing is nearer.")
    return StoredExample(_encoded(frame), box, place)


def checked_box(box: Sequence[float | str]) -> Box:
    advice = "Give the box as left, top, right and bottom, in fractions of the frame from 0 to 1."
    try:
        left, top, right, bottom = map(float, box)
    except (TypeError, ValueError) as error:
        raise InputError(advice) from error
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise InputError(advice)
    return left, top, right, bottom


def small_jpeg(example: StoredExample) -> bytes:
    small = Image.fromarray(cut_out(pictures.from_thumbnail(example.picture), example.box))
    small.thumbnail((SMALL_SIDE, SMALL_SIDE))
    small.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return encoded.getvalue()


def _encoded(picture: Picture) -> bytes:
    """With its colours at full size, since a thing may be only a few pixels."""
    Image.fromarray(picture).save(encoded := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()
