"""The process that keeps the models loaded for a watcher. It is apart, so that a question cannot crash the watcher."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from egoscout.config import Settings
from egoscout.errors import ScoutError
from egoscout.models.model_loader import Models
from egoscout.resident.notes import clear_away
from egoscout.watch.worker import Line, MakeModels, Worker

if TYPE_CHECKING:
    from egoscout.resident.server import Command

# The models that only questions need are let go after this long.
IDLE_SECONDS = 600
CHECK_SECONDS = 5


@contextmanager
def resident_process(
    settings: Settings, commands: Mapping[str, "Command"], make_models: MakeModels = Models
) -> Iterator[None]:
    worker = Worker(partial(_reside, settings, commands, make_models), in_background=False)
    try:
        yield
    finally:
        worker.end()
        clear_away(settings.library_path, "watcher")


class _Turns:
    def __init__(self, models: Models) -> None:
        self._models, self._lock, self._last_asked = models, threading.Lock(), time.monotonic()

    def take(self, question: Callable[[], list[str]]) -> list[str] | None:
        if not self._lock.acquire(blocking=False):
            return None
        try:
            return question()
        finally:
            self._last_asked = time.monotonic()
            self._lock.release()

    def unload_if_idle(self) -> None:
        if time.monotonic() - self._last_asked > IDLE_SECONDS:
            self.take(self._unload)

    def _unload(self) -> list[str]:
        self._models.unload("reranker", "reader", "vision", "speech", "policy", "things")
        return []


def _reside(settings: Settings, commands: Mapping[str, "Command"], make_models: MakeModels, line: Line) -> None:
    """It listens once the models for a search are prepared and loaded, so that no command waits for both."""
    from egoscout.resident.server import Resident, listening  # Here, so that the watcher never loads a decoder.

    # Nobody reads what a worker would forward. Each command is sent its own warnings.
    logging.getLogger("egoscout").handlers = [logging.NullHandler()]
    models = make_models(settings)
    while not _warm_up(models):
        time.sleep(CHECK_SECONDS)
    turns = _Turns(models)
    with listening(Resident(settings, models, commands, turns.take), settings.library_path, "watcher"):
        while not line.poll(CHECK_SECONDS):
            turns.unload_if_idle()


def _warm_up(models: Models) -> bool:
    if not (models.is_ready("text") and models.is_ready("image")):
        return False
    with suppress(ScoutError):  # The first search meets the same trouble, and reports it.
        models.text.embed_texts(["keys"])
        models.image.embed_texts(["keys"])
    return True
