"""What a command and a resident process say to each other: one JSON object a line, on a Unix socket."""

import hashlib
import json
import os
import socket
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from egoscout.config import Settings

MOST_REQUEST_BYTES = 1 << 20


def with_full_path(source: str) -> str:
    """A setting that may name a file, as any working folder reads it."""
    path = Path(source).expanduser()
    return str(path.absolute()) if source and os.path.exists(path) else source  # noqa: PTH110 (it never raises)


def outlook(settings: Settings) -> str:
    """A hash of all that two processes must share to give the same answer, but for the settings under [ask]."""

    def plain(value: Any) -> Any:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        return with_full_path(text) if isinstance(text, str) else text

    models = {name: plain(value) for name, value in settings.models if name != "threads"}
    server = {name: plain(value) for name, value in settings.server}
    clock = [settings.timezone, os.environ.get("TZ"), time.tzname]
    place = [str(settings.library_path.resolve()), str(settings.models.cache_path.absolute())]
    shared = [version("egoscout"), place, clock, models, server, settings.index.model_dump()]
    return hashlib.blake2b(json.dumps(shared).encode(), digest_size=16).hexdigest()


def send(connection: socket.socket, **message: Any) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def messages(connection: socket.socket, most_bytes: int = -1) -> Iterator[dict[str, Any]]:
    with connection.makefile("rb") as lines:
        while (line := lines.readline(most_bytes)).endswith(b"\n"):
            yield json.loads(line)
