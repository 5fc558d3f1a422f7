"""Deciding when the worker runs, and what happens when it fails."""

import logging
import math
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import wait
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from egoscout.config import Settings
from egoscout.errors import LIFTING_ADVICE, InputError, LibraryError
from egoscout.models.model_loader import Models
from egoscout.store.library import WATCHER_NOTE, Library
from egoscout.store.recordings import storable
from egoscout.watch.arrivals import Arrivals
from egoscout.watch.blame import Blame, between_transactions, how_it_failed
from egoscout.watch.messages import HeldBack, Orders, Progress, Remark, Resting, TakenIn
from egoscout.watch.worker import Line, MakeModels, Worker

log = logging.getLogger(__name__)

BUSY_TICK_SECONDS, IDLE_TICK_SECONDS = 0.1, 0.5
FILES_PER_ORDER = 16
# A question may be waiting for something that the paused worker holds, such as a model that it is preparing.
LONGEST_PAUSE_SECONDS = 60
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 5, 900
POWER_EVERY_SECONDS, TIDY_EVERY_SECONDS = 15, 86400


def is_on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False


def watch(
    folders: Sequence[str], settings: Settings, should_stop: Callable[[], bool], make_models: MakeModels = Models
) -> None:
    """Indexes the folders, and the rest of the library's backlog, until `should_stop` says so.

    The worker is started by `multiprocessing`, so a script that calls this needs its `__main__` guard.
    """
    with closing(Library(settings.library_path.absolute())) as library, library.guarded():
        library.check_writable()
        try:
            alone = FileLock(library.folder / "watcher.lock", mode=0o600).acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another watcher is indexing {library.folder}. Stop it first, or leave it to it."
            ) from error
        supervisor = _Supervisor(library, settings, make_models)
        arrivals = Arrivals(folders, library.folder, settings.watch, library.recordings.is_dealt_with)
        with alone, closing(supervisor), closing(arrivals), library.locks.announce("watching"):
            while not should_stop():
                supervisor.tick(*arrivals.poll())


def _work(folder: Path, settings: Settings, make_models: MakeModels, line: Line) -> None:
    """Runs in the worker. The import is here so that the supervisor never loads a decoder."""
    from egoscout.watch.work import Work

    Work(Library(folder), make_models(settings), settings, line).serve()


