"""Finding the files under the paths that the user names."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path

from egoscout.media.takeout import sidecars_among

# What sync tools and systems leave about.
LEFTOVERS = (
    ".*", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini", "~syncthing~*",
    "*.part", "*.partial", "*.tmp", "*.crdownload", "*.!sync", "#recycle", "#snapshot",
)  # fmt: skip
# Cameras' low-resolution twins of real recordings.
_TWINS = ("*.lrv", "*.lrf", "*.thm", "lrv_*", "pro_lrv_*")


@cache
def _matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)), re.IGNORECASE)


def is_ignored(name: str, patterns: tuple[str, ...] = LEFTOVERS + _TWINS) -> bool:
    return bool(_matcher(patterns).match(name))


def files_under(
    folder: Path, library: Path, on_error: Callable[[OSError], None], ignored: tuple[str, ...] | None = None
) -> Iterator[Path]:
    """Follows linked folders, each once, and stays out of the library.

    Unless other names are `ignored`, it leaves out leftovers and what only accompanies a recording: twins and sidecars.
    """
    patterns = LEFTOVERS + _TWINS if ignored is None else ignored
    seen = {library.resolve()}
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = Path(parent).resolve()
        if real in seen and Path(parent) != folder:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_ignored(name, patterns))
        wanted = set(names) - (sidecars_among(Path(parent), names) if ignored is None else set())
        yield from (Path(parent, name) for name in sorted(wanted) if not is_ignored(name, patterns))
