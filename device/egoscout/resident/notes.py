"""Where a resident process listens: a socket in a folder that only its owner can enter, named by a note in the library.

The socket is not in the library itself, whose path may be too long for one, or on a disk that cannot hold one.
"""

import os
import socket
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from egoscout.outputs import new_file

Host = Literal["page", "watcher"]
HOSTS: tuple[Host, ...] = get_args(Host)
_FOLDER_PREFIX = "egoscout-socket-"


def _note(library: Path, host: Host) -> Path:
    return library / f"{host}-socket.txt"


def socket_of(library: Path, host: Host) -> Path | None:
    """None unless it lies in a folder of this user's that nobody else can use."""
    try:
        path = Path(os.fsdecode(_note(library, host).read_bytes()))
        folder = path.parent.lstat()
    except (OSError, ValueError):
        return None
    is_private = stat.S_ISDIR(folder.st_mode) and folder.st_uid == os.getuid() and not folder.st_mode & 0o077
    return path if is_private and path.is_absolute() and path.parent.name.startswith(_FOLDER_PREFIX) else None


@contextmanager
def announced_socket(library: Path, host: Host) -> Iterator[socket.socket]:
    clear_away(library, host)
    path = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=os.environ.get("XDG_RUNTIME_DIR") or None), "socket")
    try:
        with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
            with new_file(_note(library, host), replace=True) as partial:
                partial.write_bytes(os.fsencode(path))
            yield listener
    finally:
        _remove(library, host, path)


def clear_away(library: Path, host: Host) -> None:
    """Removes what a process that was killed has left."""
    if path := socket_of(library, host):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)):
                _remove(library, host, path)


def _remove(library: Path, host: Host, path: Path) -> None:
    with suppress(OSError):
        # Another page may have put its own note there since.
        if socket_of(library, host) == path:
            _note(library, host).unlink()
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.rmdir()
