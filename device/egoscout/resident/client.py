"""Handing a command to a resident process. This imports no model, decoder or database, so that it starts quickly."""

import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from egoscout.config import Settings
from egoscout.errors import ScoutError
from egoscout.resident import notes, wire

# One that has been suspended never replies.
GREETING_SECONDS = 2


def hand_over(
    command: str, arguments: Mapping[str, Any], settings: Settings, on_remark: Callable[[str], None]
) -> list[str] | None:
    """The lines of the command's output, or None if this process must run it. `on_remark` gets standard error's."""
    ask = settings.ask.model_dump()
    if ask["policy"].strip().lower() not in ("planner", "model"):
        ask["policy"] = wire.with_full_path(ask["policy"])
    for host in notes.HOSTS:
        if path := notes.socket_of(settings.library_path, host):
            request = {"command": command, "arguments": arguments, "ask": ask, "outlook": wire.outlook(settings)}
            with suppress(OSError):
                if (output := _converse(path, request, on_remark)) is not None:
                    return output
    return None


def _converse(path: Path, request: dict[str, Any], on_remark: Callable[[str], None]) -> list[str] | None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(GREETING_SECONDS)
        connection.connect(str(path))
        wire.send(connection, **request)
        for message in wire.messages(connection):
            connection.settimeout(None)
            if "remark" in message:
                on_remark(message["remark"])
            elif "error" in message:
                raise ScoutError(message["error"])
            elif "output" in message:
                return list(message["output"])
    return None
