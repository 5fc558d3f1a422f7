"""The frames in which a thing was spotted, as the occasions on which it was seen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from egoscout.search.moment import Moment
from egoscout.search.searcher import Searcher
from egoscout.store.library import Library
from egoscout.store.things import Spot, StoredThing
from egoscout.time import Span

# A thing that is out of view for longer than this is seen anew.
GAP_SECONDS = 30
# The clearest frame of the last few seconds stands for a sighting.
CHOICE_SECONDS = 5


@dataclass(frozen=True)
class Sighting:
    """`offsets` run from its first frame to its last, and `origin` is where its recording starts."""

    shown: Spot
    offsets: Span
    origin: float

    @property
    def at(self) -> float:
        return self.origin + self.shown.at

    @property
    def span(self) -> Span:
        return self.offsets.shifted(self.origin)


def sightings(library: Library, thing: StoredThing, span: Span) -> Iterator[Sighting]:
    """Those in a span of the timeline, latest first. Recordings are read only as far back as is asked."""
    waiting: list[Sighting] = []
    for recording_id, last in library.things.last_spotted(thing.id, span):
        # Two cameras' recordings may overlap.
        while waiting and waiting[-1].at > last:
            yield waiting.pop()
        origin = library.recordings.get(recording_id).start
        for run in _runs(library.things.spots(thing.id, recording_id, span)):
            closing = (spot for spot in run if spot.at >= run[0].at - CHOICE_SECONDS)
            waiting.append(Sighting(max(closing, key=lambda spot: spot.chance), Span(run[-1].at, run[0].at), origin))
        waiting.sort(key=lambda each: each.at)
    yield from reversed(waiting)


def _runs(spots: Iterable[Spot]) -> list[list[Spot]]:
    runs: list[list[Spot]] = []
    for spot in spots:
        if not runs or runs[-1][-1].at - spot.at > GAP_SECONDS:
            runs.append([])
        runs[-1].append(spot)
    return runs


def as_moment(searcher: Searcher, thing: StoredThing, sighting: Sighting, span: Span) -> Moment:
    """Its score is the chance that the frame shows the thing."""
    spot = sighting.shown
    hit = replace(searcher.hit_around(spot.recording_id, Span(sighting.at, sighting.at), span), score=spot.chance)
    moment = searcher.moment(hit, span.end, f"Seen: {thing.name}")
    return replace(moment, box=spot.box)


def footage_in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.0f} h"
