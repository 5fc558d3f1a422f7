"""Opening a media file, and choosing its streams."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
from av.audio.stream import AudioStream
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from egoscout.errors import UnreadableFileError
from egoscout.media.headers import has_sound_past_its_header, is_chained_ogg

# A playlist or script under a video's name would make FFmpeg open other files or hosts.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,dv,wav,w64,mp3,aac,flac,ogg,amr,aiff,caf"
_ONLY_THIS_FILE = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
# Cameras write tags in any encoding. PyAV refuses those that are not UTF-8 until version 19, which drops this option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
MPEG_FORMATS = ("mpegts", "mpeg")
# Each try gets 64 kB further through a transport stream.
_MOST_RETRIES = 10_000

OnDamage = Callable[[float], object]
"""Is told the offset of a place that cannot be read."""


def open_input(address: str, **options: Any) -> InputContainer:
    """`av.open` for reading, alike in every version of PyAV."""
    container: InputContainer = av.open(address, "r", **options, **_ANY_TAGS)
    return container


@contextmanager
def open_media(path: Path, hardware: HWAccel | None = None, **options: str) -> Iterator[InputContainer]:
    """FFmpeg's errors, on opening or in the body, become an UnreadableFileError."""
    try:
        with open_input(f"file:{path}", container_options=options | _ONLY_THIS_FILE, hwaccel=hardware) as container:
            yield container
    except (FileNotFoundError, PermissionError) as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror}). Check the disk and permissions") from error
    except (av.FFmpegError, OSError) as error:
        raise UnreadableFileError(
            f"it is damaged, cut short or not a recording ({error.strerror}). Copy it from the camera again"
        ) from error


@contextmanager
def open_sound(path: Path) -> Iterator[InputContainer]:
    """As `open_media`, but a WAV file is read to its end even if its header was never finished."""
    with open_media(path) as container:
        if format_of(container) != "wav" or not has_sound_past_its_header(path):
            yield container
            return
    with open_media(path, ignore_length="1") as container:
        yield container


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def must_be_counted(container: InputContainer, path: Path) -> bool:
    """Whether a time in this file's sound is found only by adding up the packets before it.

    Chained Ogg starts its clock again. Raw AAC has none, and any tag or damage in it puts FFmpeg's seeking out.
    """
    kind = format_of(container)
    return (kind == "aac" and skipped_bytes(path) > 0) or (kind == "ogg" and is_chained_ogg(path))


def skipped_bytes(path: Path) -> int:
    """How much of a raw AAC file FFmpeg passes over, which it does with no error and no gap in time."""
    status = path.stat()
    return _skipped_bytes(path, status.st_size, status.st_mtime_ns)


@lru_cache(256)
def _skipped_bytes(path: Path, size: int, modified: int) -> int:
    """`modified` keeps a replaced file from getting its old count."""
    with open_media(path) as container:
        found = packets(container)
        if (first := next(found, None)) is None:
            return 0
        return int(size - (first.pos or 0) - first.size - sum(each.size for each in found))


def seconds_in(packet: Any) -> float:
    return float(packet.duration * packet.time_base) if packet.duration else 0.0


def video_stream(container: InputContainer) -> VideoStream | None:
    """The largest moving picture, which need not be first. Cover art is not one."""
    moving = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    return max(moving, key=lambda stream: stream.codec_context.width * stream.codec_context.height, default=None)


def audio_streams(container: InputContainer) -> list[AudioStream]:
    """Those that can be decoded, the default one first."""
    streams = (stream for stream in container.streams.audio if stream.codec_context is not None)
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)


def audio_stream(container: InputContainer) -> AudioStream | None:
    return next(iter(audio_streams(container)), None)


def packets(container: InputContainer, *streams: VideoStream | AudioStream) -> Iterator[Any]:
    """As `container.demux`, but it reads on past damage."""
    failures = 0
    while failures < _MOST_RETRIES:
        try:
            for packet in container.demux(*streams):
                failures = 0
                yield packet
            return
        except (av.InvalidDataError, av.error.BlockingIOError):
            failures += 1


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that counts as the recording's start."""
    return (container.start_time or 0) / av.time_base


def seek(container: InputContainer, stream: VideoStream | AudioStream, offset: float) -> None:
    """Moves to a keyframe at or before `offset`."""
    # MPEG streams have no index: a seek lands on any packet, so it must land a whole group of pictures early.
    early = offset - (12 if format_of(container) in MPEG_FORMATS else 0)
    if early > 0 and stream.time_base:
        try:
            container.seek(int((origin(container) + early) / stream.time_base), stream=stream)
        except PermissionError:
            # FFmpeg's word for a failed seek. Some cameras' AVI files can be sought only by their pictures.
            # In an MPEG stream it fails only at damage, which must be read through.
            if format_of(container) in MPEG_FORMATS:
                container.seek(0, unsupported_byte_offset=True)
            else:
                container.seek(int((origin(container) + max(early - 2, 0)) * av.time_base))
