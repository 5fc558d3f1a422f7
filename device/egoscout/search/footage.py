"""The original recordings as one question may see them: up to the time of asking, and nothing forgotten."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.errors import UnreadableFileError
from egoscout.media import pictures
from egoscout.media.video import frames_at
from egoscout.search.originals import original
from egoscout.search.searcher import Searcher
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import TimedVectors
from egoscout.time import Span

EMBEDDING_SIDE = 384
THUMBNAIL_REACH_SECONDS = 6
# Beyond this, the vectors of a span are not all read: an even sample stands for it.
READ_WHOLE_SECONDS = 3600


@dataclass(frozen=True)
class Shot:
    recording_id: int
    at: float
    picture: Picture


class Footage:
    def __init__(self, searcher: Searcher, horizon: float) -> None:
        self._searcher, self._library, self._horizon = searcher, searcher.library, horizon
        self._embedded: dict[tuple[int, float], Floats] = {}
        self._originals: dict[int, Path | None] = {}
        self._pictured: dict[Span, list[tuple[StoredRecording, Span]]] = {}
        self.missing: dict[str, str] = {}
        """Each original for which thumbnails stood in, and why."""

    @property
    def embedded_frames(self) -> int:
        return len(self._embedded)

    def pictured(self, span: Span) -> list[tuple[StoredRecording, Span]]:
        """Each video or photo in a span, with each part of it that is inside."""
        span = span.within(Span(end=self._horizon))
        if span not in self._pictured:
            recordings = self._library.recordings.within(span) if span.length >= 0 else []
            visible = self._library.forgotten.visible
            self._pictured[span] = [(r, part) for r in recordings if r.has_pictures for part in visible(r, span)]
        return self._pictured[span]

    def spread(self, span: Span, count: int) -> list[tuple[int, float]]:
        """Up to `count` instants, even over the recorded parts of a span and at least a second apart."""
        parts = self.pictured(span)
        edges = np.cumsum([0, *(max(part.length, 1) for _, part in parts)])
        count = min(count, math.floor(edges[-1] + 1e-3))
        instants = []
        for position in (np.arange(count) + 0.5) * edges[-1] / max(count, 1):
            index = int(np.searchsorted(edges, position, side="right")) - 1
            recording, part = parts[index]
            instants.append((recording.id, min(part.start + float(position - edges[index]), part.end)))
        return instants

    def survey(self, span: Span, count: int) -> TimedVectors:
        """Vectors that cover a span with at least `count` frames. Only frames that the index lacks are embedded."""
        span = span.within(Span(end=self._horizon))
        instants = self.spread(span, count)
        reach = max(sum(part.length for _, part in self.pictured(span)) / max(len(instants), 1) / 2, 1)
        reads = (
            [span]
            if span.length <= READ_WHOLE_SECONDS
            else [Span(at, at).widened(5).within(span) for _, at in instants]
        )
        known = {key: vector for key, vector in self._embedded.items() if span.start <= key[1] <= span.end}
        for read in reads:
            stored = self._library.vectors.within(self._searcher.image_space, read)
            known |= zip(
                zip(stored.recording_ids.tolist(), stored.starts.tolist(), strict=True), stored.vectors, strict=True
            )
        lacking = [(owner, at) for owner, at in instants if all(abs(at - time) > reach for _, time in known)]
        if shots := self.shots(lacking, EMBEDDING_SIDE):
            made = self._searcher.models.for_questions.embed_pictures([shot.picture for shot in shots])
            for shot, vector in zip(shots, made, strict=True):
                known[shot.recording_id, shot.at] = self._embedded[shot.recording_id, shot.at] = vector
        keys = sorted(known, key=lambda key: key[1])
        times = np.array([at for _, at in keys], float)
        vectors = np.array([known[key] for key in keys], np.float32) if keys else np.zeros((0, 1), np.float32)
        return TimedVectors(np.array([owner for owner, _ in keys], np.int64), times, times, vectors)

    def shots(self, instants: Sequence[tuple[int, float]], side: int) -> list[Shot]:
        shots = []
        for owner in dict.fromkeys(owner for owner, _ in instants):
            recording = self._library.recordings.get(owner)
            offsets = [min(at, self._horizon) - recording.start for other, at in instants if other == owner]
            hidden = self._library.forgotten.offsets(owner)
            # The frame on screen at an allowed instant may itself be from a forgotten one.
            shots += [
                Shot(owner, recording.start + offset, picture)
                for offset, picture in self._read(recording, offsets, side)
                if Span(offset, offset).without(hidden)
            ]
        return [shot for shot in shots if shot.at <= self._horizon + 1e-3]

    def _read(self, recording: StoredRecording, offsets: list[float], side: int) -> list[tuple[float, Picture]]:
        if recording.id not in self._originals:
            self._originals[recording.id] = original(self._library, recording)
        if path := self._originals[recording.id]:
            try:
                if recording.kind == "photo":
                    return [(0.0, pictures.read_photo(path, side))]
                frames = frames_at(path, [offset / recording.speed for offset in offsets], longest_side=side)
                return [(frame.offset * recording.speed, frame.picture) for frame in frames]
            except UnreadableFileError:
                self._originals[recording.id], self.missing[recording.path] = None, "cannot be decoded"
        self.missing.setdefault(recording.path, "is offline")
        visible = Span(end=self._horizon - recording.start)
        near = (Span(offset, offset).widened(THUMBNAIL_REACH_SECONDS).within(visible) for offset in offsets)
        found = (self._library.thumbnails.nearest(recording.id, *pair) for pair in zip(offsets, near, strict=True))
        return [(offset, pictures.from_thumbnail(image)) for offset, image in dict(filter(None, found)).items()]
