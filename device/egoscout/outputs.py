"""Writing a file so that it is either whole or absent."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from egoscout.errors import InputError

_PREFIX, _SUFFIX = ".scout-new-", ".part"


def sync(path: Path) -> None:
    """Waits until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def clear_unfinished(parent: Path) -> None:
    """Removes the work folders that killed processes left. Living ones hold `parent` locked."""
    with suppress(OSError), _locked(parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for folder in parent.glob(f"{_PREFIX}*{_SUFFIX}"):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that only its owner can read. It goes when the block ends or, after a kill, at the next use."""
    clear_unfinished(parent)
    with _locked(parent, fcntl.LOCK_SH), tempfile.TemporaryDirectory(_SUFFIX, _PREFIX, parent) as folder:
        yield Path(folder)


@contextmanager
def new_file(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Gives an empty, hidden file that only its owner can read. It takes the name `path` if the body succeeds."""
    if os.path.lexists(path) and not replace:
        raise InputError(f"{path} exists, and is left as it is. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with work_folder(path.parent) as folder:
        (partial := folder / f"file{_SUFFIX}").touch(mode=0o600)
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
