"""A small, drawn day of footage, for trying the product with no recordings at hand."""

from collections.abc import Callable
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

QUESTION = "Where did I leave my keys?"
SCENE_SECONDS = 12
_RATE, _WIDTH, _HEIGHT, _SWAY = 5, 640, 480, 20


def _apple(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, 700, 500), fill="#c89a62")
    draw.ellipse((130, 60, 540, 450), fill="white", outline="#cfcfcf", width=8)
    draw.ellipse((235, 170, 375, 350), fill="#d0201c")
    draw.ellipse((300, 170, 440, 350), fill="#d0201c")
    draw.line((337, 185, 348, 130), fill="#5a3a1a", width=9)
    draw.ellipse((348, 125, 415, 158), fill="#2f9a32")


def _keys(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, 700, 500), fill="#8a5a2e")
    for y in range(0, 500, 70):
        draw.line((0, y, 700, y), fill="#6b4320", width=4)
    draw.ellipse((110, 30, 570, 460), fill="#1f5fbf", outline="#123c7c", width=22)
    for y, colour in ((190, "#e8c33a"), (305, "#d5d9de")):
        draw.ellipse((200, y - 48, 296, y + 48), fill=colour)
        draw.ellipse((216, y - 13, 242, y + 13), fill="#1f5fbf")
        draw.rectangle((285, y - 12, 480, y + 12), fill=colour)
        for x, depth in ((400, 34), (430, 26), (460, 40)):
            draw.rectangle((x, y, x + 19, y + depth), fill=colour)
    draw.ellipse((150, 185, 250, 310), outline="#9aa0a6", width=7)


def _stop_sign(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, 700, 380), fill="#8cc8f5")
    draw.rectangle((0, 380, 700, 500), fill="#555555")
    draw.rectangle((330, 280, 346, 440), fill="#b5b5b5")
    draw.regular_polygon((338, 180, 130), 8, fill="#c8141c", outline="white", width=8)
    draw.text((338, 180), "STOP", fill="white", font=ImageFont.load_default(78), anchor="mm", stroke_width=1)


def _tree(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, 700, 340), fill="#a5d8fa")
    draw.rectangle((0, 340, 700, 500), fill="#58ab3c")
    draw.ellipse((520, 30, 610, 120), fill="#ffe14a")
    draw.rectangle((295, 220, 345, 410), fill="#6b4320")
    for x, y in ((190, 120), (300, 120), (245, 40)):
        draw.ellipse((x, y, x + 150, y + 150), fill="#1f7a2c")


_RECORDINGS: dict[str, tuple[Callable[[ImageDraw.ImageDraw], None], ...]] = {
    "VID_20240304_080000.mp4": (_apple, _stop_sign),
    "VID_20240304_173000.mp4": (_tree, _keys),
}


def build_sample(folder: Path) -> Path:
    """Writes two short videos into the folder, unless they are there already."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, scenes in _RECORDINGS.items():
        if (folder / name).exists():
            continue
        partial = folder / f"{name}.partial"
        with av.open(str(partial), "w", format="mp4") as container:
            stream = container.add_stream("mpeg4", _RATE, width=_WIDTH, height=_HEIGHT, bit_rate=600_000)
            for paint in scenes:
                canvas = Image.new("RGB", (_WIDTH + _SWAY, _HEIGHT))
                paint(ImageDraw.Draw(canvas))
                for index in range(SCENE_SECONDS * _RATE):
                    left = abs(index % (2 * _SWAY) - _SWAY)
                    view = canvas.crop((left, 0, left + _WIDTH, _HEIGHT))
                    container.mux(stream.encode(av.VideoFrame.from_image(view)))  # type: ignore[no-untyped-call]
            container.mux(stream.encode())
        partial.rename(folder / name)
    return folder
