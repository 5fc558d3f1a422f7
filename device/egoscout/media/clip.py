"""Joining parts of recordings into one MP4 file.

It is encoded anew: copying packets would start at a keyframe, and so carry footage from outside the parts.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream
from PIL import Image, ImageOps

from egoscout.errors import UnreadableFileError
from egoscout.media.audio import read_sound
from egoscout.media.video import every_frame
from egoscout.time import Span

LONGEST_SIDE, PREVIEW_SIDE = 1920, 720
_SOUND_RATE = 48000
_TICK = Fraction(1, 1000)


@dataclass(frozen=True)
class Piece:
    path: Path
    offsets: Span
    has_video: bool
    has_sound: bool


def write_clip(pieces: Sequence[Piece], path: Path) -> None:
    with av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"}) as out:
        _encode(out, pieces, LONGEST_SIDE, {"preset": "veryfast", "crf": "20"})


def preview_clip(piece: Piece) -> bytes:
    """Smaller and coarser, so that it is made about as fast as it plays. It never touches the disk."""
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp4") as out:
        _encode(out, [piece], PREVIEW_SIDE, {"preset": "ultrafast", "crf": "24"})
    return encoded.getvalue()


def _encode(out: OutputContainer, pieces: Sequence[Piece], side: int, options: dict[str, str]) -> None:
    video = out.add_stream("libx264", options=options) if pieces[0].has_video else None
    audio = out.add_stream("aac", _SOUND_RATE, layout="mono") if any(piece.has_sound for piece in pieces) else None
    if isinstance(video, VideoStream):
        _write_pictures(out, video, pieces, side)
    if audio:
        sound = np.concatenate([read_sound(p.path, p.offsets.start, p.offsets.end, _SOUND_RATE) for p in pieces])
        frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        frame.sample_rate, frame.pts = _SOUND_RATE, 0
        out.mux([*audio.encode(frame), *audio.encode(None)])


def _write_pictures(out: OutputContainer, stream: VideoStream, pieces: Sequence[Piece], longest_side: int) -> None:
    encoder = stream.codec_context
    encoder.time_base, encoder.thread_type = _TICK, "AUTO"
    begins, last = 0.0, -1
    for piece in pieces:
        for shown in every_frame(piece.path, piece.offsets.start, piece.offsets.end, longest_side=longest_side):
            picture = Image.fromarray(shown.picture)
            if last < 0:
                encoder.width, encoder.height = (side + side % 2 for side in picture.size)
            if picture.size != (encoder.width, encoder.height):
                picture = ImageOps.pad(picture, (encoder.width, encoder.height))
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            last = max(round((begins + shown.offset - piece.offsets.start) / _TICK), last + 1)
            frame.pts, frame.time_base = last, _TICK
            out.mux(stream.encode(frame))
        begins += piece.offsets.length
    if last < 0:
        raise UnreadableFileError("it has no picture at that time. Ask for a longer clip")
    out.mux(stream.encode(None))
