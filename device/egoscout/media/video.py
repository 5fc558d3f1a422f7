"""Sampling frames from a video while decoding as little of it as possible."""

import logging
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.sidedata.sidedata import SideDataContainer
from av.video.stream import VideoStream

from egoscout.arrays import Picture
from egoscout.errors import UnreadableFileError, first_line
from egoscout.media import container as media
from egoscout.media.pictures import tone_map

log = logging.getLogger(__name__)

# How far into its interval a sample waits for a keyframe, which costs one decode instead of many.
KEYFRAME_PATIENCE = 0.6
_SAME_FRAME_SECONDS = 1e-4
_HOLE_BYTES, _HOLE_SECONDS = 512, 1
_PROGRESSIVE = 1  # In FFmpeg's numbering of field orders.
_FULL_RANGE = 2  # In its numbering of colour ranges.
# PyAV's wheels have VideoToolbox on macOS and NVDEC on x86-64 Linux. VAAPI needs a PyAV built on the system's FFmpeg.
_HARDWARE = ("videotoolbox", "cuda", "vaapi")
# One grey H.264 keyframe of 256 by 144 pixels.
_TRIAL_PACKET = bytes.fromhex(
    "00000001674d400cd901013a1000000300100000030320f142a4800000000168ebc3cb20000000016588840abffef692ea58"
    "e77925ecd2fc4fd5fe188de19e1a1a603d9657dbb2accc34800000cf827503000000016502888840abfffef692ea58e77925"
    "ecd2fc4fd5fe188de19e1a1a603d9657dbb2accc34800000cf84dd"
)
# PyAV raises RuntimeError, or its subclass NotImplementedError, where no stream has a hardware decoder.
_HARDWARE_ERRORS = (av.FFmpegError, UnreadableFileError, RuntimeError)

_failed_on: dict[str, set[Path]] = {}
"""The files that each kind of hardware has failed on. It may lack only their profile, so it still gets the others."""

_Wanted = Callable[[float, bool], bool]
"""Is asked about each packet in turn, given its offset and whether it is a keyframe."""


@dataclass(frozen=True)
class Frame:
    offset: float
    picture: Picture


@dataclass(frozen=True)
class _Tags:
    """How a frame's pixels are to be shown."""

    matrix: tuple[float, ...]
    """The a, b, c and d of the display matrix, which shows the pixel (x, y) at (ax + cy, bx + dy)."""
    pixel_width: float
    """As a share of a pixel's height."""
    transfer: int
    colorspace: int
    color_range: int

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: VideoStream) -> "_Tags":
        # Before PyAV 17, only the decoder tells the transfer function.
        transfer = getattr(frame, "color_trc", stream.codec_context.color_trc)
        pixel_width = float(stream.sample_aspect_ratio or 1)
        return cls(_display_matrix(frame), pixel_width, transfer, frame.colorspace, frame.color_range)


def _display_matrix(frame: av.VideoFrame) -> tuple[float, ...]:
    # Older PyAV refuses all of a frame's side data if one kind is new to it. The rotation alone is then known.
    with suppress(ValueError):
        # `frame.side_data` would tie the frame into a cycle, and keep its pixels until garbage is collected.
        side_data: Any = SideDataContainer
        if matrix := side_data(frame).get("DISPLAYMATRIX"):
            return tuple(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist())
    angle = math.radians(frame.rotation)
    return math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)


@dataclass
class _Flaws:
    """What a decoder met on its way."""

    errors: list[str] = field(default_factory=list)
    lost_frames: int = 0
    damaged_at: list[float] = field(default_factory=list)


@cache
def hardware_present() -> list[str]:
    """The kinds of decoding hardware that FFmpeg was built for and that decode a picture on this machine."""
    present = []
    for kind in (kind for kind in _HARDWARE if kind in hwdevices_available()):
        try:
            codec: Any = av.CodecContext.create("h264", "r", HWAccel(kind, allow_software_fallback=False))
        except _HARDWARE_ERRORS as error:
            log.debug("No %s decoding: %s", kind, error)
            continue
        if not codec.is_hwaccel:
            continue
        try:
            if not codec.decode(av.Packet(_TRIAL_PACKET)) + codec.decode(None):
                raise RuntimeError("it gave no picture")
            present.append(kind)
        except _HARDWARE_ERRORS as error:
            log.warning("Video is decoded without %s, which failed (%s). It goes on with the CPU.", kind, _why(error))
    return present


