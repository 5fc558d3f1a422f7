"""What a file is, without indexing it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Literal

from av.container import InputContainer
from PIL import ExifTags

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.media.avchd import recorded_time
from egoscout.media.camera import camera_name
from egoscout.media.clock_readings import TimeSource
from egoscout.media.gopro import gps_fixes
from egoscout.media.pictures import open_photo
from egoscout.media.start_time import RETIME_ADVICE, StartTime, start_time
from egoscout.media.subtitles import read_subtitles, remarks_on_subtitles, subtitled_file
from egoscout.media.suffixes import PHOTO_SUFFIXES, SUBTITLE_SUFFIXES, TIMELINE_SUFFIXES
from egoscout.media.text_file import remarks_on_encoding
from egoscout.media.time_lapse import pace_of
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
    return _probe_photo(path, zone) if suffix in PHOTO_SUFFIXES else _probe_media(path, zone)


def _probe_photo(path: Path, zone: tzinfo) -> Probe:
    with open_photo(path) as photo:
        found = {**photo.getexif(), **photo.getexif().get_ifd(ExifTags.IFD.Exif)}

    def text(tag: ExifTags.Base) -> str:
        return str(found.get(tag, "")).replace("\0", "")

    # A camera that does not know its zone leaves the digits of the offset blank.
    taken = text(ExifTags.Base.DateTimeOriginal) + text(ExifTags.Base.OffsetTimeOriginal).strip(" :")
    tags = {"exif": taken, "make": text(ExifTags.Base.Make), "model": text(ExifTags.Base.Model)}
    return _dated("photo", path, tags, 0.0, zone, start_time(path, tags, 0.0, zone))


def _probe_media(path: Path, zone: tzinfo) -> Probe:
    with media.open_media(path) as container:
        video, has_sound = media.video_stream(container), media.audio_stream(container) is not None
        if not video and not has_sound:
            raise UnreadableFileError("it holds no video or sound that can be decoded. Convert it to H.264 MP4")
        if video and video.codec_context.width * video.codec_context.height > MAX_PIXELS:
            raise UnreadableFileError(f"its frames are over {MAX_PIXELS // 10**6} megapixels. Scale it down")
        if not 0 < (length := length_of(path)) <= MAX_SECONDS:
            raise UnreadableFileError(f"it claims to last {length:.0f} s, not between 0 and 7 days. Remux it")
        picture_length = float(video.duration * video.time_base) if video and video.duration and video.time_base else 0
        tags = {key.lower(): value for key, value in container.metadata.items()}
        pace = pace_of(container, tags)
    # Each of these reads from the file's first packet.
    if video:
        with media.open_media(path) as container:
            tags |= _first_frame_tags(container)
    with media.open_media(path) as container:
        fix = next(gps_fixes(container), None)

    # Other tracks can outlast the picture, which a time-lapse's rate would magnify.
    real_length = length if pace.speed == 1 else (picture_length or length) * pace.speed
    speed, remarks = pace.speed, pace.remarks
    if pace.speed != 1 and (has_sound or real_length > MAX_SECONDS):
        kind = "a time-lapse" if pace.speed > 1 else "slow motion"
        speed, remarks = 1.0, (f"it is {kind} that covers {real_length:.0f} s, but is timed as it plays",)
    gps = fix.start(pace.speed) if fix else None
    began = start_time(path, tags, min(real_length, MAX_SECONDS), zone, gps, pace.speed)
    found = _dated("video" if video else "audio", path, tags, length if speed == 1 else real_length, zone, began)
    return replace(found, has_sound=has_sound, speed=speed, remarks=(*found.remarks, *remarks, *remarks_on(path)))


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
    remarks = remarks_on_encoding(path)
    return Probe("timeline", start, end - start, utc_offset, "timeline", clock_changes=tuple(changes), remarks=remarks)


def _probe_subtitles(path: Path, zone: tzinfo) -> Probe:
    duration = max((line.end for line in read_subtitles(path)), default=0.0)
    if other := subtitled_file(path):
        # Beside a file that is damaged or still arriving, they keep a time of their own until it can be read.
        with suppress(UnreadableFileError):
            owner = probe(other, zone)
            remarks = remarks_on_subtitles(path, owner.duration / owner.speed)
            if owner.speed != 1:
                remarks += (
                    "its recording does not play at the pace of life, so its lines are not at their true times",
                )
            return Probe("subtitles", owner.start, duration, owner.utc_offset, owner.time_source, remarks=remarks)
    found = _dated("subtitles", path, {}, duration, zone, start_time(path, {}, duration, zone))
    return replace(found, remarks=found.remarks + remarks_on_subtitles(path, None))


def _dated(kind: Kind, path: Path, tags: dict[str, str], duration: float, zone: tzinfo, began: StartTime) -> Probe:
    start, utc_offset = began.moment.timestamp(), offset_of(began.moment)
    return Probe(
        kind=kind,
        start=start,
        duration=duration,
        utc_offset=utc_offset,
        time_source=began.source,
        camera=camera_name(path, tags),
        clock_changes=clock_changes(Span(start, start + duration), utc_offset, zone),
        remarks=(f"{began.doubt}. {RETIME_ADVICE}",) if began.doubt else (),
    )
