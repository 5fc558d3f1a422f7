"""What a search finds."""

from dataclasses import dataclass
from datetime import datetime

from egoscout.store.texts import StoredLine, with_a_speaker
from egoscout.time import Span

MOMENT_SECONDS = 30

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright frame."""

_LABELS = {"sign": "Written in view: ", "scene": "Seems to show: "}


@dataclass(frozen=True)
class Moment:
    """At most 30 s of one recording. `offset` is the second in `path` that matches best."""

    start: datetime
    end: datetime
    text: str
    score: float
    path: str
    offset: float
    time_source: str
    at: datetime | None = None
    """The time of `offset`."""
    recording_id: int = 0
    kind: str = ""
    """The recording's: video, audio, photo, subtitles or timeline."""
    box: Box | None = None
    """Where a registered thing is in the frame at `offset`."""

    @property
    def is_playable(self) -> bool:
        """Whether `offset` is a place in a video or sound file."""
        return self.kind in ("video", "audio")


@dataclass(frozen=True)
class Hit:
    """A moment on the bare timeline. `at` is its best instant, and `score` only ranks it."""

    recording_id: int
    span: Span
    at: float
    score: float = 0.0


def quoted(line: StoredLine) -> str:
    """A line, marked with what kind of evidence it is."""
    if line.kind == "speech":
        speaker = with_a_speaker(line).speaker
        return f'{speaker}: "{line.text}"' if speaker else f'"{line.text}"'
    return _LABELS.get(line.kind, "") + line.text