def hardware_decoder(path: Path) -> str | None:
    """The first kind of hardware that has a decoder for this file, and has not failed on it."""
    if not (kinds := [kind for kind in hardware_present() if path not in _failed_on.get(kind, ())]):
        return None
    with media.open_media(path) as container:
        stream = media.video_stream(container)
        configs: Any = stream.codec_context.codec.hardware_configs if stream else ()
        offered = {config.device_type.name for config in configs}
    return next((kind for kind in kinds if kind in offered), None)


def _why(error: BaseException) -> str:
    cause = error.__cause__ or error
    return getattr(cause, "strerror", None) or first_line(cause)


def sample_frames(
    path: Path,
    start: float,
    end: float,
    every: float,
    *,
    longest_side: int,
    hardware: bool = False,
    on_damage: media.OnDamage = lambda _: None,
    also: Sequence[float] = (),
    threads: int = 0,
) -> Iterator[Frame]:
    """One frame from each interval of `every` seconds in [start, end): a keyframe if one comes early enough.

    Those at the offsets in `also` come too. With no number of `threads`, the decoder takes every core.
    """

    def choosing() -> _Wanted:
        is_due = _one_per_interval(start, end, every)
        return lambda offset, is_keyframe: is_due(offset, is_keyframe) or is_among(offset, also)

    flaws = _Flaws()
    yield from _decode(path, start, end, choosing, longest_side, hardware, flaws, threads)
    for offset in flaws.damaged_at:
        on_damage(offset)


def is_among(offset: float, others: Sequence[float]) -> bool:
    """`others` must be in order."""
    nearest = bisect_left(others, offset - _SAME_FRAME_SECONDS)
    return nearest < len(others) and others[nearest] <= offset + _SAME_FRAME_SECONDS


def _one_per_interval(start: float, end: float, every: float) -> _Wanted:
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

    return wanted


def every_frame(path: Path, start: float, end: float, *, longest_side: int) -> Iterator[Frame]:
    return _read(path, start, end, lambda *_: True, longest_side, _Flaws())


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
    start, end = min(chosen), max(chosen) + 1e-3
    frames = _decode(path, start, end, lambda: lambda at, _: at in chosen, longest_side, hardware, _Flaws())
    return sorted(frames, key=lambda frame: frame.offset)


def _packets(container: Any, stream: VideoStream, origin: float, end: float) -> Iterator[tuple[float, Any]]:
    """Packets from the first keyframe on, with their times on screen, until none can be shown before `end`."""
    started = False
    for packet in _whole_frames(media.packets(container, stream), stream):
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
    # Before PyAV 18 the field order is not told. In a transport stream, only a field lasts half a frame.
    order = getattr(stream.codec_context, "field_order", None)
    is_interlaced = stream.container.format.name == "mpegts" if order is None else order > _PROGRESSIVE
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
    path: Path,
    start: float,
    end: float,
    choosing: Callable[[], _Wanted],
    longest_side: int,
    hardware: bool,
    here: _Flaws,
    threads: int = 0,
) -> Iterator[Frame]:
    """Hardware gives all of the frames or none, so that the CPU can start again without losing or repeating one.

    `here` gets the flaws that are the file's own.
    """
    if not (kind := hardware_decoder(path) if hardware else None):
        yield from _read(path, start, end, choosing(), longest_side, here, threads=threads)
        return
    there = _Flaws()
    try:
        frames = list(_read(path, start, end, choosing(), longest_side, there, kind))
    except _HARDWARE_ERRORS as error:
        there.errors.append(_why(error))
    if there.errors or there.lost_frames:
        frames = list(_read(path, start, end, choosing(), longest_side, here, threads=threads))
        # Damage and failing hardware raise the same errors. Only damage troubles the CPU too.
        if not here.errors and (there.errors or there.lost_frames > here.lost_frames):
            if kind not in _failed_on:
                reason = next(iter(there.errors), "it lost frames")
                log.warning("%s failed on %s (%s). The CPU decodes each file that it fails on.", kind, path, reason)
            _failed_on.setdefault(kind, set()).add(path)
    else:
        here.damaged_at = there.damaged_at
    yield from frames


