"""A small, drawn and spoken day of footage, for trying the product with no recordings at hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from egoscout.media.audio import read_sound

QUESTION = "Where did I leave my keys?"
SCENE_SECONDS = 12
_RATE, _WIDTH, _HEIGHT, _SWAY = 5, 640, 480, 20
_PAUSE_SECONDS = 2
_SOUND_RATE = 48000  # At 16 kHz, the AAC encoder in PyAV 19 can hang.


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


@dataclass(frozen=True)
class _Scene:
    """`speech` names a file in sample_speech, spoken by Piper's synthetic en_US-ljspeech-medium voice."""

    paint: Callable[[ImageDraw.ImageDraw], None]
    speech: str | None = None


_RECORDINGS = {
    "VID_20240304_080000.mp4": (
        _Scene(_apple, "apple.opus"),  # "Just an apple for breakfast. My dentist appointment is on Friday."
        _Scene(_stop_sign),
    ),
    "VID_20240304_173000.mp4": (
        _Scene(_tree),
        _Scene(_keys, "keys.opus"),  # "I am putting my keys in the blue bowl."
    ),
}


def build_sample(folder: Path) -> Path:
    """Writes two short videos into the folder, unless they are there already."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, scenes in _RECORDINGS.items():
        if (folder / name).exists():
            continue
        partial = folder / f"{name}.partial"
        with av.open(str(partial), "w", format="mp4") as container:
            video = container.add_stream("mpeg4", _RATE, width=_WIDTH, height=_HEIGHT, bit_rate=600_000)
            audio = container.add_stream("aac", _SOUND_RATE, layout="mono")
            for scene in scenes:
                for view in _views(scene):
                    container.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(view), format="rgb24")))
                container.mux(audio.encode(_sound(scene)))
            container.mux(video.encode())
            container.mux(audio.encode())
        partial.rename(folder / name)
    return folder


def _views(scene: _Scene) -> Iterator[Image.Image]:
    """The scene's frames, swaying as a worn camera does."""
    canvas = Image.new("RGB", (_WIDTH + _SWAY, _HEIGHT))
    scene.paint(ImageDraw.Draw(canvas))
    for index in range(SCENE_SECONDS * _RATE):
        left = abs(index % (2 * _SWAY) - _SWAY)
        yield canvas.crop((left, 0, left + _WIDTH, _HEIGHT))


def _sound(scene: _Scene) -> av.AudioFrame:
    samples = np.zeros(SCENE_SECONDS * _SOUND_RATE, np.float32)
    if scene.speech:
        spoken = Path(__file__).with_name("sample_speech") / scene.speech
        samples = read_sound(spoken, -_PAUSE_SECONDS, SCENE_SECONDS - _PAUSE_SECONDS, _SOUND_RATE)
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate = _SOUND_RATE
    return frame
