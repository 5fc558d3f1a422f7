"""Video editors count a sequence's time from its timecode, often 01:00:00:00, and write subtitles to match."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from egoscout.errors import UnreadableFileError
from egoscout.media import container as media
from egoscout.media.tracks import length_of

USUAL_ORIGINS = (3600.0, 36000.0)
_SLACK_SECONDS = 1.0


@dataclass(frozen=True)
class Origin:
    """The time in the subtitles at which their recording starts."""

    seconds: float = 0.0
    is_guess: bool = False
    """Whether the other reading is possible, or no timecode bears this one out."""


def origin_of(starts: Sequence[float], owner: Path | None) -> Origin:
    """The one that puts the most cues within the recording. `starts` are the cues', in order."""
    if not owner or not starts:
        return Origin()
    # Beside a file that is damaged or still arriving, their times stand as written.
    with suppress(UnreadableFileError):
        timecode = _timecode(owner)
        usual = [origin for origin in (timecode, *USUAL_ORIGINS) if 0 < origin <= starts[0] + _SLACK_SECONDS]
        length = length_of(owner) + _SLACK_SECONDS if usual else 0.0
        # An origin that no timecode states has to fit every cue.
        possible = [origin for origin in usual if origin == timecode or starts[-1] - origin < length]
        best = max([0.0, *possible], key=lambda origin: sum(start - origin < length for start in starts))
        return Origin(best, is_guess=best != timecode if best else timecode in USUAL_ORIGINS and timecode in possible)
    return Origin()


def _timecode(path: Path) -> float:
    """Of the first frame, in seconds, or 0."""
    with media.open_media(path) as container:
        video = media.video_stream(container)
        rate = float(video.average_rate or 30) if video else 30.0
        for tags in (container.metadata, *(stream.metadata for stream in container.streams)):
            stated = next((value for key, value in tags.items() if key.lower() == "timecode"), "")
            if found := re.fullmatch(r"(\d\d):(\d\d):(\d\d)[:;.](\d{1,3})", stated.strip()):
                hours, minutes, seconds, frames = map(int, found.groups())
                return hours * 3600 + minutes * 60 + seconds + frames / rate
    return 0.0
