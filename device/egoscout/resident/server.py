"""Running other processes' commands on the models that this one keeps loaded.

It closes the connection on whatever it cannot do as the command itself would. The command then does its own work.
"""

import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from egoscout.config import AskSettings, Settings
from egoscout.errors import InputError, ModelError
from egoscout.memory import Memory
from egoscout.models.files import Role
from egoscout.models.model_loader import Models
from egoscout.resident import notes, wire

log = logging.getLogger(__name__)

REQUEST_SECONDS = 5
_NEEDS: dict[str, tuple[Role, ...]] = {"search": ("image", "text"), "ask": ("image", "text", "reranker", "reader")}

Command = Callable[[Memory, Mapping[str, Any], Callable[[str], None]], list[str]]
"""Is given its arguments, and what takes a line for standard error. Returns the lines of its output."""
InTurn = Callable[[Callable[[], list[str]]], list[str] | None]
"""Runs a question where no other uses the models meanwhile. None if another is under way."""


class Resident:
    def __init__(self, settings: Settings, models: Models, commands: Mapping[str, Command], in_turn: InTurn) -> None:
        self._settings, self._models, self._commands, self._in_turn = settings, models, commands, in_turn
        self._outlook = wire.outlook(settings)

    def serve(self, connection: socket.socket) -> None:
        with connection:
            try:
                connection.settimeout(REQUEST_SECONDS)
                self._serve(connection, next(wire.messages(connection, wire.MOST_REQUEST_BYTES)))
            except Exception as error:  # The command meets the same trouble, and reports it.
                log.debug("A command was left to its own process: %r", error)

    def _serve(self, connection: socket.socket, request: Mapping[str, Any]) -> None:
        name = request["command"]
        # A model that must first be fetched is for the command to prepare, where its user sees why it waits.
        if request["outlook"] != self._outlook or not all(map(self._models.is_ready, _NEEDS[name])):
            return
        settings = self._settings.model_copy(update={"ask": AskSettings(**request["ask"])})
        wire.send(connection, accepted=True)
        connection.settimeout(None)

        def remark(line: str) -> None:
            wire.send(connection, remark=line)

        def run() -> list[str]:
            with _warnings_to(remark), Memory(settings.library_path.absolute(), settings, self._models) as memory:
                return self._commands[name](memory, request["arguments"], remark)

        try:
            if (output := self._in_turn(run) if name == "ask" else run()) is not None:
                wire.send(connection, output=output)
        except (InputError, ModelError) as error:
            wire.send(connection, error=str(error))


@contextmanager
def _warnings_to(remark: Callable[[str], None]) -> Iterator[None]:
    class ForThisThread(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                with suppress(OSError):
                    remark(record.getMessage())

    thread, logger = threading.get_ident(), logging.getLogger("egoscout")
    logger.addHandler(handler := ForThisThread(logging.WARNING))
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def listening(resident: Resident, library: Path, host: notes.Host) -> Iterator[None]:
    """Serves in threads until the block ends. Where no socket or note can be made, commands do their own work."""
    with ExitStack() as cleanup:
        with suppress(OSError):
            listener = cleanup.enter_context(notes.announced_socket(library, host))
            threading.Thread(target=_accept, args=(listener, resident), name="resident", daemon=True).start()
        yield


def _accept(listener: socket.socket, resident: Resident) -> None:
    with suppress(OSError):  # It has been closed.
        while True:
            threading.Thread(target=resident.serve, args=(listener.accept()[0],), daemon=True).start()
