"""Writing a file so that it is either whole or absent."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egoscout.errors import InputError


def sync(path: Path) -> None:
    """Waits until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def new_file(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Gives an empty, hidden file that only its owner can read. It takes the name `path` if the body succeeds."""
    if os.path.lexists(path) and not replace:
        raise InputError(f"{path} exists, and is left as it is. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".part", ".", path.parent)
    os.close(descriptor)
    try:
        yield Path(name)
        sync(Path(name))
        Path(name).replace(path)
        sync(path.parent)
    finally:
        Path(name).unlink(missing_ok=True)
