"""Opening a library's file: to write, or where it cannot or must not be written, only to read."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database

from egoscout.errors import LibraryError
from egoscout.store.locks import Locks
from egoscout.store.schema import ADDED_IN_MEMORY, migrations

_KEPT_LOG_BYTES = 16 << 20
_SHARED_MEMORY_BYTES = 32768


class DamagedLibraryError(LibraryError):
    """The file is not a sound database."""


@contextmanager
def guarded(path: Path) -> Iterator[None]:
    """Turns SQLite's failures into one line."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise LibraryError(
            f"Cannot use {path}: {error}. Check its disk's free space and permissions, then run the command again."
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise DamagedLibraryError(
            f"Cannot use {path}: {error}. Put a backup in its place with 'scout restore', then run the command again."
        ) from error


def side_files(path: Path) -> tuple[Path, Path]:
    """The write-ahead log, and the index of it that processes share."""
    return path.with_name(f"{path.name}-wal"), path.with_name(f"{path.name}-shm")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def open_to_write(path: Path, locks: Locks) -> Database:
    with _opened(sqlite3.connect(path, timeout=60)) as db:
        if _lacking_migrations(db, path) or db.journal_mode != "wal":
            with locks.write:
                db.enable_wal()
                migrations.apply(db)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
        return db


def open_to_read(path: Path) -> Database:
    """Creates and changes no file."""
    log, index = side_files(path)
    is_shared = log.exists() and size_of(index) >= _SHARED_MEMORY_BYTES
    # Without that index, SQLite reads a log only if it may keep one of its own in memory.
    how = "mode=ro" if is_shared else "mode=ro&vfs=unix-none" if size_of(log) else "immutable=1"
    with _opened(sqlite3.connect(f"{path.absolute().as_uri()}?{how}", timeout=60, uri=True)) as db:
        if not is_shared:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA temp_store = MEMORY")
        if (lacking := _lacking_migrations(db, path)) - set(ADDED_IN_MEMORY):
            raise LibraryError(f"{path} cannot be read until it is brought up to date. Open a writable copy of it.")
        for name in sorted(lacking):
            ADDED_IN_MEMORY[name](db, in_memory=True)
        return db


@contextmanager
def _opened(connection: sqlite3.Connection) -> Iterator[Database]:
    """Closes it only if the block fails."""
    try:
        yield Database(connection, execute_plugins=False)
    except BaseException:
        connection.close()
        raise


def _lacking_migrations(db: Database, path: Path) -> set[str]:
    known = {migration.name for migration in migrations.pending(Database(memory=True))}
    tables = db.table_names()
    if tables and migrations.migrations_table not in tables:
        raise LibraryError(f"{path} belongs to another program. Name another folder.")
    applied = {migration.name for migration in migrations.applied(db)} if tables else set()
    if applied - known:
        raise LibraryError(f"{path} was written by a newer egoscout and is untouched. Upgrade to open it.")
    return known - applied
