"""The two passes that give frames their vectors: a quick, sparse one, and a denser one that also redoes those."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.config import Settings
from egoscout.ingest.frames import FrameSource, Stretch, stored_frames
from egoscout.ingest.read_ahead import ReadAhead, Views
from egoscout.ingest.selection import changed_frames, distinct_views
from egoscout.ingest.units import UNIT_SECONDS, Job, Unit, noting_damage, unit_spans
from egoscout.media import pictures
from egoscout.media.video import Frame, is_among
from egoscout.models.model_loader import Models
from egoscout.models.offload.routing import BacklogModels
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import image_space
from egoscout.time import Span

log = logging.getLogger(__name__)


class FramePass(ABC):
    def __init__(
        self, library: Library, models: Models, heavy: BacklogModels, settings: Settings, every: float, unit: float
    ) -> None:
        self._library, self._models, self._heavy = library, models, heavy
        self._source, self._every, self._unit_seconds = FrameSource(library, settings.index), every, unit
        self._ahead = ReadAhead(self._decode, every, settings.models.thread_count)
        self._jobs: Sequence[Job] = ()
        self._places: dict[int, int] = {}

    @abstractmethod
    def _stretch(self, recording: StoredRecording, path: Path, span: Span) -> Stretch: ...

    @abstractmethod
    def _decode(self, stretch: Stretch, threads: int) -> Views:
        """Runs on another thread, so it must not use the library."""

    @abstractmethod
    def _embed(self, recording: StoredRecording, found: Sequence[Picture]) -> Floats: ...

    def expect(self, jobs: Sequence[Job]) -> None:
        """Names the recordings that will be run in turn, so that each is read during the one before."""
        self._jobs, self._places = jobs, {job.recording.id: place for place, job in enumerate(jobs)}
        self._ahead.start(stretch for job in jobs for stretch in self._stretches(job))

    def run(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        for span in unit_spans(recording, resume, self._unit_seconds):
            stretch = self._stretch(recording, path, span)
            views = self._ahead.take(stretch, self._after(stretch), partial(self._embed, recording))
            if views.is_empty and span.length > 2 * self._every and not stretch.hidden:
                log.warning("%s has no picture from %.0f s to %.0f s. It may be cut short.", path, span.start, span.end)
            unit = Unit(span.end, partial(self._store, recording.id, views))
            yield noting_damage(unit, self._library, recording, path, "picture", views.damage)

    def _after(self, stretch: Stretch) -> Iterator[Stretch]:
        if stretch.span.end < stretch.recording.duration:
            yield from self._stretches(Job(stretch.recording, stretch.path, stretch.span.end))
        for place in range(self._places.get(stretch.recording.id, len(self._jobs)) + 1, len(self._jobs)):
            yield from self._stretches(self._jobs[place])

    def _stretches(self, job: Job) -> Iterator[Stretch]:
        spans = unit_spans(job.recording, job.resume, self._unit_seconds)
        return (self._stretch(job.recording, job.path, span) for span in spans)

    def _hidden(self, recording: StoredRecording) -> tuple[Span, ...]:
        return tuple(self._library.forgotten.offsets(recording.id))

    def _store(self, recording_id: int, views: Views) -> None:
        if views.vectors is not None:
            offsets, space = np.array(views.offsets), image_space(self._models.identity("image"))
            self._library.vectors.add(recording_id, space, offsets, offsets, views.vectors)
            self._library.thumbnails.add(recording_id, views.thumbnails)


class FirstFrames(FramePass):
    def __init__(self, library: Library, models: Models, heavy: BacklogModels, settings: Settings) -> None:
        every = settings.index.first_pass_seconds
        super().__init__(library, models, heavy, settings, every, every * math.ceil(UNIT_SECONDS / every))
        self._is_redone_later = settings.index.dense_frames_per_minute > 0

    def _stretch(self, recording: StoredRecording, path: Path, span: Span) -> Stretch:
        return Stretch(recording, path, span, self._hidden(recording))

    def _decode(self, stretch: Stretch, threads: int) -> Views:
        damage: list[float] = []
        frames = self._source.sample_stretch(stretch, self._every, on_damage=damage.append, threads=threads)
        views = _views(shown := [frame for frame in frames if not pictures.is_blank(frame.picture)])
        views.thumbnails = {frame.offset: pictures.thumbnail(frame.picture) for frame in shown}
        views.damage, views.is_empty = damage, not frames
        return views

    def _store(self, recording_id: int, views: Views) -> None:
        super()._store(recording_id, views)
        # If this pass is run again after the denser one, its rough vectors may take the place of good ones.
        if views.offsets and self._heavy.glances:
            self._library.recordings.rewind_pass(recording_id, "dense", views.offsets[0] // UNIT_SECONDS * UNIT_SECONDS)

    def _embed(self, recording: StoredRecording, found: Sequence[Picture]) -> Floats:
        will_do = self._is_redone_later and recording.kind == "video"
        return self._heavy.glance_at(found) if will_do else self._heavy.embed_pictures(found)


class DenserFrames(FramePass):
    def __init__(self, library: Library, models: Models, heavy: BacklogModels, settings: Settings) -> None:
        gap = 60 / max(settings.index.dense_frames_per_minute, 1)
        super().__init__(library, models, heavy, settings, gap, UNIT_SECONDS)

    def _stretch(self, recording: StoredRecording, path: Path, span: Span) -> Stretch:
        starts = stored_frames(self._library, self._models.identity("image"), recording, span).starts
        stored = tuple((starts - recording.start).tolist())
        return Stretch(recording, path, span, self._hidden(recording), stored, stored if self._heavy.glances else ())

    def _decode(self, stretch: Stretch, threads: int) -> Views:
        candidates = self._source.sample_stretch(stretch, max(self._every / 2, 1), threads=threads)
        again = [frame for frame in candidates if is_among(frame.offset, stretch.redone)]
        new = changed_frames(candidates, stretch.stored, self._every)
        return _views(sorted([*again, *new], key=lambda frame: frame.offset))

    def _embed(self, recording: StoredRecording, found: Sequence[Picture]) -> Floats:
        return self._heavy.embed_pictures(found)


def _views(frames: Sequence[Frame]) -> Views:
    distinct, shows = distinct_views([frame.picture for frame in frames])
    return Views(offsets=[frame.offset for frame in frames], shows=shows, pictures=distinct)
