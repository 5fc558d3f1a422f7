"""The pass that transcribes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from egoscout.arrays import Floats
from egoscout.hearing.lines import write_speech
from egoscout.hearing.sound import muted
from egoscout.ingest.doubled_speech import said_once
from egoscout.ingest.units import Job, Unit, noting_damage
from egoscout.media.audio import read_tracks
from egoscout.models.interfaces import Utterance
from egoscout.models.model_loader import Models
from egoscout.models.offload.remote import Made
from egoscout.models.offload.routing import BacklogModels
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.spoken_lines import SpokenLine
from egoscout.threads import Threads
from egoscout.time import Span, merged

SPEECH_UNIT_SECONDS = 300
SPEECH_OVERLAP_SECONDS = 20
MOST_LISTENERS = 4

Transcribe = Callable[[Floats], Made[list[Utterance]]]


@dataclass(frozen=True)
class _Heard:
    span: Span
    lines: list[SpokenLine]
    unclear: list[Span]
    damage: list[float]


@dataclass
class _Listening:
    """A recording that another thread hears to its end. `job` says at which offset the next result starts."""

    job: Job
    hidden: list[Span]
    results: "SimpleQueue[_Heard | BaseException]" = field(default_factory=SimpleQueue)
    is_dropped: bool = False


class SpeechPass:
    """With a light model on this device, the expected recordings are heard while their frames are embedded."""

    def __init__(self, library: Library, models: Models, heavy: BacklogModels, cores: int) -> None:
        self._library, self._models, self._heavy = library, models, heavy
        self._count, self._loading = min(cores, MOST_LISTENERS), threading.Lock()
        self._listeners = Threads(self._count)
        self._jobs: Sequence[Job] = ()
        self._places: dict[int, int] = {}
        self._started: dict[int, _Listening] = {}

    def expect(self, jobs: Sequence[Job]) -> None:
        self._jobs, self._places = jobs, {job.recording.id: place for place, job in enumerate(jobs)}
        self._listen_from(0)

    def run(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        if recording.id in self._places:
            self._listen_from(self._places[recording.id])
        if recording.id in self._started:
            yield from _units(self._library, Job(recording, path, resume), self._next)
        else:
            yield from transcribe(self._library, self._heavy, recording, path, resume)

    def _next(self, job: Job) -> _Heard:
        hidden = self._library.forgotten.offsets(job.recording.id)
        if listening := self._started.get(job.recording.id):
            listening.is_dropped |= (listening.job, listening.hidden) != (job, hidden)
        if not listening or listening.is_dropped:
            return _hear(job, hidden, self._transcribe_here)
        if isinstance(heard := listening.results.get(), BaseException):
            listening.is_dropped = True
            raise heard
        listening.job = job._replace(resume=heard.span.end)
        return heard

    def _listen_from(self, place: int) -> None:
        jobs = self._jobs[place : place + 2 * self._count]
        earlier, self._started = self._started, {}
        for job in jobs if jobs and self._heavy.hears_side_by_side else ():
            if not (listening := earlier.pop(job.recording.id, None)):
                listening = _Listening(job, self._library.forgotten.offsets(job.recording.id))
                self._listeners.submit(self._listen, listening, job)
            self._started[job.recording.id] = listening
        for listening in earlier.values():
            listening.is_dropped = True

    def _listen(self, listening: _Listening, job: Job) -> None:
        try:
            while job.resume < job.recording.duration and not listening.is_dropped:
                listening.results.put(heard := _hear(job, listening.hidden, self._transcribe_here))
                job = job._replace(resume=heard.span.end)
        except BaseException as error:  # It is raised in that recording's own turn.
            listening.results.put(error)

    def _transcribe_here(self, sound: Floats) -> Made[list[Utterance]]:
        with self._loading:
            model = self._models.speech_side_by_side
        return Made(model.transcribe(sound), self._models.identity("speech"))


def transcribe(
    library: Library, models: BacklogModels, recording: StoredRecording, path: Path, resume: float
) -> Iterator[Unit]:
    """On the caller's thread, and on the home server if that can take it."""

    def hear(job: Job) -> _Heard:
        return _hear(job, library.forgotten.offsets(recording.id), models.transcribe)

    return _units(library, Job(recording, path, resume), hear)


def _units(library: Library, job: Job, hear: Callable[[Job], _Heard]) -> Iterator[Unit]:
    while job.resume < job.recording.duration:
        heard = hear(job)
        unit = Unit(heard.span.end, partial(_store, library, job.recording.id, heard))
        yield noting_damage(unit, library, job.recording, job.path, "sound", heard.damage)
        job = job._replace(resume=heard.span.end)


def _hear(job: Job, hidden: Sequence[Span], words_in: Transcribe) -> _Heard:
    """One unit. It does not use the library, so any thread may call it."""
    recording, path, start = job
    # Listening past the unit's end keeps its last sentence whole; the next unit starts after that sentence.
    heard_until = min(start + SPEECH_UNIT_SECONDS + SPEECH_OVERLAP_SECONDS, recording.duration)
    cut = heard_until if heard_until == recording.duration else start + SPEECH_UNIT_SECONDS
    damage: list[float] = []
    tracks = read_tracks(path, start, heard_until, on_damage=damage.append)
    sounds = [sound for track in tracks if (sound := muted(track, start, hidden)).any()]
    heard = [words_in(sound) for sound in sounds]
    lines, span = [], Span(start, cut)
    for said in (each.shifted(start) for each in said_once(sounds, [each.value for each in heard])):
        # On another track, a line can start while the last one runs on.
        if said.start < span.end:
            end = min(said.end, recording.duration)
            lines.append(SpokenLine(said.start, end, said.text, said.words, heard[-1].model))
            span = Span(start, max(span.end, end))
    lost = [Span(said.start, said.end).shifted(start) for each in heard for said in each.value if not said.text]
    words = [Span(line.start, line.end) for line in lines]
    unclear = [gap for gap in merged(lost) if gap.start < span.end and not any(own.contains(gap) for own in words)]
    return _Heard(span=span, lines=lines, unclear=unclear, damage=damage)


def _store(library: Library, recording_id: int, heard: _Heard) -> None:
    # Voices are sought only where there are words, so that pass has missed any that come after it.
    if heard.lines and not library.spoken.starting_in(recording_id, heard.span):
        library.recordings.rewind_pass(recording_id, "voices", heard.span.start)
    write_speech(library, recording_id, heard.span, heard.lines)
    library.spoken.replace_unclear(recording_id, heard.span, heard.unclear)
