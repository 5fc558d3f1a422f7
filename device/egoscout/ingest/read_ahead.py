"""Decoding the next stretches of footage while the embedder works, and embedding several of them in one call.

Nothing here touches the library. A stretch holds all that its frames depend on, so what was read ahead is used only if
it is still what is asked for.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.ingest.frames import Stretch
from egoscout.threads import Threads

LEAST_BATCH, FRAMES_PER_CORE = 16, 4
MOST_DECODERS = 4


@dataclass
class Views:
    """The frames taken from a stretch. The one at `offsets[n]` shows `pictures[shows[n]]`, or as good as."""

    offsets: list[float]
    shows: list[int]
    pictures: list[Picture]
    thumbnails: dict[float, bytes] = field(default_factory=dict)
    damage: list[float] = field(default_factory=list)
    is_empty: bool = False
    """Whether the stretch had no frame at all, not even a blank one."""
    vectors: Floats | None = None
    """One for each offset."""


class ReadAhead:
    """`decode` is told how many threads it may use. `every` is about how many seconds lie between its frames."""

    def __init__(self, decode: Callable[[Stretch, int], Views], every: float, cores: int) -> None:
        self._decode, self._every, self._cores = decode, every, cores
        self._batch = max(LEAST_BATCH, FRAMES_PER_CORE * cores)
        # Speech is heard meanwhile, and cannot be spread over the cores as frames can, so it goes first.
        self._decoders = Threads(min(cores, MOST_DECODERS), give_way=True)
        self._started: dict[Stretch, Future[Views]] = {}

    def take(self, wanted: Stretch, upcoming: Iterable[Stretch], embed: Callable[[Sequence[Picture]], Floats]) -> Views:
        """The stretch's frames, with their vectors."""
        self.start(chain([wanted], upcoming))
        views = self._started.pop(wanted).result()
        if views.pictures:
            batch = self._with_those_that_are_ready(views, wanted.recording.kind)
            vectors = embed([picture for each in batch for picture in each.pictures])
            ends = np.cumsum([len(each.pictures) for each in batch])
            for each, own in zip(batch, np.split(vectors, ends[:-1]), strict=True):
                each.vectors, each.pictures = own[each.shows], []
        return views

    def start(self, stretches: Iterable[Stretch]) -> None:
        """Takes enough for the batch that is embedded next and the one after it, and drops all others."""
        window, frames = [], 0.0
        for stretch in stretches:
            window.append(stretch)
            frames += max(stretch.span.length / self._every, 1)
            if frames >= 2 * self._batch and len(window) > 1:
                break
        earlier, threads = self._started, self._cores // min(max(len(window), 1), self._cores, MOST_DECODERS)
        self._started = {
            each: earlier.pop(each) if each in earlier else self._decoders.submit(self._decode, each, threads)
            for each in window
        }
        for future in earlier.values():
            future.cancel()

    def _with_those_that_are_ready(self, first: Views, kind: str) -> list[Views]:
        """It waits for none, and leaves any failure until that stretch's own turn."""
        batch = [first]
        for stretch, future in self._started.items():
            if sum(len(each.pictures) for each in batch) >= self._batch:
                break
            is_ready = future.done() and not future.exception()
            if is_ready and stretch.recording.kind == kind and future.result().pictures:
                batch.append(future.result())
        return batch
