"""Putting a backup in a library's place, less whatever has been forgotten since.

The backup is made ready in a hidden folder, and one rename puts it in place. A crash leaves the old library or the new.
"""

import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from egoscout.copies.backup import copy_old_answers
from egoscout.errors import InputError, LibraryError
from egoscout.outputs import new_file, sync, work_folder
from egoscout.store import ledger
from egoscout.store.answers_file import ANSWERS_FILE
from egoscout.store.connection import DamagedLibraryError, guarded, side_files
from egoscout.store.library import FILE_NAME, REPLACED_FOLDER, Library, holds_a_library, remove_side_copies
from egoscout.store.locks import Locks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Restored:
    """`forgotten_since` is whether the backup lacked some forgetting. `replaced` is where the old library now lies."""

    library: Path
    recordings: int
    answers: int
    forgotten_since: bool
    replaced: Path | None


def restore(backup: Path, folder: Path) -> Restored:
    backup = backup.parent if backup.name == FILE_NAME else backup
    if not holds_a_library(backup):
        raise InputError(f"{backup} holds no backup. Name a folder that 'scout backup' wrote.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.samefile(backup):
        raise InputError(f"{backup} is the library itself. Name a folder that 'scout backup' wrote.")
    with _alone_in(folder), work_folder(folder) as work:
        _copy_and_check(backup, folder, staged := work / "new")
        old_record, is_old_clean = _record_of_old(folder)
        with closing(Library(staged)) as new, new.guarded():
            records = (ledger.read(backup), ledger.read(folder), old_record)
            forgotten_since = any([new.take_on_forgetting(record) for record in records])  # noqa: C419 (takes on each)
            with new.transaction():
                new.note_change()
            new.write_ledger()
            if new.forgotten.needs_scrubbing():
                new.scrub()
            counts = len(new.recordings.ids()), len(new.answers.ids())
            # A copy that may hold something forgotten must not stay behind.
            keeps_old = not ledger.lacks(old_record if is_old_clean else {}, new.record_of_forgetting())
        replaced = _swap(staged, folder, work / "old", keeps_old=keeps_old)
    return Restored(folder, *counts, forgotten_since, replaced)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(Locks(folder).exclude("open"))
        except BlockingIOError as error:
            raise LibraryError(
                f"The library in {folder} is in use. Stop the watcher, the page and other commands, then restore."
            ) from error
        yield


def _copy_and_check(backup: Path, folder: Path, staged: Path) -> None:
    staged.mkdir(mode=0o700)
    (staged / FILE_NAME).touch(mode=0o600)
    try:
        with closing(Library(backup, read_only=True)) as source, source.guarded():
            if problems := source.problems():
                raise DamagedLibraryError(problems[0])
            with guarded(folder / FILE_NAME):  # A full disk is the library's, not the backup's.
                source.copy_into(staged / FILE_NAME)
    except DamagedLibraryError as error:
        raise InputError(f"The backup in {backup} is damaged, so nothing was changed. Restore another one.") from error
    copy_old_answers(backup, staged)


def _record_of_old(folder: Path) -> tuple[ledger.Ledger, bool]:
    """What the library that is replaced has forgotten, and whether it is free of every trace of that."""
    if not holds_a_library(folder):
        return {}, False
    try:
        with closing(Library(folder, read_only=True)) as old, old.guarded():
            return old.record_of_forgetting(), not (old.forgotten.needs_scrubbing() or old.problems())
    except LibraryError as error:
        if not isinstance(error.__cause__, sqlite3.Error):
            raise
        if not ledger.digest_in(folder):
            log.warning("The damaged library cannot say what was forgotten since the backup. Forget that again.")
        return {}, False


def _swap(staged: Path, folder: Path, aside: Path, *, keeps_old: bool) -> Path | None:
    path = folder / FILE_NAME
    with new_file(folder / ledger.LEDGER_FILE, replace=True) as partial:
        shutil.copyfile(staged / ledger.LEDGER_FILE, partial)
    kept = folder / REPLACED_FOLDER if keeps_old and holds_a_library(folder) else None
    if kept:
        aside.mkdir(mode=0o700)
        for file in filter(Path.exists, (path, side_files(path)[0], folder / ANSWERS_FILE)):
            _link_or_copy(file, aside / file.name)
    remove_side_copies(folder)
    if kept:
        aside.rename(kept)
    # SQLite would apply the old file's log to the new one. Until the rename, the old file needs what is in it.
    _fold_in_log(path)
    for file in (*side_files(path), folder / ANSWERS_FILE):
        file.unlink(missing_ok=True)
    sync(folder)
    sync(staged / FILE_NAME)
    (staged / FILE_NAME).replace(path)
    sync(folder)
    return kept


def _link_or_copy(file: Path, target: Path) -> None:
    try:
        os.link(file, target)
    except OSError:  # Memory cards have no links.
        shutil.copy2(file, target)


def _fold_in_log(path: Path) -> None:
    if side_files(path)[0].exists():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