class _Supervisor:
    def __init__(self, library: Library, settings: Settings, make_models: MakeModels) -> None:
        self._library, self._settings = library, settings
        self._job = partial(_work, library.folder, settings, make_models)
        self._worker: Worker | None = None
        self._queued: dict[Path, None] = {}
        self._sent: dict[Path, None] = {}
        self._blame = Blame(library.locks, settings.watch.stall_seconds)
        self._held_back: set[Path] = set()
        self._revision: str | None = library.facts["revision"]
        self._resting_since: float | None = 0.0
        self._asked_since: float | None = None
        self._on_battery, self._next_power = False, 0.0
        self._next_tidy, self._is_tidying = 0.0, False
        self._orders_due, self._held_until, self._retry_seconds = 0.0, 0.0, FIRST_RETRY_SECONDS
        self._trouble = self._note = ""
        self._describe("starting")

    def close(self) -> None:
        self._end_worker()

    def tick(self, arrived: Sequence[Path], has_returns: bool) -> None:
        now = time.monotonic()
        self._queued |= dict.fromkeys(arrived)
        if has_returns or self._has_power_changed(now) or (time.time() >= self._next_tidy and not self._is_tidying):
            self._orders_due = 0
        self._listen()
        self._follow_revision()
        if shutil.disk_usage(self._library.folder).free < self._settings.watch.least_free_mb * 1e6:
            self._end_worker()
            self._orders_due = 0
            self._describe(
                f"paused: the disk of {self._library.folder} is nearly full. Free some space; work then goes on"
            )
        else:
            self._give_orders(now)
            self._supervise(now)
            activity = "indexing" if self._resting_since is None else "waiting for footage"
            waits = f"paused, and will try again: {self._trouble.rstrip('.')}" if self._trouble else activity
            self._describe(waits + (". On battery, so later passes wait" if self._on_battery else ""))
        if self._worker:
            wait([self._worker.line], BUSY_TICK_SECONDS)
        else:
            time.sleep(IDLE_TICK_SECONDS)

    def _follow_revision(self) -> None:
        """A forgotten range may have been lifted, which lets in skipped files and parts of others."""
        if (revision := self._library.facts["revision"]) != self._revision:
            self._revision, self._orders_due = revision, 0
            self._held_back = {path for path in self._held_back if not self._library.recordings.is_as_noted(path)}
            self._queued |= dict.fromkeys(self._held_back)

    def _has_power_changed(self, now: float) -> bool:
        before = self._on_battery
        if self._settings.watch.pause_on_battery and now >= self._next_power:
            self._on_battery, self._next_power = is_on_battery(), now + POWER_EVERY_SECONDS
        return before != self._on_battery

    def _give_orders(self, now: float) -> None:
        if self._sent or now < self._held_until or not (self._queued or now >= self._orders_due):
            return
        # One small order at a time cannot fill the pipe of a worker that is busy or paused.
        self._sent = dict.fromkeys(islice(self._queued, FILES_PER_ORDER))
        for path in self._sent:
            del self._queued[path]
        tidy = time.time() >= self._next_tidy and not self._is_tidying
        self._worker = self._worker or Worker(self._job, in_background=True)
        self._worker.send(Orders(tuple(self._sent), bool(self._queued), not self._on_battery, tidy))
        self._is_tidying |= tidy
        self._orders_due, self._resting_since = math.inf, None

    def _listen(self) -> None:
        try:
            for message in self._worker.messages() if self._worker else ():
                self._hear(message)
        except EOFError:
            self._after_failure(has_hung=False)

    def _hear(self, message: object) -> None:
        self._blame.hear(message)
        match message:
            case Progress():
                self._trouble = ""
            case HeldBack(path, reason, revision):
                if path not in self._held_back:
                    log.warning("Skipped %s: %s. %s", storable(path), reason, LIFTING_ADVICE)
                self._held_back.add(path)
                if revision != self._library.facts["revision"]:
                    self._revision = None
            case TakenIn(path):
                self._sent.pop(path, None)
            case Remark(level, text):
                log.log(level, "%s", text)
            case Resting(orders, trouble) if trouble:
                self._trouble = trouble
                self._retry_later(hold=bool(self._sent))
                self._rest(orders)
            case Resting(orders):
                self._trouble, self._retry_seconds = "", FIRST_RETRY_SECONDS
                self._rest(orders)

    def _rest(self, orders: int) -> None:
        if self._worker and orders == self._worker.orders_sent:
            self._resting_since = time.monotonic()
            self._queued, self._sent = self._sent | self._queued, {}
            if self._is_tidying:
                self._is_tidying, self._next_tidy = False, time.time() + TIDY_EVERY_SECONDS

    def _retry_later(self, *, hold: bool) -> None:
        """With `hold`, new files wait too, since taking them in is what failed."""
        self._orders_due = time.monotonic() + self._retry_seconds
        self._held_until = self._orders_due if hold else 0
        self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def _supervise(self, now: float) -> None:
        if not (worker := self._worker):
            return
        is_asked = self._library.locks.is_announced("asking")
        self._asked_since = (self._asked_since or now) if is_asked else None
        if self._asked_since is None or now - self._asked_since > LONGEST_PAUSE_SECONDS:
            worker.set_paused(False)
        elif not worker.is_paused:
            with between_transactions(self._library.locks) as is_safe:
                worker.set_paused(is_safe)
        has_hung = self._blame.has_hung(is_paused=worker.is_paused)
        if self._resting_since is not None and now - self._resting_since >= self._settings.watch.idle_seconds:
            self._end_worker()
        elif has_hung:
            self._after_failure(has_hung=True)

    def _end_worker(self) -> int:
        worker, self._worker, self._is_tidying = self._worker, None, False
        self._blame.clear()
        self._queued, self._sent = self._sent | self._queued, {}
        self._resting_since = self._resting_since or time.monotonic()
        return worker.end() if worker else 0

    def _after_failure(self, *, has_hung: bool) -> None:
        path, was_resting, status = self._blame.reading, self._resting_since is not None, self._end_worker()
        how = how_it_failed(status, has_hung=has_hung)
        if path is None:
            if not was_resting:
                self._trouble = f"the worker {how}"
                self._retry_later(hold=True)
            return
        self._orders_due = 0
        if not (problem := self._blame.charge(path, how)):
            return
        self._queued.pop(path, None)
        log.warning("Set aside %s: %s.", storable(path), problem)
        # A worker killed from outside, as for memory, says nothing lasting about the file.
        is_lasting = has_hung or status != -signal.SIGKILL
        with suppress(OSError, LibraryError), self._library.guarded(), self._library.transaction():
            self._library.recordings.set_aside(path, problem, path.stat() if is_lasting else None)

    def _describe(self, note: str) -> None:
        if note != self._note:
            if any(word in note + self._note for word in ("paused", "battery")):
                log.warning("The watcher is %s.", note)
            self._note = note
            with suppress(OSError):  # The disk may be full.
                (path := self._library.folder / WATCHER_NOTE).touch(mode=0o600)
                path.write_text(note, encoding="utf-8", errors="replace")
