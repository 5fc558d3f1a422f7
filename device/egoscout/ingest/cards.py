"""Copying a camera's card. A file takes its name only once it has been read back and found equal."""

import filecmp
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock

from egoscout.errors import InputError
from egoscout.ingest.discovery import LEFTOVERS, files_under
from egoscout.outputs import sync
from egoscout.progress import progress_bar

log = logging.getLogger(__name__)

_BLOCK = 4 << 20
# One name serves every copy, so one that was cut off by a crash is overwritten by the next.
_PARTIAL = ".scout-import.part"


@dataclass
class ImportReport:
    """`copied` and `present` are paths in the folder. `failed` gives each path on the card its reason."""

    copied: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


class _BadCopyError(Exception):
    """This file failed, and the others may not."""


def import_card(card: Path, folder: Path, *, progress: bool = False) -> ImportReport:
    """Copies everything but system leftovers, keeping names, folders and times. It overwrites and deletes nothing."""
    if not card.is_dir():
        raise InputError(f"There is no folder {card}. Insert the card, and name the folder where it is mounted.")
    if folder.resolve().is_relative_to(card.resolve()):
        raise InputError(f"{folder} is on the card. Name a folder on another disk.")
    report, device = ImportReport(), card.stat().st_dev

    def fail(path: Path, reason: str) -> None:
        if not os.path.isdir(card) or card.stat().st_dev != device:  # noqa: PTH112 (never raises)
            raise InputError(
                f"The card was taken out after {len(report.copied)} files, which are whole. "
                "Insert it and run the command again."
            )
        log.warning("Cannot copy %s: %s.", path, reason)
        report.failed[str(path)] = reason

    listed = files_under(card, folder, lambda error: fail(Path(error.filename), str(error.strerror)), LEFTOVERS)
    if not (sizes := {path: path.stat().st_size for path in listed if path.is_file()}) and not report.failed:
        raise InputError(f"{card} holds no files. Check that the card is mounted there.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".scout-import.lock"), progress_bar("Copying", sum(sizes.values()), shown=progress) as bar:
        for source, size in sizes.items():
            try:
                target = _place_for(source, source.relative_to(card), folder)
                if target.exists():
                    report.present.append(str(target))
                else:
                    _copy(source, size, target, folder / _PARTIAL)
                    report.copied.append(str(target))
            except _BadCopyError as error:
                fail(source, str(error))
            bar.update(size)
    return report


def _place_for(source: Path, relative: Path, folder: Path) -> Path:
    """A reused name goes into a numbered folder, because the name itself may hold the time or the chapter."""
    places = (folder / (f"again-{number}" if number > 1 else "") / relative for number in count(1))
    try:
        return next(place for place in places if not os.path.lexists(place) or _is_same(source, place))
    except OSError as error:
        raise _BadCopyError(f"it cannot be read ({error.strerror})") from error


def _is_same(source: Path, place: Path) -> bool:
    filecmp.clear_cache()
    return place.is_file() and filecmp.cmp(source, place, shallow=False)


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            if hasattr(os, "posix_fadvise"):  # So that the bytes come from the disk, not from memory.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while block := file.read(_BLOCK):
                yield block
    except OSError as error:
        raise _BadCopyError(f"it cannot be read ({error.strerror})") from error


def _copy(source: Path, size: int, target: Path, partial: Path) -> None:
    if (free := shutil.disk_usage(partial.parent).free) < size:
        raise InputError(
            f"{partial.parent} has {free / 1e6:.0f} MB free, too little for {source.name}. "
            "Make room and run the command again."
        )
    sent, stored = hashlib.blake2b(), hashlib.blake2b()
    try:
        with partial.open("wb") as file:
            for block in _blocks(source):
                sent.update(block)
                file.write(block)
        sync(partial)
        for block in _blocks(partial):
            stored.update(block)
        if sent.digest() != stored.digest() or partial.stat().st_size != size:
            raise _BadCopyError("the copy differs from it. Run the command again")
        try:
            status = source.stat()
        except OSError as error:
            raise _BadCopyError(f"it cannot be read ({error.strerror})") from error
        os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.rename(target)
        sync(target.parent)
    finally:
        partial.unlink(missing_ok=True)
