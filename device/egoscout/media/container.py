"""Opening a media file, and choosing its streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.audio.stream import AudioStream
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from egoscout.errors import UnreadableFileError

# A playlist or script under a video's name would make FFmpeg open other files or hosts.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,dv,wav,w64,mp3,aac,flac,ogg,amr,aiff,caf"
_ONLY_THIS_FILE = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
# Cameras write tags in any encoding. PyAV refuses those that are not UTF-8 until version 19, which drops this option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_input(address: str, **options: Any) -> InputContainer:
    """`av.open` for reading, alike in every version of PyAV."""
    container: InputContainer = av.open(address, "r", **options, **_ANY_TAGS)
    return container


@contextmanager
def open_media(path: Path, hardware: HWAccel | None = None) -> Iterator[InputContainer]:
    """FFmpeg's errors, on opening or in the body, become an UnreadableFileError."""
    try:
        with open_input(f"file:{path}", container_options=_ONLY_THIS_FILE, hwaccel=hardware) as container:
            yield container
    except (FileNotFoundError, PermissionError) as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror}). Check the disk and permissions") from error
    except (av.FFmpegError, OSError) as error:
        raise UnreadableFileError(
            f"it is damaged, cut short or not a recording ({error.strerror}). Copy it from the camera again"
        ) from error


def video_stream(container: InputContainer) -> VideoStream | None:
    """The largest moving picture, which need not be first. Cover art is not one."""
    moving = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    return max(moving, key=lambda stream: stream.codec_context.width * stream.codec_context.height, default=None)


def audio_stream(container: InputContainer) -> AudioStream | None:
    return next((stream for stream in container.streams.audio if stream.codec_context is not None), None)


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that counts as the recording's start."""
    return (container.start_time or 0) / av.time_base


def seek(container: InputContainer, stream: VideoStream | AudioStream, offset: float) -> None:
    """Moves to a keyframe at or before `offset`."""
    # MPEG streams have no index: a seek lands on any packet, so it must land a whole group of pictures early.
    early = offset - (12 if container.format.name in ("mpegts", "mpeg") else 0)
    if early > 0 and stream.time_base:
        try:
            container.seek(int((origin(container) + early) / stream.time_base), stream=stream)
        except PermissionError:
            # FFmpeg's word for a failed seek. Some cameras' AVI files can be sought only by their pictures.
            container.seek(int((origin(container) + max(early - 2, 0)) * av.time_base))
