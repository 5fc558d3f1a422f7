"""Opening the library, and the transactions that change it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from egoscout.errors import LibraryError
from egoscout.store.recordings import Recordings
from egoscout.store.schema import migrations
from egoscout.store.texts import Texts
from egoscout.store.thumbnails import Thumbnails
from egoscout.store.vectors import Vectors

FILE_NAME = "library.db"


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

    def _bring_up_to_date(self) -> None:
        known = {migration.name for migration in migrations.pending(Database(memory=True))}
        tables = self._db.table_names()
        if tables and migrations.migrations_table not in tables:
            raise LibraryError(f"{self.path} belongs to another program. Name another folder.")
        applied = {migration.name for migration in migrations.applied(self._db)} if tables else set()
        if applied - known:
            raise LibraryError(f"{self.path} was written by a newer egoscout and is untouched. Upgrade to open it.")
        if applied != known:
            with FileLock(self.folder / "format.lock", mode=0o600):
                self._db.enable_wal()
                migrations.apply(self._db)
        self._db.execute("PRAGMA foreign_keys = ON")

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
        with self._db.atomic():
            yield

    def writer_lock(self) -> FileLock:
        """Held while indexing, so that two indexers never do the same work. Readers need no lock."""
        return FileLock(self.folder / "index.lock", mode=0o600)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(FILE_NAME + "*"))

    def close(self) -> None:
        self._db.close()
