"""The worker's loop: one unit at a time, looking for new orders between units."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from egoscout.config import Settings
from egoscout.control.retention import expire
from egoscout.errors import (
    HeldBackError,
    InputError,
    LibraryError,
    ModelError,
    NotARecordingError,
    UnreadableFileError,
)
from egoscout.ingest.gathering import gather
from egoscout.ingest.intake import redate_lone_chapters, take_in
from egoscout.ingest.passes import Passes
from egoscout.ingest.runner import embed_text, run_pass
from egoscout.ingest.thing_search import ThingSearch
from egoscout.ingest.units import Job, Pass
from egoscout.models.files import Role
from egoscout.models.model_loader import Models
from egoscout.store.library import Library
from egoscout.store.recordings import storable
from egoscout.time import Span
from egoscout.watch.messages import HeldBack, Orders, Progress, Reading, ReadingAhead, Resting, TakenIn
from egoscout.watch.worker import Line

log = logging.getLogger(__name__)

# The newest recordings come first, but one in this many is the oldest that waits, so that no day starves.
OLDEST_EVERY = 4
PLANS_PER_TRANSACTION = 500


class Work:
    def __init__(self, library: Library, models: Models, settings: Settings, line: Line) -> None:
        self._library, self._models, self._settings, self._line = library, models, settings, line
        self._passes = Passes(library, models, settings)
        self._thing_search = ThingSearch(library, models, settings)
        self._picks = 0
        self._last_used: dict[Role, float] = {}
        self._roles_ahead: set[Role | None] = set()
        self._passed_over: set[int] = set()
        """The recordings on which nothing can be done under these orders."""
        self._broken: dict[str, str] = {}
        """The passes whose model cannot be used under these orders, and why."""

    def serve(self) -> None:
        received = 0
        while True:
            orders: Orders = self._line.recv()
            received += 1
            self._passed_over.clear()
            self._broken.clear()
            try:
                with self._library.guarded():
                    self._obey(orders)
                    # At least one unit is done between orders, so that a steady stream of files starves nothing.
                    if orders.more_files or any(self._line.poll() for _ in self._units(orders.later_passes)):
                        continue
                trouble = next(iter(self._broken.values()), "")
            except LibraryError as error:
                trouble = str(error).partition(", then run")[0].rstrip(".") + "."
            self._expect_nothing()
            self._line.send(Resting(received, trouble))

    def _obey(self, orders: Orders) -> None:
        if orders.tidy:
            self._tidy()
        for path in orders.files:
            self._take_in(path)
            self._line.send(TakenIn(path))
        redate_lone_chapters(self._library, self._settings.zone, {path.parent for path in orders.files})
        if self._library.forgotten.needs_scrubbing():
            self._library.scrub()

    def _tidy(self) -> None:
        library = self._library
        expire(library, self._settings.index.kept_since)
        recordings = library.recordings.within(Span())
        for first in range(0, len(recordings), PLANS_PER_TRANSACTION):
            with library.transaction():
                for each in recordings[first : first + PLANS_PER_TRANSACTION]:
                    self._plan(each.id)
        with library.transaction():
            library.backlog.queue_text_of_other_models(self._models.identity("text"))

    def _plan(self, recording_id: int) -> None:
        if recording := self._library.recordings.find(recording_id):
            self._library.recordings.plan(recording_id, self._passes.plan(recording))

    def _take_in(self, path: Path) -> None:
        self._line.send(Reading(path))
        with suppress(FileNotFoundError, PermissionError):
            status, revision = path.stat(), self._library.facts["revision"]
            try:
                recording = take_in(path, self._library, self._settings.zone, self._settings.index.kept_since)
                with self._library.transaction():
                    self._plan(recording.id)
            except HeldBackError as error:
                self._line.send(HeldBack(path, str(error), revision))
            except NotARecordingError as error:
                log.debug("Skipped %s: %s.", path, error)
            except UnreadableFileError as error:
                # A file that changed meanwhile is still arriving, and will be offered again.
                if path.stat().st_ctime_ns == status.st_ctime_ns:
                    self._set_aside(path, error)
        self._line.send(Reading(None))

    def _set_aside(self, path: Path, error: UnreadableFileError) -> None:
        log.warning("Set aside %s: %s.", storable(path), error)
        is_passing = "cannot be opened" in str(error)
        with self._library.transaction():
            self._library.recordings.set_aside(path, str(error), None if is_passing else path.stat())

    def _units(self, later_passes: bool) -> Iterator[float]:
        """Does all that can be done, yielding after each unit."""
        groups = [[each for each in self._passes.in_order if each.is_first]]
        groups += [[each] for each in self._passes.in_order if later_passes and not each.is_first]
        while True:
            yield from self._embed_new_text()
            job = next(filter(None, map(self._pick, groups)), None)
            # New footage is made searchable before any thing is sought.
            is_all_searchable = not (job and job[2][0].is_first)
            if is_all_searchable:
                self._expect_nothing()
                yield from gather(self._library, self._models)
            if later_passes and is_all_searchable and self._thing_search.seconds_due():
                yield from self._guarded("things", "things", self._thing_search.units)
            if not job:
                return
            recording_id, path, passes = job
            self._picks += 1
            self._expect(passes, recording_id, path)
            for each in passes:
                yield from self._guarded(each.name, each.role, partial(self._run, each, recording_id, path))
            self._expect_nothing()

    def _expect(self, passes: list[Pass], recording_id: int, path: Path) -> None:
        """Only this recording is read ahead, so that a crash is held against the right file.

        That goes on while new orders are obeyed, since the same recording is likely to be picked again.
        """
        recording, self._roles_ahead = self._library.recordings.find(recording_id), {each.role for each in passes}
        self._line.send(ReadingAhead(path))
        for each in self._passes.in_order:
            resume = self._library.recordings.resume_point(recording_id, each.name) if each in passes else None
            if each.expect:
                each.expect([Job(recording, path, resume)] if recording and resume is not None else ())

    def _expect_nothing(self) -> None:
        for each in self._passes.in_order:
            if each.expect:
                each.expect(())
        self._roles_ahead = set()
        self._line.send(ReadingAhead(None))

    def _pick(self, group: list[Pass]) -> tuple[int, Path, list[Pass]] | None:
        usable = [each for each in group if each.name not in self._broken]
        oldest_first = self._picks % OLDEST_EVERY == OLDEST_EVERY - 1
        for key in self._library.backlog.waiting([each.name for each in usable], oldest_first=oldest_first):
            if key not in self._passed_over and (path := self._library.recordings.unchanged_path(key)):
                resume = self._library.recordings.resume_point
                if due := [each for each in usable if resume(key, each.name, self._passes.plan_of(each)) is not None]:
                    return key, path, due
            self._passed_over.add(key)
        return None

    def _embed_new_text(self) -> Iterator[float]:
        for key in self._library.backlog.with_new_text():
            self._expect_nothing()
            yield from self._guarded("vectors", "text", partial(embed_text, self._library, self._models, key))

    def _run(self, each: Pass, recording_id: int, path: Path) -> Iterator[float]:
        if not self._library.recordings.is_as_noted(path):
            return
        try:
            units = run_pass(
                self._library, self._passes, each, recording_id, path, lambda: self._line.send(Reading(path))
            )
            for covered in units:
                self._line.send(Progress(path))
                # Before the yield, because new orders end this generator there.
                if each.is_first and self._library.recordings.is_searchable(recording_id):
                    log.info("Searchable: %s", path)
                yield covered
        except UnreadableFileError as error:
            if self._library.recordings.is_as_noted(path):
                self._set_aside(path, error)
        self._line.send(Reading(None))

    def _guarded(self, name: str, role: Role | None, units: Callable[[], Iterator[float]]) -> Iterator[float]:
        """A model that cannot be used holds back only the passes that need it."""
        if name in self._broken:
            return
        try:
            if role:
                self._models.for_backlog.prepare(role)
            for covered in units():
                self._unload_all_idle_but(role)
                yield covered
        except (ModelError, InputError) as error:
            self._broken[name] = str(error)
            self._line.send(Reading(None))

    def _unload_all_idle_but(self, role: Role | None) -> None:
        now = time.monotonic()
        if role:
            self._last_used[role] = now
        # A few idle spells, because the passes of one recording take turns.
        limit = max(10 * self._settings.watch.idle_seconds, 60)
        idle = {other for other, used in self._last_used.items() if now - used > limit}
        self._models.unload(*(other for other in idle if other not in self._roles_ahead))
