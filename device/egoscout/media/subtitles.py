"""SRT and WebVTT subtitles, and the recording that they belong to."""

import html
import os
import re
from pathlib import Path

from egoscout.errors import NotARecordingError, UnreadableFileError
from egoscout.media.suffixes import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from egoscout.media.timeline import Line, numbered_lines
from egoscout.text import one_line

_CLOCK = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_CUE = re.compile(rf"\s*{_CLOCK}\s*-+>\s*{_CLOCK}")
_TELEMETRY = re.compile(r"(?i)\[(iso|shutter|latitude) ?:|\b(GPS|HOME) ?\(-?\d|SrtCnt|FrameCnt")


def read_subtitles(path: Path) -> list[Line]:
    cues: list[tuple[float, float, list[str]]] = []
    in_cue = False
    for _, line in numbered_lines(path):
        if timing := _CUE.match(line):
            if cues and in_cue and cues[-1][2] and cues[-1][2][-1].isdigit():
                cues[-1][2].pop()  # With no blank line between cues, the next one's number ran on.
            cues.append((_seconds(timing.groups()[:4]), _seconds(timing.groups()[4:]), []))
            in_cue = True
        elif in_cue and line:
            cues[-1][2].append(line)
        elif in_cue:
            in_cue = not cues[-1][2]
    if not cues:
        raise UnreadableFileError("it holds no subtitles. Save it as SRT or WebVTT")
    if _TELEMETRY.search(" ".join(cues[0][2])):
        raise NotARecordingError("it holds a drone's flight data, not speech")
    lines = []
    for start, end, parts in sorted(cues):
        marked = " ".join(parts)
        voice = re.search(r"<v(?:\.\S+)? ([^<>]+)>", marked)
        if text := one_line(html.unescape(re.sub(r"</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}", "", marked))):
            lines.append(Line(start, max(start, end), "speech", text, voice[1] if voice else None))
    return lines


def _seconds(clock: tuple[str | None, ...]) -> float:
    hours, minutes, seconds, fraction = clock
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + float(f"{seconds}.{fraction or 0}")


def namesakes(path: Path) -> list[Path]:
    """Files that differ only in their suffix, or by a language code before it, as in walk.mp4 and walk.en.srt."""

    def stems(file: Path) -> set[str]:
        is_subtitles = file.suffix.lower() in SUBTITLE_SUFFIXES
        return {file.stem.lower(), Path(file.stem).stem.lower() if is_subtitles else file.stem.lower()}

    opening = path.name.lower().partition(".")[0] + "."
    alike = (path.with_name(name) for name in os.listdir(path.parent) if name.lower().startswith(opening))  # noqa: PTH208
    return sorted(other for other in alike if other != path and stems(other) & stems(path))


def subtitled_file(path: Path) -> Path | None:
    """The video or audio that a subtitle file belongs to."""
    others = namesakes(path) if path.suffix.lower() in SUBTITLE_SUFFIXES else []
    return next((other for other in others if other.suffix.lower() in VIDEO_SUFFIXES + AUDIO_SUFFIXES), None)


def subtitled_stems(path: Path) -> list[Path]:
    """The paths, without a suffix, that the recording of these subtitles may have had."""
    stem = path.with_suffix("")
    return [stem, stem.with_suffix("")] if re.fullmatch(r"\.[a-z]{2,3}(-\w+)?", stem.suffix) else [stem]


def subtitles_of(path: Path) -> list[Path]:
    return [other for other in namesakes(path) if subtitled_file(other) == path]


def remarks_on_subtitles(path: Path, owner_seconds: float | None) -> tuple[str, ...]:
    """What the user should know about them, given the length of the video or sound that they belong to."""
    lines = read_subtitles(path)
    if owner_seconds is not None and lines and lines[0].start >= owner_seconds:
        return ("all of its lines come after the end of its recording. Check that they belong together",)
    return ()
