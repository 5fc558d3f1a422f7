"""How long a file's picture and sound last, and which parts of it are left out."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from egoscout.media import container as media
from egoscout.media.headers import codec_tags, has_sound_past_its_header

# Encoders pad the end, so a stated length this near the true one is right.
_PADDING_SECONDS = 0.25
_CUT_SECONDS = 2
_CLOCK_CHECKS = 32
# No more of a raw AAC file than this is the tags between its packets.
_TAG_SHARE, _TAG_BYTES = 0.005, 4096
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
# Apple's spatial sound. Its devices write the same sound beside it as AAC.
_SPATIAL_TWIN = "apac"


def length_of(path: Path) -> float:
    """The seconds that a video or audio file lasts, whatever its header says."""
    with media.open_sound(path) as container:
        stated = (container.duration or 0) / av.time_base
        if stated and media.format_of(container) in media.MPEG_FORMATS:
            return stated  # FFmpeg has read it from the last packets.
        is_exact = _states_exact_length(container)
    found = _found_length(path)
    # A copy that is cut short keeps its recorded length, since its start may be counted back from its end.
    is_right = found < stated + _PADDING_SECONDS and (is_exact or found > stated - _PADDING_SECONDS)
    return stated if stated and is_right else found


def _states_exact_length(container: InputContainer) -> bool:
    """Any other length may be FFmpeg's guess from the bit rate."""
    if media.format_of(container) == "matroska":
        # Its tracks have no lengths but guessed ones.
        return any(stream.duration is None for stream in container.streams)
    return media.format_of(container) in ("mov", "flac")


def _found_length(path: Path) -> float:
    """Where the last packet ends. If the stated length is right, only the last second or so is read."""
    with media.open_sound(path) as container:
        origin = media.origin(container)
        if media.must_be_counted(container, path) and (sound := media.audio_stream(container)):
            return sum(map(media.seconds_in, media.packets(container, sound)))
        if container.duration and (stream := media.video_stream(container) or media.audio_stream(container)):
            with suppress(av.FFmpegError):
                media.seek(container, stream, container.duration / av.time_base - 1)
                if end := _last_end(media.packets(container)):
                    return end - origin
    with media.open_sound(path) as container:
        return _last_end(media.packets(container)) - origin


def _last_end(packets: Iterable[Any]) -> float:
    end = 0.0
    with suppress(av.FFmpegError):  # Some formats fail where a file is cut off.
        for packet in packets:
            stamp = packet.dts if packet.pts is None else packet.pts
            # A trimmed video keeps packets past its end, to be decoded but not shown.
            if stamp is not None and not packet.is_discard and packet.stream.type in ("video", "audio"):
                end = max(end, float(stamp * packet.time_base) + media.seconds_in(packet))
    return end


def remarks_on(path: Path) -> tuple[str, ...]:
    """A clause for each part of a video or audio file that is not indexed."""
    with media.open_media(path) as container:
        remarks = [*_on_pictures(container), *_on_sound(container, path), *_on_length(container, path)]
    return tuple(remarks)


def damage_remark(part: str) -> str:
    return f"some of its {part} is damaged or missing, and only the rest is indexed. Copy it from the camera again"


def _on_pictures(container: InputContainer) -> Iterable[str]:
    indexed = media.video_stream(container)
    for number, stream in enumerate(container.streams.video):
        if stream is indexed or stream.disposition & _STILLS or stream.frames == 1:
            continue
        if stream.codec_context is None:
            yield f"its picture track {number + 1} cannot be decoded, so it is not indexed. Convert it to H.264"
        else:
            split = f"ffmpeg -i FILE -map 0:v:{number} -map_metadata 0 -c copy NEW.mp4"
            yield f"its picture track {number + 1} is not indexed. Split it into its own file with '{split}'"


def _on_sound(container: InputContainer, path: Path) -> Iterable[str]:
    tracks, has_sound = container.streams.audio, media.audio_stream(container) is not None
    for number, stream in enumerate(tracks):
        if stream.codec_context is not None:
            continue
        tag = codec_tags(path).get(stream.index) if media.format_of(container) == "mov" else None
        if not (has_sound and tag == _SPATIAL_TWIN):
            name = "only sound track" if len(tracks) == 1 else f"sound track {number + 1}"
            codec = f" ({tag})" if tag else ""
            yield f"its {name}{codec} cannot be decoded, so speech on it is not indexed. Convert its sound to AAC"


def _on_length(container: InputContainer, path: Path) -> Iterable[str]:
    kind = media.format_of(container)
    if container.duration and _states_exact_length(container):
        tracks = [*container.streams.video, *container.streams.audio]
        # The whole file's length counts its subtitles and sensor readings too, which can run on.
        lengths = [float(each.duration * each.time_base) for each in tracks if each.duration and each.time_base]
        stated = min(max(lengths, default=float("inf")), container.duration / av.time_base)
        found = _found_length(path)
        # Matroska counts its length from zero, wherever its first packet lies.
        is_short = found + max(media.origin(container), 0) < stated - _CUT_SECONDS
        if is_short and (lengths or not container.streams.subtitles):
            yield f"it is cut short, and holds {found:.0f} s of its {stated:.0f} s. Copy it again"
    elif kind == "aiff" and has_sound_past_its_header(path):
        yield "its header was never finished, so the end of its sound is not indexed. Open it as raw sound and save it"
    elif kind == "aac" and media.skipped_bytes(path) > max(_TAG_BYTES, _TAG_SHARE * path.stat().st_size):
        yield damage_remark("sound")
    elif kind in media.MPEG_FORMATS and _clock_restarts(container, path.stat().st_size):
        yield (
            "its clock starts again partway, as in files that were joined, so some of it is not indexed. "
            "Remux it with 'ffmpeg -i FILE -c copy NEW.mkv'"
        )


def _clock_restarts(container: InputContainer, size: int) -> bool:
    """Looks at a few places in an MPEG stream, where any byte can be sought."""
    if not (stream := media.video_stream(container) or media.audio_stream(container)):
        return False
    times: list[float] = []
    for check in range(_CLOCK_CHECKS):
        container.seek(size * check // _CLOCK_CHECKS, unsupported_byte_offset=True)
        stamped = (each for each in media.packets(container, stream) if each.dts is not None)
        times += (float(each.dts * each.time_base) for each in islice(stamped, 1))
    if container.duration:
        times.append(media.origin(container) + container.duration / av.time_base)
    return any(later < earlier - _CUT_SECONDS for earlier, later in pairwise(times))
