"""A consistent copy of a whole library, in another folder."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from egoscout.errors import InputError, LibraryError
from egoscout.outputs import new_file
from egoscout.store.answers_file import ANSWERS_FILE
from egoscout.store.connection import side_files, size_of
from egoscout.store.ledger import LEDGER_FILE
from egoscout.store.library import FILE_NAME, Library, holds_a_library, remove_side_copies
from egoscout.store.locks import Locks


def back_up(library: Library, folder: Path, *, replace: bool, force: bool = False) -> Path:
    target = folder / FILE_NAME
    if folder.exists() and folder.samefile(library.folder):
        raise InputError(f"{folder} is the library itself. Name another folder.")
    if holds_a_library(folder):
        _check_replaceable(library, folder, replace=replace, force=force)
    if library.forgotten.needs_scrubbing() and not library.is_read_only:
        library.scrub()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with new_file(target, replace=True) as partial:
            library.copy_into(partial)
            # SQLite would apply the old file's log to the new one.
            for file in side_files(target):
                file.unlink(missing_ok=True)
        remove_side_copies(folder)
        (folder / LEDGER_FILE).unlink(missing_ok=True)
        copy_old_answers(library.folder, folder)
    except (OSError, sqlite3.OperationalError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot write a backup in {folder}: {reason}. Check its free space and permissions."
        ) from error
    return folder


def copy_old_answers(source: Path, folder: Path) -> None:
    """A library of format 2 that cannot be written still has its answers in a file."""
    if (source / ANSWERS_FILE).exists():
        with new_file(folder / ANSWERS_FILE, replace=True) as partial:
            shutil.copyfile(source / ANSWERS_FILE, partial)
    else:
        (folder / ANSWERS_FILE).unlink(missing_ok=True)


def _check_replaceable(library: Library, folder: Path, *, replace: bool, force: bool) -> None:
    if not (replace or force):
        raise InputError(f"{folder} holds a library already. Name another folder, or add --replace.")
    log, _ = side_files(folder / FILE_NAME)
    if log.exists() and (Locks(folder).is_announced("open") or (size_of(log) and not force)):
        raise InputError(f"The library in {folder} is in use, or was not closed. Name another folder.")
    if force:
        return
    advice = "Name another folder, or add --force to lose it."
    try:
        with closing(Library(folder, read_only=True)) as old, old.guarded():
            is_own, is_ahead = (
                old.born() == library.born(),
                old.recordings.ever_added() > library.recordings.ever_added(),
            )
            count = len(old.recordings.ids())
    except LibraryError as error:
        raise InputError(f"The library in {folder} cannot be read, so it may be another one. {advice}") from error
    if not is_own:
        raise InputError(f"{folder} holds the backup of another library, with {count} recordings. {advice}")
    if is_ahead:
        raise InputError(f"The backup in {folder} has recordings that this library never had. {advice}")
