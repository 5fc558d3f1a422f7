"""Deciding that a worker has hung, and which file a crash or a hang is held against."""

import logging
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from egoscout.ingest.report import CRASH_ADVICE
from egoscout.store.locks import Locks
from egoscout.watch.messages import Progress, Reading, ReadingAhead

log = logging.getLogger(__name__)

ATTEMPTS = 3


@contextmanager
def between_transactions(locks: Locks) -> Iterator[bool]:
    """Whether no process is writing. If so, none can begin to until the block ends."""
    try:
        held = locks.write.acquire(timeout=0)
    except Timeout:
        yield False
    else:
        with held:
            yield True


def how_it_failed(status: int, *, has_hung: bool) -> str:
    if has_hung:
        return "hung"
    if status == -signal.SIGKILL:
        return "was killed (probably for lack of memory)"
    return f"crashed ({signal.strsignal(-status) if status < 0 else 'an error'})"


class Blame:
    """`reading` is the file that a failure would now be held against, and `role` the model in use."""

    def __init__(self, locks: Locks, stall_seconds: float) -> None:
        self._locks, self._stall_seconds = locks, stall_seconds
        self._failures: Counter[Path] = Counter()
        self._reading_for, self._checked = 0.0, time.monotonic()
        self.reading: Path | None = None
        self.role: str | None = None
        self.ahead: Path | None = None

    def hear(self, message: object) -> None:
        if isinstance(message, ReadingAhead):
            self.reading, self.ahead, self._reading_for = message.path, message.path, 0.0
        elif isinstance(message, Reading):
            self.reading, self.role, self._reading_for = message.path or self.ahead, message.role, 0.0
        elif isinstance(message, Progress):
            self.reading, self.role = self.ahead, None
            del self._failures[message.path]

    def clear(self) -> None:
        """For a worker that has ended."""
        self.reading = self.role = self.ahead = None

    def has_hung(self, *, is_paused: bool = False) -> bool:
        """To be asked at least once a second. A longer gap means that the machine slept, and the worker with it."""
        now = time.monotonic()
        self._reading_for += 0 if is_paused else min(now - self._checked, 1)
        self._checked = now
        if not (self.reading or self.role) or self._reading_for <= self._stall_seconds:
            return False
        self._reading_for = 0
        # It may only be waiting for someone else's long write.
        with between_transactions(self._locks) as is_free:
            return is_free

    def charge(self, path: Path, how: str, attempts: int = ATTEMPTS) -> str | None:
        """Counts a failure against a file. After its last attempt, returns the problem to set it aside with."""
        self.clear()
        self._failures[path] += 1
        if self._failures[path] < attempts:
            log.warning("Reading %s %s. Trying again.", path, how)
            return None
        del self._failures[path]
        times = f" {attempts} times" if attempts > 1 else ""
        return f"reading it {how}{times}. {CRASH_ADVICE}"
