"""Seeking each registered thing in the stored regions, newest first. It decodes only a few frames for each photo."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from egoscout.arrays import Picture
from egoscout.config import Settings
from egoscout.errors import UnreadableFileError
from egoscout.ingest.frames import FrameSource
from egoscout.media.pictures import from_thumbnail
from egoscout.models.model_loader import Models
from egoscout.progress import progress_bar
from egoscout.search.originals import original
from egoscout.spotting.examples import Example
from egoscout.spotting.judge import fitted_judges
from egoscout.spotting.regions import Regions
from egoscout.spotting.scenes import Background, Place, Scenes
from egoscout.spotting.spotter import Spotter
from egoscout.store.library import Library
from egoscout.store.things import StoredThing
from egoscout.time import Span

UNIT_SECONDS = 600
CLOSE_LOOK_SIDE = 1280
# A thing is learned from a study of this many frames, which bounds the time and memory that it takes.
NEWEST_FRAMES, OLDER_FRAMES, LIKELY_FRAMES = 700, 200, 50
REJECTIONS, FRAMES_A_REJECTION = 40, 3
# All footage is searched again whenever the library has grown by this factor, since there is more to learn from.
GROWTH = 1.25


@dataclass(frozen=True)
class _Learned:
    """It holds while the thing's basis and the library's revision do. It is never stored, as it is made of footage."""

    spotter: Spotter
    holds_for: tuple[str, str]
    studied: frozenset[Place]


class ThingSearch:
    def __init__(self, library: Library, models: Models, settings: Settings) -> None:
        self._library, self._things, self._models = library, library.things, models
        self._source = FrameSource(library, settings.index)
        self._learned: dict[int, _Learned] = {}

    @property
    def _model(self) -> str:
        return self._models.identity("things")

    def seconds_due(self) -> float:
        return sum(offsets.length for thing in self._things.all() for _, offsets in self._due(thing))

    def units(self) -> Iterator[float]:
        """Does all that is due, and yields the seconds of footage that each committed unit covered."""
        things = self._things.all()
        self._learned = {each.id: self._learned[each.id] for each in things if each.id in self._learned}
        frames = self._things.regions.count(self._model) if any(map(self._due, things)) else 0
        for thing in things:
            if _has_grown(thing, frames):
                self._learned.pop(thing.id, None)
            while (current := self._things.find(thing.id)) and self._due(current):
                yield from self._seek(current, frames)

    def units_with_a_bar(self, total: float, *, shown: bool) -> Iterator[float]:
        """As `units`. `total` is what `seconds_due` gave, which a thing that is learned again can exceed."""
        with progress_bar("Seeking things", total, shown=shown and total > 0) as bar:
            for covered in self.units():
                bar.update(min(covered, max(total - bar.n, 0)))
                yield covered

    def spotter(self, thing: StoredThing) -> tuple[Spotter, Scenes] | None:
        """Learns it afresh, and gives the study too. None where there is no frame to learn from."""
        things, model = self._things, self._model
        with self._library.snapshot():
            examples, leads = things.examples(thing.id), things.leads(thing.id, LIKELY_FRAMES)
            rejections = things.rejections(thing.id)
            refused = [self._places(*each)[-FRAMES_A_REJECTION:] for each in rejections[:REJECTIONS]]
            boxed = [self._places(e.place[0], Span(e.place[1], e.place[1]).widened(10)) for e in examples if e.place]
            chosen = [
                *things.regions.sample(model, NEWEST_FRAMES, OLDER_FRAMES),
                *leads,
                *things.surest_places(thing.id, LIKELY_FRAMES),
                *(place for places in (*refused, *boxed) for place in places),
            ]
            # The other frames of a rejected sighting would only teach the mistake again.
            rejected = {place for places in refused for place in places}
            frames = self._regions([p for p in sorted(set(chosen)) if p in rejected or not _is_in(p, rejections)])
        if not frames:
            return None
        study = Scenes.of(frames, background := Background(list(frames.values())))
        spotter = Spotter(
            [Example(from_thumbnail(each.picture), each.box, each.place is not None) for each in examples],
            background,
            study,
            model=self._models.things,
            judges=fitted_judges(),
            read=self._read,
            rejected=[index for index, place in enumerate(study.places) if place in rejected],
            proven={place for place, is_proven in leads.items() if is_proven},
        )
        return spotter, study

    def _due(self, thing: StoredThing) -> list[tuple[int, Span]]:
        return self._things.due(thing.id, self._model) if self._things.count_examples(thing.id) else []

    def _state(self, thing: StoredThing) -> tuple[str, str]:
        return self._things.basis(thing.id, self._model), self._library.facts["revision"]

    def _seek(self, thing: StoredThing, frames: int) -> Iterator[float]:
        """Ends early where the thing has to be learned again, as when the owner changes anything meanwhile."""
        state = self._state(thing)
        if not (learned := self._learned.get(thing.id)) or learned.holds_for != state:
            learned = self._learn(thing, state, frames)
        rejections = self._things.rejections(thing.id)
        for recording_id, due in self._due(thing):
            for first in range(int(due.start), int(due.end) + 1, UNIT_SECONDS):
                offsets = Span(first, first + UNIT_SECONDS).within(due)
                places = self._things.regions.places(self._model, recording_id, offsets)
                found = self._regions([place for place in places if not _is_in(place, rejections)])
                spots, leads = [], {}
                if found and learned:
                    scenes = Scenes.of(found, learned.spotter.background)
                    spots, leads = learned.spotter.spots(scenes), learned.spotter.worth_a_look(scenes)
                    tried = learned.studied.union(self._things.leads(thing.id)) if leads else frozenset()
                    leads = {place: promise for place, promise in leads.items() if place not in tried}
                with self._library.transaction():
                    is_gone = not (self._library.recordings.find(recording_id) and self._things.find(thing.id))
                    if is_gone or self._state(thing) != state or (found and not learned):
                        return
                    if leads:
                        self._things.add_leads(thing.id, leads)
                        del self._learned[thing.id]
                        return
                    self._things.note_search(thing.id, state[0], recording_id, offsets, spots)
                yield offsets.length

    def _learn(self, thing: StoredThing, state: tuple[str, str], frames: int) -> _Learned | None:
        self._learned.pop(thing.id, None)
        if not (made := self.spotter(thing)):
            return None
        spotter, study = made
        is_known = spotter.matcher is not None
        with self._library.transaction():
            if self._things.find(thing.id) and self._state(thing) == state:
                self._things.set_proven(thing.id, spotter.proven)
                if is_known != thing.is_known or _has_grown(thing, frames):
                    self._things.start_again(thing, frames, is_known=is_known)
        self._learned[thing.id] = _Learned(spotter, state, frozenset(study.places))
        return self._learned[thing.id]

    def _places(self, recording_id: int, offsets: Span) -> list[Place]:
        return self._things.regions.places(self._model, recording_id, offsets.widened(1e-3))

    def _regions(self, places: Sequence[Place]) -> dict[Place, Regions]:
        return {place: Regions.unpacked(data) for place, data in self._things.regions.at(self._model, places).items()}

    def _read(self, places: Sequence[Place]) -> Mapping[Place, Picture]:
        pictures: dict[Place, Picture] = {}
        for recording_id, own in groupby(sorted(places), lambda place: place[0]):
            recording, offsets = self._library.recordings.find(recording_id), [at for _, at in own]
            if recording and (path := original(self._library, recording)):
                with suppress(UnreadableFileError):
                    frames = self._source.exact(recording, path, offsets, CLOSE_LOOK_SIDE)
                    pictures |= {
                        (recording_id, at): frame.picture
                        for at in offsets
                        for frame in frames
                        if abs(frame.offset - at) < 1e-3
                    }
        return pictures


def _has_grown(thing: StoredThing, frames: int) -> bool:
    """A small library is quickly searched again, so there any growth counts."""
    return frames > thing.studied * (GROWTH if thing.studied > NEWEST_FRAMES else 1)


def _is_in(place: Place, rejections: Sequence[tuple[int, Span]]) -> bool:
    return any(owner == place[0] and span.start <= place[1] <= span.end for owner, span in rejections)
