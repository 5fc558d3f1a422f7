"""A subtitle file as lines of speech, and what its owner should know about it."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from egoscout.errors import NotARecordingError
from egoscout.media.subtitles.cues import Cue, read_cues
from egoscout.media.subtitles.pairing import recordings_named_like, subtitled_file
from egoscout.media.subtitles.rolling import without_rolling
from egoscout.media.subtitles.speakers import spoken_lines
from egoscout.media.subtitles.telemetry import SAMPLE_CUES, is_telemetry
from egoscout.media.subtitles.timecode import USUAL_ORIGINS, origin_of
from egoscout.media.text_file import remarks_on_encoding
from egoscout.media.timeline import Line

_OVERRUN_SECONDS = 2
_OPENING_SECONDS = 600


def read_subtitles(path: Path) -> list[Line]:
    """In order of time, which counts from the start of their recording."""
    cues = _cues(path)
    lines = spoken_lines(without_rolling(cues))
    if zero := origin_of(_starts(cues), subtitled_file(path)).seconds:
        return [replace(line, start=max(line.start - zero, 0), end=max(line.end - zero, 0)) for line in lines]
    return lines


def remarks_on_subtitles(path: Path, owner_seconds: float | None) -> tuple[str, ...]:
    """What the user should know about them, given the length of the video or sound that they belong to."""
    starts, owner = _starts(_cues(path)), subtitled_file(path)
    remarks = list(remarks_on_encoding(path))
    if not owner and recordings_named_like(path):
        remarks.append(
            "it is not paired with the recording of a similar name, as more than a language sets the names apart. "
            "If they belong together, give it that recording's name"
        )
    if starts:
        remarks += _remarks_on_times(starts, owner, owner_seconds)
    return tuple(remarks)


def _remarks_on_times(starts: list[float], owner: Path | None, owner_seconds: float | None) -> list[str]:
    mend = "shift its times in a subtitle editor"
    if owner_seconds is None:
        late = [origin for origin in USUAL_ORIGINS if 0 <= starts[0] - origin < _OPENING_SECONDS]
        return [
            f"its times begin after {origin / 3600:.0f} h, as a video editor's do, and are taken as written. "
            f"If its lines show late, {mend}"
            for origin in late
        ]
    origin = origin_of(starts, owner)
    if starts[-1] - origin.seconds > owner_seconds + _OVERRUN_SECONDS:
        share = "all" if starts[0] - origin.seconds > owner_seconds else "some"
        return [f"{share} of its lines come after the end of its recording. If they belong together, {mend}"]
    if origin.is_guess and origin.seconds:
        return [f"its times are taken to count from {origin.seconds / 3600:.0f} h, as a video editor's do"]
    if origin.is_guess:
        return [
            f"its times may count from its recording's timecode, and are taken as written. If they are late, {mend}"
        ]
    return []


def _cues(path: Path) -> list[Cue]:
    unread = read_cues(path)
    if is_telemetry(opening := list(islice(unread, SAMPLE_CUES))):
        raise NotARecordingError("it holds a camera's readings, such as flight data or positions, not speech")
    return sorted([*opening, *unread], key=lambda cue: cue.start)


def _starts(cues: list[Cue]) -> list[float]:
    return [cue.start for cue in cues if cue.rows]