def _read(
    path: Path,
    start: float,
    end: float,
    wanted: _Wanted,
    longest_side: int,
    flaws: _Flaws,
    kind: str | None = None,
    threads: int = 0,
) -> Iterator[Frame]:
    with media.open_media(path, HWAccel(kind, allow_software_fallback=False) if kind else None) as container:
        if not (stream := media.video_stream(container)):
            return
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        # Seeking goes by decoding time, which can pass a keyframe whose picture is shown only after `start`.
        media.seek(container, stream, start - 0.5)
        # Before PyAV 18, a frame that is copied back from the hardware keeps only its time.
        files_tags = _first_tags(path, path.stat().st_mtime_ns) if kind else None
        decoder = _LazyDecoder(stream, flaws)

        def shown(at: float, frame: av.VideoFrame) -> Frame:
            return Frame(max(at, 0.0), _picture(frame, files_tags or _Tags.of(frame, stream), longest_side))

        last, keyframe, is_alone = None, None, len(container.streams) == 1
        for offset, packet in _packets(container, stream, media.origin(container), end):
            errors, skipped = len(flaws.errors), is_alone and last is not None and _is_hole_between(last, packet)
            keep = start - 1e-6 <= offset < end and not packet.is_discard and wanted(offset, packet.is_keyframe)
            yield from starmap(shown, decoder.offer(packet, offset if keep else None))
            if skipped or len(flaws.errors) > errors:
                flaws.damaged_at.append(max(offset, start))
            last, keyframe = packet, packet if packet.is_keyframe else keyframe
        errors = len(flaws.errors)
        yield from starmap(shown, decoder.finish())
        flaws.lost_frames = decoder.awaited
        if len(flaws.errors) > errors or (keyframe is not None and _is_miscounted(container, stream, keyframe)):
            flaws.damaged_at.append(end)


def _is_miscounted(container: Any, stream: VideoStream, keyframe: Any) -> bool:
    """An AVI file's frames are timed by counting, so lost ones leave no gap. Its index then disagrees on a place."""
    if media.format_of(container) != "avi" or keyframe.dts is None or keyframe.pos is None:
        return False
    with suppress(av.FFmpegError):
        container.seek(keyframe.dts + 1, stream=stream)
        found = next(media.packets(container, stream), None)
        return bool(found and found.pos and found.pos < keyframe.pos)
    return False


def _is_hole_between(packet: Any, following: Any) -> bool:
    """Whether FFmpeg passed over both bytes and time, as it does at damage. A still picture takes only time."""
    if None in (packet.pos, following.pos) or following.pos - packet.pos - packet.size < _HOLE_BYTES:
        return False
    return bool((following.pts - packet.pts - (packet.duration or 0)) * packet.time_base > _HOLE_SECONDS)


@lru_cache(256)
def _first_tags(path: Path, modified: int) -> _Tags | None:
    """Those of the first frame that the CPU can decode. `modified` keeps a replaced file from getting its old ones."""
    with media.open_media(path) as container:
        if stream := media.video_stream(container):
            for _, packet in _packets(container, stream, 0, math.inf):
                with suppress(av.InvalidDataError):
                    for frame in stream.codec_context.decode(packet):
                        return _Tags.of(frame, stream)
            for frame in stream.codec_context.decode(None):
                return _Tags.of(frame, stream)
    return None


class _LazyDecoder:
    """Holds packets back until a wanted frame needs them, and drops those that none will."""

    def __init__(self, stream: VideoStream, flaws: _Flaws) -> None:
        self._codec, self._flaws = stream.codec_context, flaws
        self._group: list[Any] = []
        self._earlier: list[Any] = []
        self._fed = 0
        self._follows_on = False
        """Whether the decoder has had all of the earlier group."""
        self._wanted: dict[int, float] = {}

    @property
    def awaited(self) -> int:
        """How many wanted frames have not come out."""
        return len(self._wanted)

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
        except av.FFmpegError as error:
            self._flaws.errors.append(_why(error))
            return  # A damaged packet costs its own frames, not the recording.
        for frame in frames:
            if frame.is_corrupt:
                self._flaws.errors.append("a picture was damaged")
            if frame.pts in self._wanted:
                yield self._wanted.pop(frame.pts), frame


def _picture(frame: av.VideoFrame, tags: _Tags, longest_side: int) -> Picture:
    shown_width = frame.width * tags.pixel_width
    scale = min(1.0, longest_side / max(shown_width, frame.height))
    width, height = max(1, round(shown_width * scale)), max(1, round(frame.height * scale))
    frame.colorspace, frame.color_range = tags.colorspace, tags.color_range
    # Before PyAV 17, full range is read only from the name of a pixel format, and hardware's formats do not say it.
    full_range = _FULL_RANGE if tags.color_range == _FULL_RANGE else None
    pixels = frame.to_ndarray(
        width=width, height=height, format="rgb24", interpolation="AREA", src_color_range=full_range
    )
    a, b, c, d = tags.matrix
    if abs(b) + abs(c) > abs(a) + abs(d):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    upright = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return tone_map(np.ascontiguousarray(upright, dtype=np.uint8), tags.transfer)
