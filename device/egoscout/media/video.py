"""Sampling frames from a video while decoding as little of it as possible."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.stream import VideoStream

from egoscout.arrays import Picture
from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.media.pictures import tone_map

log = logging.getLogger(__name__)

# How far into its interval a sample waits for a keyframe, which costs one decode instead of many.
KEYFRAME_PATIENCE = 0.6
_PROGRESSIVE = 1  # In FFmpeg's numbering of field orders.
_HARDWARE = ("videotoolbox", "cuda", "vaapi")


@dataclass(frozen=True)
class Frame:
    offset: float
    picture: Picture


@cache
def hardware_present() -> list[str]:
    """The kinds of decoding hardware that FFmpeg was built for and that open on this machine."""
    present = []
    for kind in (kind for kind in _HARDWARE if kind in hwdevices_available()):
        try:
            if av.CodecContext.create("h264", "r", HWAccel(kind, allow_software_fallback=False)).is_hwaccel:
                present.append(kind)
        except (av.FFmpegError, RuntimeError, NotImplementedError) as error:
            log.debug("No %s decoding: %s", kind, error)
    return present


@lru_cache(256)
def hardware_decoder(path: Path) -> str | None:
    """The first kind of hardware that really decodes this file."""
    for kind in hardware_present():
        try:
            with media.open_media(path, HWAccel(kind, allow_software_fallback=False)) as container:
                if (stream := media.video_stream(container)) and next(container.decode(stream), None):
                    return kind if stream.codec_context.is_hwaccel else None
        except (UnreadableFileError, RuntimeError, NotImplementedError) as error:
            log.debug("No %s decoding for %s: %s", kind, path, error)
    return None


def sample_frames(
    path: Path, start: float, end: float, every: float, *, longest_side: int, hardware: bool = False
) -> Iterator[Frame]:
    """One frame from each interval of `every` seconds in [start, end): a keyframe if one comes early enough."""
    taken, latest = -1, start

    def wanted(offset: float, is_keyframe: bool) -> bool:
        nonlocal taken, latest
        interval = math.floor((offset - start) / every + 1e-6)
        opens = start + interval * every
        # Where the frame rate has dropped, the interval may have no other frame.
        is_sparse, latest = offset - latest > max(1, (1 - KEYFRAME_PATIENCE) * every), max(offset, latest)
        due = is_keyframe or is_sparse or offset >= opens + KEYFRAME_PATIENCE * min(every, end - opens)
        if interval > taken and due:
            taken = interval
            return True
        return False

    return _decode(path, start, end, wanted, longest_side, hardware)


def every_frame(path: Path, start: float, end: float, *, longest_side: int) -> Iterator[Frame]:
    return _decode(path, start, end, lambda *_: True, longest_side, False)


def frames_at(path: Path, offsets: Iterable[float], *, longest_side: int, hardware: bool = False) -> list[Frame]:
    """The frame on screen at each offset, so never a later one. An offset before the first frame gives the first."""
    with media.open_media(path) as container:
        if not (stream := media.video_stream(container)):
            return []
        origin, ordered, chosen = media.origin(container), sorted(offsets), set()
        # Timestamps are read first, without decoding, to learn which packets hold the frames.
        media.seek(container, stream, ordered[0] - 0.5)
        stamps = [offset for offset, _ in _packets(container, stream, origin, ordered[-1] + 0.01)]
        for offset in ordered if stamps else ():
            chosen.add(max((stamp for stamp in stamps if stamp <= offset + 1e-3), default=min(stamps)))
    if not chosen:
        return []
    frames = _decode(path, min(chosen), max(chosen) + 1e-3, lambda at, _: at in chosen, longest_side, hardware)
    return sorted(frames, key=lambda frame: frame.offset)


def _packets(container: Any, stream: VideoStream, origin: float, end: float) -> Iterator[tuple[float, Any]]:
    """Packets from the first keyframe on, with their times on screen, until none can be shown before `end`."""
    started = False
    for packet in _whole_frames(container.demux(stream), stream):
        if packet.pts is None:
            packet.pts = packet.dts
        started = started or packet.is_keyframe
        if packet.pts is None or not started:
            continue
        yield float(packet.pts * packet.time_base) - origin, packet
        if packet.dts is not None and float(packet.dts * packet.time_base) - origin > end:
            return


def _whole_frames(packets: Iterable[Any], stream: VideoStream) -> Iterator[Any]:
    """AVCHD stores each field of an interlaced frame in a packet of its own, and neither decodes alone."""
    rate, first = stream.codec_context.framerate, None
    is_interlaced = getattr(stream.codec_context, "field_order", 0) > _PROGRESSIVE
    for packet in packets:
        if first is not None:
            whole = av.Packet(bytes(first) + bytes(packet))
            whole.pts, whole.dts, whole.time_base = first.pts, first.dts, first.time_base
            whole.is_keyframe = first.is_keyframe
            # A seek can land between two fields; a keyframe is always a first field.
            first = packet if packet.is_keyframe and not first.is_keyframe else None
            if first is None:
                yield whole
        elif is_interlaced and rate and packet.duration and packet.duration * packet.time_base * rate < 0.75:
            first = packet
        else:
            yield packet


def _decode(
    path: Path, start: float, end: float, wanted: Callable[[float, bool], bool], longest_side: int, hardware: bool
) -> Iterator[Frame]:
    kind = hardware_decoder(path) if hardware else None
    with media.open_media(path, HWAccel(kind) if kind else None) as container:
        if not (stream := media.video_stream(container)):
            return
        stream.thread_type = "AUTO"
        # Seeking goes by decoding time, which can pass a keyframe whose picture is shown only after `start`.
        media.seek(container, stream, start - 0.5)
        decoder = _LazyDecoder(stream)
        for offset, packet in _packets(container, stream, media.origin(container), end):
            keep = start - 1e-6 <= offset < end and not packet.is_discard and wanted(offset, packet.is_keyframe)
            for at, frame in decoder.offer(packet, offset if keep else None):
                yield Frame(max(at, 0.0), _picture(frame, longest_side))
        for at, frame in decoder.finish():
            yield Frame(max(at, 0.0), _picture(frame, longest_side))


class _LazyDecoder:
    """Holds packets back until a wanted frame needs them, and drops those that none will."""

    def __init__(self, stream: VideoStream) -> None:
        self._codec = stream.codec_context
        self._group: list[Any] = []
        self._earlier: list[Any] = []
        self._fed = 0
        self._follows_on = False
        """Whether the decoder has had all of the earlier group."""
        self._wanted: dict[int, float] = {}

    def offer(self, packet: Any, offset: float | None) -> Iterator[tuple[float, av.VideoFrame]]:
        """`offset` is None for a packet whose own picture is not wanted."""
        if packet.is_keyframe:
            self._follows_on = self._fed == len(self._group)
            self._earlier, self._group, self._fed = self._group, [], 0
        self._group.append(packet)
        if offset is None:
            return
        # In an open group, pictures that follow the keyframe but are shown before it need the earlier group too.
        needs_earlier = packet.pts < self._group[0].pts and not self._follows_on
        if needs_earlier or not (self._fed or self._follows_on):
            yield from self.finish()
        self._wanted[packet.pts] = offset
        for held in self._earlier + self._group if needs_earlier else self._group[self._fed :]:
            self._codec.skip_frame = "DEFAULT" if held is packet else "NONREF"
            yield from self._feed(held)
        self._fed, self._follows_on = len(self._group), self._follows_on or needs_earlier

    def finish(self) -> Iterator[tuple[float, av.VideoFrame]]:
        yield from self._feed(None)
        self._codec.flush_buffers()

    def _feed(self, packet: Any) -> Iterator[tuple[float, av.VideoFrame]]:
        try:
            frames = self._codec.decode(packet)
        except av.InvalidDataError:
            return  # A damaged packet costs its own frames, not the recording.
        for frame in frames:
            if frame.pts in self._wanted:
                yield self._wanted.pop(frame.pts), frame


def _picture(frame: av.VideoFrame, longest_side: int) -> Picture:
    scale = min(1.0, longest_side / max(frame.width, frame.height))
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    pixels = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
    upright = np.rot90(pixels, round(frame.rotation / 90))
    return tone_map(np.ascontiguousarray(upright, dtype=np.uint8), frame.color_trc)
