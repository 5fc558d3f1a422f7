"""What a file is, without indexing it."""

import hashlib
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer
from PIL import ExifTags

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.media.pictures import open_photo
from egoscout.media.start_time import TimeSource, start_time
from egoscout.media.timeline import read_subtitles, read_timeline
from egoscout.time import offset_of

Kind = Literal["video", "audio", "photo", "timeline", "subtitles"]

VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".m4v",
    ".mkv",
    ".webm",
    ".avi",
    ".mts",
    ".m2ts",
    ".ts",
    ".3gp",
    ".mpg",
    ".mpeg",
    ".wmv",
)
AUDIO_SUFFIXES = (".m4a", ".wav", ".mp3", ".aac", ".flac", ".ogg", ".opus", ".amr", ".wma", ".aiff", ".caf")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
TIMELINE_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = VIDEO_SUFFIXES + AUDIO_SUFFIXES + PHOTO_SUFFIXES + SUBTITLE_SUFFIXES + TIMELINE_SUFFIXES

MAX_PIXELS = 8192 * 8192
MAX_SECONDS = 7 * 86400
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 16


@dataclass(frozen=True)
class Probe:
    kind: Kind
    start: float
    duration: float
    utc_offset: int
    time_source: TimeSource
    has_sound: bool = False


def fingerprint(path: Path) -> str:
    """Identity by content. Text is hashed whole; a recording by its size and by samples from end to end."""
    size = path.stat().st_size
    digest = hashlib.blake2b(str(size).encode(), digest_size=16)
    with path.open("rb") as file:
        if size <= _SAMPLES * _SAMPLE_BYTES or path.suffix.lower() in TIMELINE_SUFFIXES + SUBTITLE_SUFFIXES:
            while block := file.read(1 << 20):
                digest.update(block)
        else:
            for sample in range(_SAMPLES):
                file.seek((size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def probe(path: Path, zone: tzinfo) -> Probe:
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise UnreadableFileError("it is empty. Copy it again")
    if suffix in TIMELINE_SUFFIXES:
        lines, utc_offset = read_timeline(path, zone)
        return Probe(
            "timeline", lines[0].start, max(line.end for line in lines) - lines[0].start, utc_offset, "timeline"
        )
    if suffix in SUBTITLE_SUFFIXES:
        return _probe_subtitles(path, zone)
    if suffix in PHOTO_SUFFIXES:
        with open_photo(path) as photo:
            exif = photo.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = f"{exif.get(ExifTags.Base.DateTimeOriginal, '')}{exif.get(ExifTags.Base.OffsetTimeOriginal, '')}"
        return _dated("photo", path, {"exif": taken.replace("\0", "")}, 0.0, zone)
    with media.open_media(path) as container:
        video, sound = media.video_stream(container), media.audio_stream(container)
        if not video and not sound:
            raise UnreadableFileError("it holds no video or sound that can be decoded. Convert it to H.264 MP4")
        if video and video.width * video.height > MAX_PIXELS:
            raise UnreadableFileError(f"its frames are over {MAX_PIXELS // 10**6} megapixels. Scale it down")
        if not 0 < (duration := _duration(container)) <= MAX_SECONDS:
            raise UnreadableFileError(f"it claims to last {duration:.0f} s, not between 0 and 7 days. Remux it")
        if video and next(container.decode(video), None) is None:
            raise UnreadableFileError("none of its frames can be decoded. Copy it from the camera again")
        tags = {key.lower(): value for key, value in container.metadata.items()}
        return _dated("video" if video else "audio", path, tags, duration, zone, has_sound=sound is not None)


def namesakes(path: Path) -> list[Path]:
    """Files that differ only in their suffix, or by a language code before it, as in walk.mp4 and walk.en.srt."""

    def stems(file: Path) -> set[str]:
        is_subtitles = file.suffix.lower() in SUBTITLE_SUFFIXES
        return {file.stem.lower(), Path(file.stem).stem.lower() if is_subtitles else file.stem.lower()}

    return sorted(other for other in path.parent.iterdir() if other != path and stems(other) & stems(path))


def _probe_subtitles(path: Path, zone: tzinfo) -> Probe:
    duration = max((line.end for line in read_subtitles(path)), default=0.0)
    for other in namesakes(path):
        if other.suffix.lower() in VIDEO_SUFFIXES + AUDIO_SUFFIXES:
            owner = probe(other, zone)
            return Probe("subtitles", owner.start, duration, owner.utc_offset, owner.time_source)
    return _dated("subtitles", path, {}, duration, zone)


def _dated(
    kind: Kind, path: Path, tags: dict[str, str], duration: float, zone: tzinfo, *, has_sound: bool = False
) -> Probe:
    began = start_time(path, tags, duration, zone)
    return Probe(kind, began.moment.timestamp(), duration, offset_of(began.moment), began.source, has_sound)


def _duration(container: InputContainer) -> float:
    if container.duration:
        return container.duration / av.time_base
    # A recorder that was cut off, or that streams, never wrote the length.
    stamps = (float(p.pts * p.time_base) for p in container.demux() if p.pts is not None and p.time_base)
    return max(stamps, default=0.0) - media.origin(container)
