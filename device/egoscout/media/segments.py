"""A live stream as short Matroska files. Matroska needs no index, so a file that is cut off still plays."""

from datetime import datetime
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

import av

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.outputs import sync

_COPIED_VIDEO = ("h264", "hevc", "av1", "vp8", "vp9", "mpeg4")
_WRITE_AT_ONCE = {"cluster_time_limit": "500", "flush_packets": "1"}
_TICK = Fraction(1, 1000)


class Segment:
    """Compressed video and all sound are copied. A webcam's raw or JPEG frames would be huge, so they are encoded."""

    def __init__(self, folder: Path, name: str, began: datetime, zero: float, video: Any, audio: Any) -> None:
        """`zero` is the time in the stream at which the segment begins."""
        self.zero = zero
        self._last: dict[int, int] = {}
        self._partial = folder / f".{name}_{began:%Y%m%d_%H%M%S}.mkv.part"
        self._partial.touch(mode=0o600)
        self._out = av.open(f"file:{self._partial}", "w", format="matroska", options=_WRITE_AT_ONCE)
        self._out.metadata.update(date=began.isoformat(timespec="milliseconds"), model=name)
        self._encoder: Any = None
        if video and video.codec_context.name not in _COPIED_VIDEO:
            self._encoder = self._out.add_stream(
                "libx264", options={"preset": "veryfast", "tune": "zerolatency", "g": "60"}
            )
            given, made = video.codec_context, self._encoder.codec_context
            made.width, made.height = given.width // 2 * 2, given.height // 2 * 2
            made.time_base = _TICK
        copied = [stream for stream in (None if self._encoder else video, audio) if stream]
        self._copies = {stream.index: self._out.add_stream_from_template(stream) for stream in copied}

    def write(self, packet: Any) -> None:
        index, shift = packet.stream.index, round(self.zero / packet.time_base)
        order = packet.pts if packet.dts is None else packet.dts
        # The muxer refuses time that runs backwards, which a network can deliver.
        if packet.pts < shift or order <= self._last.get(index, order - 1):
            return
        self._last[index] = order
        if index in self._copies:
            packet.pts, packet.dts, packet.stream = packet.pts - shift, order - shift, self._copies[index]
            self._out.mux(packet)
            return
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            return
        for frame in frames:
            made = self._encoder.codec_context
            picture = frame.reformat(made.width, made.height, "yuv420p")
            picture.pts, picture.time_base = round((frame.time - self.zero) / _TICK), _TICK
            picture.pict_type = 0  # Every JPEG frame is a keyframe, and the encoder would follow suit.
            self._out.mux(self._encoder.encode(picture))

    def close(self) -> None:
        try:
            if self._encoder:
                self._out.mux(self._encoder.encode(None))
        finally:
            self._out.close()


def publish(partial: Path) -> Path | None:
    """Gives a segment its visible name, or removes it if it holds nothing."""
    try:
        with media.open_media(partial) as container:
            is_empty = not any(packet.size for packet in container.demux())
    except UnreadableFileError:
        # Only a header that was never finished is too short to hold a picture.
        is_empty = partial.stat().st_size < 4096
    if is_empty:
        partial.unlink()
        return None
    stem = partial.name.removeprefix(".").removesuffix(".mkv.part")
    names = (partial.with_name(f"{stem}{f'_{number}' if number > 1 else ''}.mkv") for number in count(1))
    sync(partial)
    target = partial.rename(next(name for name in names if not name.exists()))
    sync(target.parent)
    return target
