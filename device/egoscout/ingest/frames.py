"""The frames of a recording by their offset on its clock, without those that are forgotten."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from egoscout.config import IndexSettings
from egoscout.media import pictures
from egoscout.media.container import OnDamage
from egoscout.media.video import Frame, frames_at, sample_frames
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import TimedVectors, image_space
from egoscout.time import Span

EMBEDDING_SIDE = 384


@dataclass(frozen=True)
class Stretch:
    """A part of a recording, and all that the library knows that bears on which of its frames are taken."""

    recording: StoredRecording
    path: Path
    span: Span
    hidden: tuple[Span, ...]
    stored: tuple[float, ...] = ()
    """The offsets that have a vector already."""
    redone: tuple[float, ...] = ()
    """Those of them that are taken again."""


def stored_frames(library: Library, model: str, recording: StoredRecording, offsets: Span) -> TimedVectors:
    """This recording's frame vectors from the span's start up to, but not at, its end."""
    span = Span(offsets.start, max(offsets.end - 1e-3, 0)).shifted(recording.start)
    found = library.vectors.within(image_space(model), span)
    own = found.recording_ids == recording.id
    return TimedVectors(found.recording_ids[own], found.starts[own], found.ends[own], found.vectors[own])


class FrameSource:
    def __init__(self, library: Library, settings: IndexSettings) -> None:
        self._library, self._settings = library, settings

    def sample(
        self,
        recording: StoredRecording,
        path: Path,
        span: Span,
        every: float,
        side: int = EMBEDDING_SIDE,
        on_damage: OnDamage = lambda _: None,
    ) -> list[Frame]:
        stretch = Stretch(recording, path, span, tuple(self._library.forgotten.offsets(recording.id)))
        return self.sample_stretch(stretch, every, side, on_damage)

    def sample_stretch(
        self,
        stretch: Stretch,
        every: float,
        side: int = EMBEDDING_SIDE,
        on_damage: OnDamage = lambda _: None,
        threads: int = 0,
    ) -> list[Frame]:
        """It does not use the library, so any thread may call it."""
        if stretch.recording.kind == "photo":
            return [Frame(0.0, pictures.read_photo(stretch.path, side))]
        speed = stretch.recording.speed
        sample = partial(
            sample_frames,
            longest_side=side,
            hardware=self._settings.hardware_decoding,
            on_damage=on_damage,
            also=[offset / speed for offset in stretch.redone],
            threads=threads,
        )
        return [
            Frame(frame.offset * speed, frame.picture)
            for part in stretch.span.without(stretch.hidden)
            for frame in sample(stretch.path, part.start / speed, part.end / speed, every / speed)
        ]

    def exact(self, recording: StoredRecording, path: Path, offsets: Sequence[float], side: int) -> list[Frame]:
        if recording.kind == "photo":
            return [Frame(0.0, pictures.read_photo(path, side)) for _ in offsets]
        hardware, in_file = self._settings.hardware_decoding, [offset / recording.speed for offset in offsets]
        frames = frames_at(path, in_file, longest_side=side, hardware=hardware) if offsets else []
        return [Frame(frame.offset * recording.speed, frame.picture) for frame in frames]
