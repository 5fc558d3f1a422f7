"""What a file is, without indexing it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Literal

from av.container import InputContainer
from PIL import ExifTags

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.media.avchd import recorded_time
from egoscout.media.camera import camera_name
from egoscout.media.gopro import gps_start
from egoscout.media.pictures import open_photo
from egoscout.media.start_time import TimeSource, start_time
from egoscout.media.subtitles import read_subtitles, remarks_on_subtitles, subtitled_file
from egoscout.media.suffixes import PHOTO_SUFFIXES, SUBTITLE_SUFFIXES, TIMELINE_SUFFIXES
from egoscout.media.timeline import read_timeline
from egoscout.media.tracks import length_of, remarks_on
from egoscout.time import ClockChanges, Span, clock_changes, offset_of

Kind = Literal["video", "audio", "photo", "timeline", "subtitles"]

MAX_PIXELS = 8192 * 8192
MAX_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Probe:
    kind: Kind
    start: float
    duration: float
    utc_offset: int
    time_source: TimeSource
    has_sound: bool = False
    camera: str = ""
    speed: float = 1.0
    """The real seconds that one second of a silent time-lapse covers. `duration` is in real seconds."""
    clock_changes: ClockChanges = ()
    remarks: tuple[str, ...] = ()
    """What the owner should know: a part that cannot be read, or why a time is doubtful. Each is a clause."""


def probe(path: Path, zone: tzinfo) -> Probe:
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise UnreadableFileError("it is empty. Copy it again")
    if suffix in TIMELINE_SUFFIXES:
        return _probe_timeline(path, zone)
    if suffix in SUBTITLE_SUFFIXES:
        return _probe_subtitles(path, zone)
    if suffix in PHOTO_SUFFIXES:
        with open_photo(path) as photo:
            main, exif = photo.getexif(), photo.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = f"{exif.get(ExifTags.Base.DateTimeOriginal, '')}{exif.get(ExifTags.Base.OffsetTimeOriginal, '')}"
        tags = {"exif": taken, "make": main.get(ExifTags.Base.Make, ""), "model": main.get(ExifTags.Base.Model, "")}
        return _dated("photo", path, {key: str(value).replace("\0", "") for key, value in tags.items()}, 0.0, zone)
    with media.open_media(path) as container:
        video, sound = media.video_stream(container), media.audio_stream(container)
        if not video and not sound:
            raise UnreadableFileError("it holds no video or sound that can be decoded. Convert it to H.264 MP4")
        if video and video.codec_context.width * video.codec_context.height > MAX_PIXELS:
            raise UnreadableFileError(f"its frames are over {MAX_PIXELS // 10**6} megapixels. Scale it down")
        if not 0 < (duration := length_of(path)) <= MAX_SECONDS:
            raise UnreadableFileError(f"it claims to last {duration:.0f} s, not between 0 and 7 days. Remux it")
        tags = {key.lower(): value for key, value in container.metadata.items()}
    # Each of these reads from the file's first packet.
    if video:
        with media.open_media(path) as container:
            tags |= _first_frame_tags(container)
    with media.open_media(path) as container:
        gps = gps_start(container)
    found = _dated("video" if video else "audio", path, tags, duration, zone, has_sound=sound is not None, gps=gps)
    return replace(found, remarks=remarks_on(path))


def _first_frame_tags(container: InputContainer) -> dict[str, str]:
    """Also proves that a frame can be decoded."""
    moment, stream = None, media.video_stream(container)
    for packet in container.demux(stream) if stream else ():
        moment = moment or recorded_time(bytes(packet))
        if packet.decode():
            return {"avchd": moment.isoformat()} if moment else {}
    raise UnreadableFileError("none of its frames can be decoded. Copy it from the camera again")


def _probe_timeline(path: Path, zone: tzinfo) -> Probe:
    lines, utc_offset = read_timeline(path, zone)
    start, end = lines[0].start, max(line.end for line in lines)
    changes = [
        (line.start - start, line.utc_offset) for last, line in pairwise(lines) if line.utc_offset != last.utc_offset
    ]
    return Probe("timeline", start, end - start, utc_offset, "timeline", clock_changes=tuple(changes))


def _probe_subtitles(path: Path, zone: tzinfo) -> Probe:
    duration = max((line.end for line in read_subtitles(path)), default=0.0)
    if other := subtitled_file(path):
        # Beside a file that is damaged or still arriving, they keep a time of their own until it can be read.
        with suppress(UnreadableFileError):
            owner = probe(other, zone)
            remarks = remarks_on_subtitles(path, owner.duration / owner.speed)
            return Probe("subtitles", owner.start, duration, owner.utc_offset, owner.time_source, remarks=remarks)
    return replace(_dated("subtitles", path, {}, duration, zone), remarks=remarks_on_subtitles(path, None))


def _dated(
    kind: Kind,
    path: Path,
    tags: dict[str, str],
    duration: float,
    zone: tzinfo,
    *,
    has_sound: bool = False,
    gps: datetime | None = None,
) -> Probe:
    began = start_time(path, tags, duration, zone, gps)
    moment, camera = began.moment, camera_name(path, tags)
    start, utc_offset = moment.timestamp(), offset_of(moment)
    changes = clock_changes(Span(start, start + duration), utc_offset, zone)
    return Probe(kind, start, duration, utc_offset, began.source, has_sound, camera, clock_changes=changes)
