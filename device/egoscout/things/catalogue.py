"""What `Memory.things` offers."""

import builtins
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from egoscout.arguments import PathLike, checked_limit
from egoscout.config import Settings
from egoscout.errors import InputError, UnreadableFileError
from egoscout.ingest.intake import take_in
from egoscout.ingest.passes import Passes
from egoscout.ingest.runner import run_pass
from egoscout.ingest.thing_pass import thing_pass
from egoscout.ingest.thing_search import ThingSearch
from egoscout.media import pictures
from egoscout.models.model_loader import Models
from egoscout.period import TimeLike, read_period
from egoscout.progress import progress_bar
from egoscout.search.footage import Footage
from egoscout.search.moment import MOMENT_SECONDS, Moment
from egoscout.search.originals import original
from egoscout.search.searcher import Searcher
from egoscout.search.window import Window
from egoscout.spotting.names import bare_name, plain_name
from egoscout.spotting.sightings import CHOICE_SECONDS, as_moment, sightings
from egoscout.store.library import Library
from egoscout.store.recordings import PassPlan, StoredRecording
from egoscout.store.regions import PASS_NAME
from egoscout.store.things import StoredExample, StoredThing
from egoscout.text import one_line, printable
from egoscout.things.pictures import EXAMPLE_SIDE, checked_box, example_from_frame, example_from_photo, small_jpeg
from egoscout.time import Span

log = logging.getLogger(__name__)

MAX_THINGS, MAX_EXAMPLES, MAX_NAME_CHARACTERS = 100, 20, 80
# A long search shows what it has found after each such stretch of footage.
_SEEK_EVERY_SECONDS = 1800
_NEAR_SECONDS = 2


class UnknownThingError(InputError):
    """No registered thing has that name."""


@dataclass(frozen=True)
class Thing:
    name: str
    last_seen: Moment | None
    unsearched_seconds: float
    """The footage in which it has not been sought yet, where a later sighting may lie."""
    examples: int
    """Its photos and boxes. It has none, and is not sought, once every frame that it was boxed on is forgotten."""


