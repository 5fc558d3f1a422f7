"""What a GoPro file says about its time: the GPS track, and its place among a recording's chapters."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import av
from av.container import InputContainer

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media

# A packet holds about a second, and a camera that has just been switched on needs minutes to find its satellites.
_PACKETS_READ = 600
_DEEPEST = 4
_LEAST_FIX = 2
_GPS9 = struct.Struct(">7l2H")
_GPS9_EPOCH = datetime(2000, 1, 1, tzinfo=timezone.utc)
_NAME = re.compile(r"(?i)(?:(?P<series>G[XHS]|GP)(?P<chapter>\d\d)|GOPR)(?P<recording>\d{4})")


@dataclass(frozen=True)
class Fix:
    """The true time at an offset in the file."""

    offset: float
    moment: datetime

    def start(self, speed: float) -> datetime:
        """When the file began, if each of its seconds covers `speed` real ones."""
        return self.moment - timedelta(seconds=self.offset * speed)


def is_gopro_name(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.stem))


def gps_fixes(container: InputContainer) -> Iterator[Fix]:
    """The GPS readings that have a fix. There are none if the first is long in coming."""
    track = next((s for s in container.streams.data if "GoPro MET" in s.metadata.get("handler_name", "")), None)
    has_fix = False
    for number, packet in enumerate(container.demux(track) if track else ()):
        if packet.pts is not None and packet.time_base and (moment := gps_time(bytes(packet))):
            has_fix = True
            yield Fix(float(packet.pts * packet.time_base), moment)
        elif not has_fix and number >= _PACKETS_READ:
            return


def gps_time(payload: bytes) -> datetime | None:
    fields = dict(_fields(payload))
    try:
        if b"GPS9" in fields:
            *_, days, milliseconds, _, fix = _GPS9.unpack_from(fields[b"GPS9"])
            moment = _GPS9_EPOCH + timedelta(days=days, milliseconds=milliseconds)
        elif b"SYST" in fields:
            # On a Karma drone: its uptime, then the milliseconds since 1970 that it has from GPS.
            milliseconds, fix = struct.unpack_from(">8xQ", fields[b"SYST"])[0], _LEAST_FIX
            moment = datetime.fromtimestamp(milliseconds / 1000, timezone.utc)
        else:
            fix = int.from_bytes(fields[b"GPSF"], "big")
            moment = datetime.strptime(fields[b"GPSU"].decode() + "Z", "%y%m%d%H%M%S.%f%z")
    except (KeyError, ValueError, OverflowError, OSError, struct.error):
        return None
    return moment if fix >= _LEAST_FIX and 2010 < moment.year < 2100 else None


def _fields(data: bytes, depth: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """GPMF is a key, a type, a size and a count, then that many bytes padded to four. Type 0 nests."""
    position = 0
    while position + 8 <= len(data):
        key, kind, size, count = struct.unpack_from(">4sBBH", data, position)
        value = data[position + 8 : position + 8 + size * count]
        if kind:
            yield key, value
        elif depth < _DEEPEST:
            yield from _fields(value, depth + 1)
        position += 8 + -(-size * count // 4) * 4


def earlier_chapters(path: Path) -> list[float | None]:
    """The length of each chapter before this one, or None for one that is not beside it."""
    if not (name := _NAME.fullmatch(path.stem)) or not name["series"]:
        return []
    series, recording = name["series"], name["recording"]
    stems = [f"{series}{chapter:02}{recording}" for chapter in range(1, int(name["chapter"]))]
    if series.upper() == "GP":
        stems.insert(0, ("GOPR" if series.isupper() else "gopr") + recording)
    return [_length(path.with_stem(stem)) for stem in stems]


def _length(path: Path) -> float | None:
    try:
        with media.open_media(path) as container:
            return container.duration / av.time_base if container.duration else None
    except UnreadableFileError:
        return None
