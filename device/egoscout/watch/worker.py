"""The worker as a process: starting, pausing and ending it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from egoscout.config import Settings
from egoscout.errors import first_line
from egoscout.models.model_loader import Models
from egoscout.store.library import Library
from egoscout.watch.messages import Orders, Remark

LOWEST_PRIORITY = 19

MakeModels = Callable[[Settings], Models]


class Worker:
    """All of its work is in transactions, so it can be killed at any moment."""

    def __init__(self, folder: Path, settings: Settings, make_models: MakeModels) -> None:
        context = multiprocessing.get_context("spawn")
        self.line, theirs = context.Pipe()
        self._process = context.Process(target=_main, args=(folder, settings, make_models, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self.orders_sent = 0
        self.is_paused = False

    def send(self, orders: Orders) -> None:
        self.orders_sent += 1
        with suppress(OSError):  # `messages` reports its death.
            self.line.send(orders)

    def messages(self) -> Iterator[object]:
        """Raises EOFError once the worker has died."""
        try:
            while self.line.poll():
                yield self.line.recv()
        except OSError as error:
            raise EOFError from error

    def set_paused(self, paused: bool) -> None:
        if paused != self.is_paused:
            self.is_paused = paused
            self._signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def end(self) -> int:
        """Returns its exit status, which is negative for a signal."""
        self._signal(signal.SIGKILL)
        self._process.join()
        status = self._process.exitcode or 0
        self._process.close()
        self.line.close()
        return status

    def _signal(self, number: int) -> None:
        """Its group includes a child that prepares a model. For its first moments it has no group of its own."""
        assert self._process.pid
        for send in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                send(self._process.pid, number)


class _Forwarding(logging.Handler):
    def __init__(self, line: "Connection[Any, Any]") -> None:
        super().__init__()
        self._line = line

    def emit(self, record: logging.LogRecord) -> None:
        self._line.send(Remark(record.levelno, record.getMessage()))


def _die_with_the_supervisor() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)


def _main(folder: Path, settings: Settings, make_models: MakeModels, line: "Connection[Any, Any]") -> None:
    os.setpgid(0, 0)
    os.setpriority(os.PRIO_PROCESS, 0, LOWEST_PRIORITY)
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError):
            psutil.Process().ionice(psutil.IOPRIO_CLASS_BE, 7)
    threading.Thread(target=_die_with_the_supervisor, daemon=True).start()
    log = logging.getLogger("egoscout")
    log.addHandler(_Forwarding(line))
    log.setLevel(logging.INFO)
    try:
        # Imported here, so that the supervisor never loads a decoder.
        from egoscout.watch.work import Work

        Work(Library(folder), make_models(settings), settings, line).serve()
    except Exception as error:  # Whatever one file provokes, the supervisor carries on with the others.
        with suppress(OSError):
            log.warning("The worker stopped: %s: %s.", type(error).__name__, first_line(error))
        os._exit(1)
