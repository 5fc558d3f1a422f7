"""A library: its tables, and the transactions that change it."""

import logging
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from egoscout.errors import LibraryError
from egoscout.outputs import clear_unfinished, new_file
from egoscout.store import answers_file, erasing, ledger
from egoscout.store.answers import SavedAnswers
from egoscout.store.backlog import Backlog
from egoscout.store.carrying import Carrying
from egoscout.store.connection import guarded, open_to_read, open_to_write, size_of
from egoscout.store.facts import Facts
from egoscout.store.forgotten import Forgotten
from egoscout.store.locks import Locks
from egoscout.store.people import StoredPeople
from egoscout.store.ranges import Ranges
from egoscout.store.recordings import Recordings
from egoscout.store.schema import migrations
from egoscout.store.spoken_lines import SpokenLines
from egoscout.store.texts import Texts
from egoscout.store.things import StoredThings
from egoscout.store.thumbnails import Thumbnails
from egoscout.store.vectors import Vectors
from egoscout.store.versions import Versions
from egoscout.store.voices import Voices

log = logging.getLogger(__name__)

FILE_NAME = "library.db"
RESULTS_FILE = "evaluations.db"
WATCHER_NOTE = "watching.txt"
REPLACED_FOLDER = "before-restore"


def holds_a_library(folder: Path) -> bool:
    return size_of(folder / FILE_NAME) > 0


def remove_side_copies(folder: Path) -> None:
    """What lies beside a library, quotes it, and is beyond the reach of forgetting."""
    shutil.rmtree(folder / REPLACED_FOLDER, ignore_errors=True)
    # The last is what a stopped write of format 2 left.
    for pattern in (RESULTS_FILE + "*", answers_file.UNREAD_FILE, ".*.part"):
        for file in filter(Path.is_file, folder.glob(pattern)):
            file.unlink()


