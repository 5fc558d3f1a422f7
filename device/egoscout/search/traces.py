"""Noting what a question reads, so that its saved answer can be erased along with any of it."""

from collections import defaultdict
from dataclasses import dataclass

from egoscout.models.model_loader import Models
from egoscout.search.moment import Hit
from egoscout.search.searcher import Searcher
from egoscout.store.library import Library
from egoscout.store.texts import StoredLine
from egoscout.time import Span, merged


@dataclass(frozen=True)
class Trace:
    """A stretch of one recording, and where that recording then started."""

    recording_id: int
    origin: float
    span: Span


class TracingSearcher(Searcher):
    """Every word that can reach an answer comes from `lines`, and every moment from `hit_around`."""

    def __init__(self, library: Library, models: Models) -> None:
        super().__init__(library, models)
        self._read: dict[int, list[Span]] = defaultdict(list)
        self.things: set[str] = set()
        """The keys of the registered things that the answer speaks of."""

    def hit_around(self, recording_id: int, core: Span, bounds: Span) -> Hit:
        hit = super().hit_around(recording_id, core, bounds)
        self._read[recording_id].append(hit.span)
        return hit

    def lines(self, span: Span, horizon: float) -> list[StoredLine]:
        lines = super().lines(span, horizon)
        for owner in {line.recording_id for line in lines}:
            own = [line for line in lines if line.recording_id == owner]
            self._read[owner].append(Span(own[0].start, max(line.end for line in own)))
        return lines

    def note_watched(self, span: Span) -> None:
        """A large vision model is shown frames from all over a region."""
        for each in self.library.recordings.within(span):
            self._read[each.id].append(each.span.within(span))

    def traces(self) -> list[Trace]:
        origins = {owner: self.library.recordings.get(owner).start for owner in self._read}
        return [Trace(owner, origins[owner], span) for owner, spans in self._read.items() for span in merged(spans)]
