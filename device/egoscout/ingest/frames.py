"""The frames of a recording by their offset on its clock, without those that are forgotten."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from egoscout.config import IndexSettings
from egoscout.media import pictures
from egoscout.media.container import OnDamage
from egoscout.media.video import Frame, frames_at, sample_frames
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

EMBEDDING_SIDE = 384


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
        if recording.kind == "photo":
            return [Frame(0.0, pictures.read_photo(path, side))]
        sample = partial(
            sample_frames, longest_side=side, hardware=self._settings.hardware_decoding, on_damage=on_damage
        )
        speed = recording.speed
        return [
            Frame(frame.offset * speed, frame.picture)
            for part in span.without(self._library.forgotten.offsets(recording.id))
            for frame in sample(path, part.start / speed, part.end / speed, every / speed)
        ]

    def exact(self, recording: StoredRecording, path: Path, offsets: Sequence[float], side: int) -> list[Frame]:
        if recording.kind == "photo":
            return [Frame(0.0, pictures.read_photo(path, side)) for _ in offsets]
        hardware, in_file = self._settings.hardware_decoding, [offset / recording.speed for offset in offsets]
        frames = frames_at(path, in_file, longest_side=side, hardware=hardware) if offsets else []
        return [Frame(frame.offset * recording.speed, frame.picture) for frame in frames]