class Library:
    """One that cannot be written, as on a full disk, opens `is_read_only`."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.folder, self.path, self.is_read_only = folder, folder / FILE_NAME, read_only
        self.locks, self._resources = Locks(folder), ExitStack()
        try:
            with self.guarded():
                self._db = self._resources.enter_context(self._connection())
                self.recordings = Recordings(self._db)
                self.thumbnails = Thumbnails(self._db)
                self.vectors = Vectors(self._db)
                self.texts = Texts(self._db, self.vectors)
                self._resources.callback(self.texts.key_pages.let_go)
                self.spoken = SpokenLines(self._db, self.texts)
                self.voices = Voices(self._db)
                self.people = StoredPeople(self._db)
                self.things = StoredThings(self._db)
                self.forgotten = Forgotten(self._db)
                self.ranges = Ranges(self._db)
                self.versions = Versions(self._db)
                self.answers = SavedAnswers(self._db)
                self.backlog = Backlog(self._db)
                self.carrying = Carrying(self._db)
                self.facts = Facts(self._db)
                self._take_in_side_files()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _connection(self) -> Iterator[Database]:
        if not self.is_read_only:
            self._create()
            self._resources.enter_context(self.locks.announce("open"))
            self.is_read_only = not all(os.access(path, os.W_OK) for path in (self.folder, self.path))
        try:
            db = open_to_read(self.path) if self.is_read_only else open_to_write(self.path, self.locks)
        except sqlite3.OperationalError as error:
            if self.is_read_only or "locked" in str(error) or not holds_a_library(self.folder):
                raise
            db, self.is_read_only = open_to_read(self.path), True
        try:
            yield db
        finally:
            db.close()

    def _create(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its side files the same permissions.
        except OSError as error:
            raise LibraryError(
                f"Cannot keep a library in {self.folder}: {error.strerror}. Name a writable folder."
            ) from error

    def _take_in_side_files(self) -> None:
        old_answers = self.folder / answers_file.ANSWERS_FILE
        if self.is_read_only:
            # Only tables in memory can take them.
            if old_answers.exists() and "answers" not in self._db.table_names():
                answers_file.take_in(old_answers, self.answers)
                self._db.conn.commit()
            return
        if old_answers.exists():
            self._move_answers_in(old_answers)
        if ledger.digest_in(self.folder) != self.facts["ledger"]:
            with self.locks.write:
                if self.take_on_forgetting(ledger.read(self.folder)):
                    log.warning("%s is older than what has been forgotten since, which is erased again.", self.path)
                    self.scrub()
                self.write_ledger()

    def _move_answers_in(self, file: Path) -> None:
        with self.locks.write:
            if not file.exists():
                return
            with self.transaction():
                unread = answers_file.take_in(file, self.answers)
                self.answers.erase(self.answers.erased_elsewhere())
            if unread:
                with new_file(kept := self.folder / answers_file.UNREAD_FILE, replace=True) as partial:
                    partial.write_text(unread, encoding="utf-8")
                log.warning("Some saved answers are damaged. They stay in %s until something is forgotten.", kept)
            file.unlink()

    def guarded(self) -> AbstractContextManager[None]:
        return guarded(self.path)

    def check_writable(self) -> None:
        if self.is_read_only:
            raise LibraryError(
                f"The library in {self.folder} can only be read. Check its permissions and its disk's free space."
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.check_writable()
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

    def note_change(self) -> None:
        """Tells open pages that what they show may be gone or moved."""
        self.facts["revision"] = secrets.token_hex(8)

    def edition(self) -> tuple[str, int]:
        """Snapshots that agree on this have the same recordings at the same times, with the same parts forgotten."""
        return self.facts["revision"], self.recordings.ever_added()

    def note_erasing(self) -> None:
        """`scrub` must follow, and is noted as owed in case this process dies."""
        self.forgotten.note_scrubbing(needed=True)
        self.note_change()

    def record_of_forgetting(self) -> ledger.Ledger:
        return ledger.of_database(self._db)

    def take_on_forgetting(self, record: ledger.Ledger) -> bool:
        """Forgets all that another record holds. Returns whether any of it was new."""
        with self.transaction():
            if is_new := ledger.merge(record, self._db):
                erasing.apply_the_record(self)
        return is_new

    def write_ledger(self) -> None:
        with self.transaction():
            self.facts["ledger"] = ledger.write(self.record_of_forgetting(), self.folder)

    def scrub(self) -> None:
        """Rewrites the file, so that nothing erased is left in the indexes, free pages or write-ahead log."""
        self.check_writable()
        with self.locks.write:
            self.write_ledger()
            clear_unfinished(self.folder)
            remove_side_copies(self.folder)
            with self.transaction():
                self.versions.drop_unused()
                self.people.drop_unheard()
                self.vectors.shards.dissolve(self.vectors.shards.worn())
                self._db.execute("INSERT INTO keys_fts(keys_fts) VALUES ('rebuild')")
            self._db.execute("VACUUM")
            if not self.empty_log():
                raise LibraryError(
                    f"The rows are erased, but a reader keeps their traces in {self.path}. "
                    "Close it, then run 'scout forget --finish'."
                )
            with self.transaction():
                self.forgotten.note_scrubbing(needed=False)

    def empty_log(self) -> bool:
        """Fails while a reader still sees an older state."""
        with self.locks.write:
            return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def born(self) -> str:
        """When it was created, to the microsecond. Its backups share this, and no other library does."""
        return str(migrations.applied(self._db)[0].applied_at)

    def problems(self) -> list[str]:
        """Reads every page, and returns the first few things that are wrong with the file."""
        try:
            found = [text for (text,) in self._db.execute("PRAGMA main.integrity_check(5)") if text != "ok"]
            orphans = {table for table, *_ in self._db.execute("PRAGMA main.foreign_key_check")}
        except sqlite3.DatabaseError as error:
            return [str(error)]
        return [*found, *(f"rows of {table} belong to no recording" for table in sorted(orphans))]

    def copy_into(self, path: Path) -> None:
        """Writes the library as it is at one instant, whatever is being written meanwhile. `path` must be empty."""
        self._db.execute("VACUUM INTO ?", [str(path)])

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(FILE_NAME + "*"))

    def close(self) -> None:
        self._resources.close()
