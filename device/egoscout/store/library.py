"""Opening the library, and the transactions that change it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from egoscout.errors import LibraryError
from egoscout.store.backlog import Backlog
from egoscout.store.forgotten import Forgotten, extent
from egoscout.store.locks import Locks
from egoscout.store.recordings import Recordings, StoredRecording
from egoscout.store.schema import migrations
from egoscout.store.texts import Texts
from egoscout.store.thumbnails import Thumbnails
from egoscout.store.vectors import Vectors
from egoscout.time import Span

FILE_NAME = "library.db"
RESULTS_FILE = "evaluations.db"
WATCHER_NOTE = "watching.txt"
_KEPT_LOG_BYTES = 16 << 20


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its side files the same permissions.
        except OSError as error:
            raise LibraryError(
                f"Cannot keep a library in {folder}: {error.strerror}. Name a writable folder."
            ) from error
        self.locks = Locks(folder)
        with self.guarded():
            self._db = Database(sqlite3.connect(self.path, timeout=60), execute_plugins=False)
            try:
                self._bring_up_to_date()
            except BaseException:
                self.close()
                raise
        self.recordings = Recordings(self._db)
        self.thumbnails = Thumbnails(self._db)
        self.vectors = Vectors(self._db)
        self.texts = Texts(self._db, self.vectors)
        self.forgotten = Forgotten(self._db)
        self.backlog = Backlog(self._db)

    def _bring_up_to_date(self) -> None:
        known = {migration.name for migration in migrations.pending(Database(memory=True))}
        tables = self._db.table_names()
        if tables and migrations.migrations_table not in tables:
            raise LibraryError(f"{self.path} belongs to another program. Name another folder.")
        applied = {migration.name for migration in migrations.applied(self._db)} if tables else set()
        if applied - known:
            raise LibraryError(f"{self.path} was written by a newer egoscout and is untouched. Upgrade to open it.")
        if applied != known or self._db.journal_mode != "wal":
            with self.locks.write:
                self._db.enable_wal()
                migrations.apply(self._db)
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")
        self._db.execute(f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turns SQLite's failures into one line."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            damaged = type(error) is sqlite3.DatabaseError
            if not damaged and not isinstance(error, sqlite3.OperationalError):
                raise
            advice = "Restore it from a backup" if damaged else "Check its disk's free space and permissions"
            raise LibraryError(f"Cannot use {self.path}: {error}. {advice}, then run the command again.") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.locks.write, self._db.atomic():
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside see the library as it was at the first of them, whatever is indexed or erased meanwhile."""
        with self.guarded(), self._db.atomic():
            yield

    def writer_lock(self) -> FileLock:
        """While this is held, no indexer starts another unit of work. Readers need no lock."""
        return self.locks.index

    def erase(self, recording: StoredRecording, offsets: Span) -> None:
        """Forgets part of a recording for good, or all of it if no more is left. Call it in a transaction."""
        whole = extent(recording.kind, recording.duration)
        if not whole.overlaps(offsets) or not self.recordings.find(recording.id):
            return
        self.forgotten.pin(recording, self.recordings.paths(recording.id), offsets)
        self.forgotten.note_scrubbing(needed=True)
        if not whole.without(self.forgotten.offsets(recording.id)):
            self.forgotten.pin_whole(recording.fingerprint)
            self.recordings.remove(recording.id)
            return
        self.texts.erase(recording.id, offsets)
        self.vectors.erase_frames(recording.id, offsets.within(whole.widened(1)))
        self.thumbnails.erase(recording.id, offsets)

    def place(
        self, recording: StoredRecording, start: float, utc_offset: int, time_source: str, correction: float = 0.0
    ) -> None:
        """Moves a recording and its subtitles, and erases what lands in a forgotten range. Call it in a transaction."""
        for each in (recording, *self.recordings.followers(recording.id)):
            self.recordings.set_time(each.id, start, utc_offset, time_source, correction)
            for span in self.forgotten.ranges():
                if moved := self.recordings.find(each.id):
                    self.erase(moved, span.shifted(-start))

    def scrub(self) -> None:
        """Rewrites the file, so that nothing erased is left in the keyword index, free pages or write-ahead log."""
        with self.locks.write:
            for results in self.folder.glob(RESULTS_FILE + "*"):
                results.unlink()
            with self.transaction():
                self._db.execute("INSERT INTO keys_fts(keys_fts) VALUES ('rebuild')")
            self._db.execute("VACUUM")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LibraryError(
                    f"The rows are erased, but a reader keeps their traces in {self.path}. "
                    "Close it, then run 'scout forget --finish'."
                )
            with self.transaction():
                self.forgotten.note_scrubbing(needed=False)

    def copy_into(self, path: Path) -> None:
        """Writes the library as it is at one instant, whatever is being written meanwhile. `path` must be empty."""
        self._db.execute("VACUUM INTO ?", [str(path)])

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(FILE_NAME + "*"))

    def close(self) -> None:
        self._db.close()
