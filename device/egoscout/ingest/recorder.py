"""Recording a USB camera or a network stream into a folder, through lost connections and a full disk."""

import logging
import math
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av
from av.container import InputContainer
from filelock import FileLock, Timeout

from egoscout.errors import InputError
from egoscout.media import container as media
from egoscout.media.segments import Segment, publish

log = logging.getLogger(__name__)

SCHEMES = ("rtsp", "rtsps", "http", "https", "tcp")
SILENCE_SECONDS, RETRY_SECONDS = 10, 2
LEAST_FREE_BYTES = 200_000_000
# Beyond this, the stream's own clock has drifted or jumped, and the machine's is taken again.
DRIFT_SECONDS = 10
_USUAL_FRAME_SECONDS = 1 / 30


@dataclass(frozen=True)
class Source:
    address: str
    format: str | None
    options: dict[str, str]
    label: str
    """The address without its password, path or query, any of which may be a secret."""

    @classmethod
    def named(cls, text: str) -> "Source":
        text = text.strip()
        if text.isdecimal() or text.startswith("/dev/"):
            if sys.platform == "darwin":
                return cls(f"{text}:none", "avfoundation", {"framerate": "30"}, f"camera {text}")
            device = f"/dev/video{text}" if text.isdecimal() else text
            return cls(device, "v4l2", {}, device)
        with suppress(ValueError):
            if (url := urlsplit(text)).scheme in SCHEMES and url.hostname:
                options = {"rtsp_transport": "tcp", "protocol_whitelist": ",".join((*SCHEMES, "tls", "rtp"))}
                address = url.scheme + text[len(url.scheme) :]
                return cls(address, None, options, f"{url.scheme}://{url.netloc.rpartition('@')[2]}")
        raise InputError("That is not a camera. Give a number, a device such as /dev/video0, or an rtsp:// address.")


@dataclass
class Recorder:
    source: Source
    folder: Path
    zone: tzinfo
    name: str = "camera"
    segment_seconds: float = 30
    should_stop: Callable[[], bool] = lambda: False

    def segments(self, seconds: float = math.inf) -> Iterator[Path]:
        """Yields each finished file, first those that a crash left behind. It waits for a source that is not there."""
        if not re.fullmatch(r"[^\W_][\w-]{0,39}", self.name):
            raise InputError("A camera's name has up to 40 letters, digits and dashes. Change --name.")
        self.folder.mkdir(parents=True, exist_ok=True)
        deadline, trouble, said = time.monotonic() + seconds, "", ""

        def is_over() -> bool:
            return self.should_stop() or time.monotonic() >= deadline

        try:
            lock = FileLock(self.folder / f".{self.name}.lock", mode=0o600).acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"'{self.name}' is being recorded into {self.folder}. Give another --name.") from error
        with lock:
            while True:
                yield from self._publish()
                if is_over():
                    return
                if trouble:
                    if trouble != said:
                        log.warning("%s", said := trouble)
                    time.sleep(RETRY_SECONDS)
                try:
                    for path in self._one_connection(is_over):
                        said = ""
                        yield path
                    trouble = f"{self.source.label} stopped sending. Reconnecting."
                except (av.FFmpegError, OSError) as error:
                    trouble = f"Cannot record {self.source.label}: {error.strerror}. Trying again until it works."

    def _publish(self) -> Iterator[Path]:
        partials = self.folder.glob(f".{self.name}_{'[0-9]' * 8}_{'[0-9]' * 6}.mkv.part")
        return filter(None, map(publish, sorted(partials)))

    def _one_connection(self, is_over: Callable[[], bool]) -> Iterator[Path]:
        source = self.source
        self._check_room()
        with media.open_input(
            source.address, format=source.format, options=source.options, timeout=SILENCE_SECONDS
        ) as container:
            yield from self._split(container, is_over)

    def _split(self, container: InputContainer, is_over: Callable[[], bool]) -> Iterator[Path]:
        video, audio = media.video_stream(container), media.audio_stream(container)
        if not (streams := [stream for stream in (video, audio) if stream]):
            return
        segment, clock_at_zero = None, -math.inf
        try:
            for packet in _stamped(container.demux(streams)):
                if is_over():
                    break
                at = float(packet.pts * packet.time_base)
                is_due = segment is None or not 0 <= at - segment.zero < self.segment_seconds
                if is_due and packet.is_keyframe and packet.stream is streams[0]:
                    finished, segment = segment, None
                    if finished:
                        finished.close()
                        yield from self._publish()
                    self._check_room()
                    if abs(time.time() - clock_at_zero - at) > DRIFT_SECONDS:
                        clock_at_zero = time.time() - at
                    began = datetime.fromtimestamp(clock_at_zero + at, self.zone)
                    segment = Segment(self.folder, self.name, began, at, video, audio)
                if segment:
                    segment.write(packet)
        finally:
            if segment:
                segment.close()

    def _check_room(self) -> None:
        if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            raise OSError(0, f"the disk of {self.folder} is full")


def _stamped(packets: Iterable[Any]) -> Iterator[Any]:
    """RTSP's first keyframe comes with no time. Without it, nothing up to the next one could be decoded."""
    held = None
    for packet in packets:
        if packet.pts is None:
            held = packet if packet.is_keyframe else held
            continue
        if held is not None and held.stream is packet.stream:
            following = packet.pts if packet.dts is None else packet.dts
            held.pts = held.dts = following - (packet.duration or round(_USUAL_FRAME_SECONDS / packet.time_base))
            yield held
            held = None
        yield packet
