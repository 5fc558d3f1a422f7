"""How processes share one library. The system frees each lock when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock


class Locks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Before 3.51.3, SQLite can corrupt a file that two connections write and checkpoint at the same moment.
        self.write = FileLock(folder / "write.lock", mode=0o600)
        self.index = FileLock(folder / "index.lock", mode=0o600)
        self._next_in_line = FileLock(folder / "queue.lock", mode=0o600)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Held for one unit of indexing. Whoever waits gets the next one, so no indexer waits out another's backlog."""
        with self._next_in_line:
            self.index.acquire()
        try:
            yield
        finally:
            self.index.release()

    @contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        descriptor = os.open(self._folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def announce(self, activity: str) -> Iterator[None]:
        """Any number of processes can announce one activity. In a folder that cannot be written, none need."""
        with ExitStack() as held:
            with suppress(OSError):
                fcntl.flock(held.enter_context(self._opened(activity)), fcntl.LOCK_SH)
            yield

    @contextmanager
    def exclude(self, activity: str) -> Iterator[None]:
        """Makes others wait to announce it. Raises BlockingIOError if one has already."""
        with self._opened(activity) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield

    def is_announced(self, activity: str) -> bool:
        try:
            with self.exclude(activity):
                return False
        except OSError as error:
            return isinstance(error, BlockingIOError)