class Things:
    """Names are matched whatever their case and spacing, and without a leading "my" or "the"."""

    def __init__(self, library: Library, models: Models, settings: Settings) -> None:
        self._library, self._models, self._settings = library, models, settings

    def list(self) -> builtins.list[Thing]:
        """By name."""
        with self._library.snapshot():
            return [self._described(each) for each in self._library.things.all()]

    def get(self, name: str) -> Thing:
        with self._library.snapshot():
            return self._described(self._named(name))

    def add(
        self,
        name: str,
        photos: PathLike | bytes | Iterable[PathLike | bytes],
        *,
        wait: bool = True,
        progress: bool = False,
    ) -> Thing:
        """Registers a thing from photos, as files or their content, or gives one more examples.

        Without `wait`, the footage is left to a watcher or to `search`.
        """
        name = _checked_name(name)
        given = [photos] if isinstance(photos, bytes | str | os.PathLike) else builtins.list(photos)
        if not 1 <= len(given) <= MAX_EXAMPLES:
            raise InputError(f"Give from 1 to {MAX_EXAMPLES} photos of the thing.")
        examples = [example_from_photo(photo) for photo in given]
        with self._changing():
            self._register(name, examples)
        return self._afterwards(name, wait=wait, progress=progress)

    def add_from_frame(
        self,
        name: str,
        recording_id: int,
        offset: float,
        box: Sequence[float | str],
        *,
        wait: bool = True,
        progress: bool = False,
    ) -> Thing:
        """As `add`, from a box on the frame that is `offset` seconds into a recording's file."""
        name, edges = _checked_name(name), checked_box(box)
        with self._library.snapshot():
            recording, at = self._kept(recording_id, offset)
            footage = Footage(Searcher(self._library, self._models), Span().end)
            shots = footage.shots([(recording.id, recording.start + at)], EXAMPLE_SIDE)
        if not shots or pictures.is_blank(shots[0].picture):
            raise InputError("There is no picture at that point of the recording. Choose another frame.")
        at = min(max(round(shots[0].at - recording.start, 4), 0), recording.duration)
        example = example_from_frame(shots[0].picture, edges, (recording.id, at))
        with self._changing():
            self._kept(recording_id, at / recording.speed)  # It may have been forgotten meanwhile.
            self._register(name, [example])
        return self._afterwards(name, wait=wait, progress=progress)

    def where(self, name: str, before: TimeLike | None = None, limit: int = 10) -> builtins.list[Moment]:
        """Its sightings, latest first, each with its `box`. A `score` is the chance that the frame shows it."""
        zone, limit = self._settings.zone, checked_limit(limit)
        period = read_period(None, before, zone)
        with self._library.snapshot():
            return self._moments(self._named(name), Window(self._library, period, zone).span, limit)

    def not_this(self, name: str, recording_id: int, offset: float, *, wait: bool = True) -> Thing:
        """Removes the sighting at that offset, and with it those that look the same once it is sought again.

        Of a long sighting it takes the 30 s up to there, since the rest may be right. `wait` decodes no new footage.
        """
        with self._changing():
            thing, (recording, at) = self._named(name), self._kept(recording_id, offset)
            # A frame that the owner has boxed stays right, unless it is the very one.
            boxed = (each.place for each in self._library.things.examples(thing.id) if each.place)
            sure = [place[1] + 0.01 for place in boxed if place[0] == recording.id and place[1] < at - 0.01]
            around = Span(max([at - MOMENT_SECONDS, *sure]), at + CHOICE_SECONDS + 0.01).shifted(recording.start)
            near = (each for each in sightings(self._library, thing, around) if each.shown.recording_id == recording.id)
            if not (wrong := next((s for s in near if s.offsets.widened(_NEAR_SECONDS).hides(at, at)), None)):
                raise InputError(f"'{thing.name}' has no sighting there. 'scout things where' lists them.")
            self._library.things.reject(thing.id, recording.id, wrong.offsets)
            self._library.answers.erase(
                self._library.things.answers_about(thing.key)
                & self._library.answers.drawn_from(recording, wrong.offsets.widened(1e-3))
            )
            self._library.note_change()
        if wait:
            with self._library.guarded():
                sum(ThingSearch(self._library, self._models, self._settings).units())
        return self.get(name)

    def picture(self, name: str) -> bytes:
        """A small JPEG of its first example."""
        with self._library.snapshot():
            thing = self._named(name)
            if not (examples := self._library.things.examples(thing.id)):
                raise UnknownThingError(f"'{thing.name}' has no picture left. Add a photo of it.")
            return small_jpeg(examples[0])

    def forget(self, name: str) -> None:
        """Erases its name, pictures, sightings and saved answers for good. The footage remains."""
        with self._changing():
            self._library.things.forget(self._named(name))
            self._library.note_erasing()
        with self._library.guarded():
            self._library.scrub()

    def search(self, *, progress: bool = False, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Seeks every thing in all footage that is still to search and within reach, newest first.

        It can be stopped or killed at any time, and can run beside a watcher or another search.
        """
        self._library.check_writable()
        with self._library.guarded():
            for _ in self._search_units(progress):
                if should_stop():
                    return

    def _search_units(self, progress: bool) -> Iterator[float]:
        library, seeker = self._library, ThingSearch(self._library, self._models, self._settings)
        with library.transaction():
            if not library.things.any():
                return
            library.things.plan(self._plan())
        passes = Passes(library, self._models, self._settings)
        each = thing_pass(library, self._models, self._settings)
        waiting = [
            (recording, path, recording.duration - (library.recordings.resume_point(key, PASS_NAME) or 0))
            for key in library.backlog.waiting([PASS_NAME], oldest_first=False)
            if (recording := library.recordings.find(key)) and (path := original(library, recording))
        ]
        if waiting or seeker.seconds_due():
            self._models.for_backlog.prepare("things")
        unsought, total = 0.0, sum(left for *_, left in waiting)
        with progress_bar("Things", total, shown=progress and bool(waiting)) as bar:
            for recording, path, _ in waiting:
                try:
                    # A copy from another disk has a new date, and is the same recording.
                    if not library.recordings.is_as_noted(path):
                        take_in(path, library, self._settings.zone, self._settings.index.kept_since)
                    for covered in run_pass(library, passes, each, recording.id, path):
                        bar.update(min(covered, max(total - bar.n, 0)))
                        yield covered
                        if (unsought := unsought + max(covered, 1)) >= _SEEK_EVERY_SECONDS:
                            yield from seeker.units()
                            unsought = 0
                except UnreadableFileError as error:
                    log.warning("Cannot search %s: %s.", path, error)
        yield from seeker.units_with_a_bar(seeker.seconds_due(), shown=progress)

    def _plan(self) -> PassPlan:
        passes = Passes(self._library, self._models, self._settings)
        return passes.plan_of(thing_pass(self._library, self._models, self._settings))

    def _register(self, name: str, examples: Sequence[StoredExample]) -> None:
        things = self._library.things
        thing = things.add(name, plain_name(name))
        if len(things.all()) > MAX_THINGS:
            raise InputError(f"A library holds at most {MAX_THINGS} things. Forget one first.")
        for example in examples:
            things.add_example(thing.id, example)
        if things.count_examples(thing.id) > MAX_EXAMPLES:
            raise InputError(f"A thing has at most {MAX_EXAMPLES} examples. Forget it, and add the best ones again.")
        things.plan(self._plan())
        self._library.note_change()  # It wakes a watcher.

    def _afterwards(self, name: str, *, wait: bool, progress: bool) -> Thing:
        if wait:
            self.search(progress=progress)
        return self.get(name)

    def _named(self, name: str) -> StoredThing:
        if not (thing := self._library.things.named(plain_name(name := _checked_name(name)))):
            raise UnknownThingError(f"No thing is called '{name}'. 'scout things' lists them, and 'add' registers one.")
        return thing

    def _kept(self, recording_id: int, offset: float) -> tuple[StoredRecording, float]:
        """The recording, and the offset on its clock."""
        recording = self._library.recordings.find(recording_id) if 0 < recording_id < 2**63 else None
        if not (recording and recording.has_pictures):
            raise InputError("The library has no such video or photo. It may have been forgotten; search again.")
        at = offset * recording.speed
        if not (math.isfinite(at) and 0 <= at <= recording.duration + 1e-3):
            raise InputError(
                f"That recording lasts {recording.duration / recording.speed:.1f} s. Give an offset in it."
            )
        if any(span.hides(at, at) for span in self._library.forgotten.offsets(recording.id)):
            raise InputError("That part of the recording is forgotten. Choose another.")
        return recording, at

    def _described(self, thing: StoredThing) -> Thing:
        things = self._library.things
        examples = things.count_examples(thing.id)
        unsearched = things.unsearched(thing.id, self._models.identity("things"), Span()) if examples else 0.0
        return Thing(thing.name, next(iter(self._moments(thing, Span(), 1)), None), unsearched, examples)

    def _moments(self, thing: StoredThing, span: Span, limit: int) -> builtins.list[Moment]:
        searcher = Searcher(self._library, self._models)
        found = islice(sightings(self._library, thing, span), limit)
        return [as_moment(searcher, thing, each, span) for each in found]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._library.guarded(), self._library.transaction():
            yield


def _checked_name(name: str) -> str:
    if len(name) > 10 * MAX_NAME_CHARACTERS or len(name := bare_name(printable(one_line(name)))) > MAX_NAME_CHARACTERS:
        raise InputError(f"The name is over {MAX_NAME_CHARACTERS} characters. Shorten it.")
    if not plain_name(name):
        raise InputError("The name is empty. Call the thing as you would ask for it, such as 'keys'.")
    return name
