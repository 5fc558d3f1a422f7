"""Judging, shrinking and storing single pictures."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps
from pillow_heif import register_heif_opener

from egoscout.arrays import Floats, Picture
from egoscout.errors import UnreadableFileError, first_line

THUMBNAIL_SIDE = 320
SHEET_TILES, SHEET_COLUMNS = 8, 4
# Phones write JPEG and HEIF of up to 200 megapixels. In the other formats, a tiny file can unpack to gigabytes.
_MOST_PIXELS = {"JPEG": 16384**2, "HEIF": 16384**2, "PNG": 8192**2, "WEBP": 8192**2}
# A cell is about half of a patch that the embedder sees, so a thing as small as a key on a table counts as a change.
_VIEW_SIDE, _VIEW_CELLS, _SAME_LEVELS, _MOST_SWAY = 128, 32, 24, 0.05
_PQ, _HLG = 16, 18  # Transfer functions, as ITU-T H.273 numbers them.
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def _grey(picture: Picture, side: int) -> Floats:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA), np.float32)


def is_blank(picture: Picture) -> bool:
    """A covered lens or an unlit room: too dark or too even to show anything."""
    grey = _grey(picture, 64)
    return bool(grey.max() < 24 or grey.std() < 1)


def sharpness(picture: Picture) -> float:
    """Edge strength. It depends on the scene, so it compares only frames close in time."""
    return float(cv2.Laplacian(_grey(picture, 224), cv2.CV_32F).std())


def change(first: Picture, second: Picture) -> float:
    """The share of the view that differs, ignoring a change of exposure."""
    before, after = _grey(first, 24), _grey(second, 24)
    return float((np.abs((before - before.mean()) - (after - after.mean())) > 16).mean())


def is_same_view(first: Picture, second: Picture) -> bool:
    """Whether no part of the view differs, once a slight turn of the head and a change of exposure are taken out."""
    size, cells = (_VIEW_SIDE, _VIEW_SIDE), (_VIEW_CELLS, _VIEW_CELLS)
    before, after = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA).astype(np.float32) for each in (first, second)
    )
    (right, down), _ = cv2.phaseCorrelate(before.mean(axis=2), after.mean(axis=2))
    if max(abs(right), abs(down)) > _MOST_SWAY * _VIEW_SIDE:
        # A view with nothing to line up by, such as a wall, gives any shift at all.
        right = down = 0
    shift = np.array([[1, 0, right], [0, 1, down]], np.float32)
    aligned = cv2.warpAffine(before, shift, size, borderMode=cv2.BORDER_REPLICATE)
    difference = cv2.resize(aligned - after, cells, interpolation=cv2.INTER_AREA)
    exposure = np.clip(np.median(difference), -_SAME_LEVELS, _SAME_LEVELS)
    return bool(np.abs(difference - exposure).max() < _SAME_LEVELS)


def sheet(tiles: Sequence[Picture]) -> Picture:
    """Up to eight pictures as one, in two rows of four."""
    height, width = tiles[0].shape[:2]
    canvas = Image.new("RGB", (SHEET_COLUMNS * width, SHEET_TILES // SHEET_COLUMNS * height))
    for index, tile in enumerate(tiles):
        row, column = divmod(index, SHEET_COLUMNS)
        canvas.paste(ImageOps.pad(Image.fromarray(tile), (width, height)), (column * width, row * height))
    return np.asarray(canvas)


def labelled_grid(tiles: Sequence[tuple[str, Picture]]) -> Picture:
    """Pictures as one, in reading order, each under a band with its label."""
    height, width = max((tile.shape[:2] for _, tile in tiles), key=math.prod)
    columns = len(tiles) if len(tiles) <= 3 else math.ceil(math.sqrt(len(tiles)))
    band, gap = max(height // 16, 20), 4
    canvas = Image.new("RGB", (columns * (width + gap) - gap, math.ceil(len(tiles) / columns) * (band + height)))
    for index, (label, tile) in enumerate(tiles):
        left, top = index % columns * (width + gap), index // columns * (band + height)
        ImageDraw.Draw(canvas).text((left + gap, top), label, "white", font_size=band * 0.85)
        canvas.paste(ImageOps.pad(Image.fromarray(tile), (width, height)), (left, top + band))
    return np.asarray(canvas)


def thumbnail(picture: Picture, side: int = THUMBNAIL_SIDE) -> bytes:
    small = Image.fromarray(picture)
    small.thumbnail((side, side))
    encoded = io.BytesIO()
    small.save(encoded, "WEBP", quality=60, method=1)
    return encoded.getvalue()


def jpeg(picture: Picture) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def from_thumbnail(encoded: bytes) -> Picture:
    return np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB"))


@contextmanager
def open_photo(path: Path | bytes) -> Iterator[Image.Image]:
    register_heif_opener()
    # Pillow's own limit is the same for every format, and refuses a phone's largest photos.
    Image.MAX_IMAGE_PIXELS = max(_MOST_PIXELS.values())
    source = io.BytesIO(path) if isinstance(path, bytes) else path
    try:
        with Image.open(source, formats=list(_MOST_PIXELS)) as photo:
            # A JPEG with a second picture in it, such as a depth map, has the format MPO.
            _check_size(photo, _MOST_PIXELS.get(photo.format or "", _MOST_PIXELS["JPEG"]))
            yield photo
    except (OSError, EOFError, RuntimeError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = first_line(error).replace(repr(str(source)), "").replace(repr(source), "").strip()
        raise UnreadableFileError(f"it is not a readable photo ({reason}). Save it as JPEG") from error


def _check_size(photo: Image.Image, most_pixels: float) -> None:
    if photo.width * photo.height > most_pixels:
        raise UnreadableFileError(f"it is over {most_pixels // 10**6} megapixels. Scale it down")


def read_photo(path: Path | bytes, longest_side: int, most_pixels: float = math.inf) -> Picture:
    with open_photo(path) as photo:
        # A JPEG can be decoded at down to an eighth of its size, and only those pixels count.
        scale = min(1, 2 * longest_side / max(photo.size))
        photo.draft(None, (math.ceil(photo.width * scale), math.ceil(photo.height * scale)))
        _check_size(photo, most_pixels)
        # Pillow would clip 16-bit grey to white.
        shown = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8)) if photo.mode == "I;16" else photo
        shown.thumbnail((longest_side, longest_side))
        upright = ImageOps.exif_transpose(shown).convert("RGBA")
        # Under a cut-out's transparent pixels lies anything, usually black.
        return np.asarray(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB"))


def tone_map(picture: Picture, transfer: int) -> Picture:
    """Brings HDR down to ordinary range and colours, without which it looks washed out."""
    if transfer not in (_PQ, _HLG):
        return picture
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    # 203 nits is HDR's reference white (ITU-R BT.2408); brighter light is compressed.
    light = np.maximum(np.asarray(nits / 203, np.float32)[picture] @ _BT2020_TO_BT709.T, 0)
    return np.asarray(255 * (1 - np.exp(-1.5 * light)) ** (1 / 2.2), np.uint8)
