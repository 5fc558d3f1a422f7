"""Lists of what a library holds: its recordings, its days and its words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

from egoscout.hearing.doubts import doubtful_places
from egoscout.journal.gaps import GAP_SECONDS
from egoscout.search.coverage import parts_by_day, recorded_seconds
from egoscout.search.originals import is_offline
from egoscout.store.library import Library
from egoscout.store.recordings import State, StoredRecording
from egoscout.store.texts import line_id, voice_label
from egoscout.time import Span, is_uncertain, merged

MAX_LINES, LONGEST_READING_SECONDS = 5000, 7200


@dataclass(frozen=True)
class Recording:
    """`state` is pending, searchable (the first pass is done) or indexed."""

    path: str
    start: datetime
    end: datetime
    time_source: str
    state: State
    kind: str
    camera: str = ""
    uncertain: bool = False
    """Whether its time is a guess."""
    offline: bool = False
    """Whether its original is out of reach."""
    id: int = 0


@dataclass(frozen=True)
class RecordedDay:
    date: date
    seconds: float
    uncertain: bool


@dataclass(frozen=True)
class Calendar:
    """`stretches` are the times of recording, in seconds since the epoch."""

    days: list[RecordedDay]
    stretches: list[Span]


@dataclass(frozen=True)
class TimedLine:
    """It plays in the recording `recording_id`, at `offset` seconds into its file.

    Without `text`, it is speech that could not be made out.
    """

    start: datetime
    kind: str
    text: str
    speaker: str | None
    recording_id: int
    offset: float
    id: str = ""
    """For correcting it."""
    voice: str | None = None
    """The label of its voice, where voices were told apart."""
    doubtful: list[tuple[int, int]] = field(default_factory=list)
    """Where each word that may be misheard starts and ends in `text`, in code points."""
    is_corrected: bool = False


def described(library: Library, stored: Iterable[StoredRecording], image_model: str) -> list[Recording]:
    states = library.recordings.states(image_model)
    return [
        Recording(
            path=each.path,
            start=each.local_time(each.span.start),
            end=each.local_time(each.span.end),
            time_source=each.time_source,
            state=states.get(each.id, "pending"),
            kind=each.kind,
            camera=each.camera,
            uncertain=is_uncertain(each.time_source),
            offline=is_offline(library, each),
            id=each.id,
        )
        for each in stored
    ]


def calendar(library: Library) -> Calendar:
    days = parts_by_day(library, library.recordings.within(Span()))
    return Calendar(
        days=[
            RecordedDay(day, recorded_seconds(parts), any(is_uncertain(part.recording.time_source) for part in parts))
            for day, parts in days.items()
        ],
        stretches=merged((part.span for parts in days.values() for part in parts), GAP_SECONDS),
    )


def lines(library: Library, span: Span, kind: str | None) -> list[TimedLine]:
    span = Span(span.start, min(span.end, span.start + LONGEST_READING_SECONDS))
    stored = sorted([*library.texts.within(span), *library.spoken.unclear_within(span)], key=lambda line: line.start)
    found = [line for line in stored if kind in (None, line.kind)][:MAX_LINES]
    own = {key: library.recordings.get(key) for key in {line.recording_id for line in found}}
    played = {each.id: library.recordings.get(each.follows or each.id) for each in own.values()}
    return [
        TimedLine(
            start=recording.local_time(line.start),
            kind=line.kind,
            text=line.text,
            speaker=line.speaker,
            recording_id=recording.id,
            offset=round((line.start - recording.start) / recording.speed, 3),
            id=line_id(line, own[line.recording_id]),
            voice=voice_label(line.voice) if line.voice else None,
            doubtful=doubtful_places(line),
            is_corrected=bool(line.is_corrected),
        )
        for line in found
        for recording in [played[line.recording_id]]
    ]
