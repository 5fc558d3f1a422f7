"""Finding the files under the paths that the user names."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path

# Leftovers of sync tools and systems, and cameras' low-resolution twins of real recordings.
_IGNORED = (
    ".*", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini", "~syncthing~*",
    "*.part", "*.partial", "*.tmp", "*.crdownload", "*.lrv", "*.lrf", "*.thm", "lrv_*",
)  # fmt: skip


def _is_ignored(name: str) -> bool:
    return any(fnmatch(name.lower(), pattern) for pattern in _IGNORED)


def files_under(folder: Path, library: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Follows linked folders, each once, and stays out of the library."""
    seen = {library.resolve()}
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = Path(parent).resolve()
        if real in seen and Path(parent) != folder:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_ignored(name))
        yield from (Path(parent, name) for name in sorted(names) if not _is_ignored(name))
