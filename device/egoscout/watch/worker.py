"""A worker as a process: starting, pausing and ending it."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, TypeAlias

from egoscout.config import Settings
from egoscout.errors import first_line
from egoscout.starting import import_sqlite_utils_alone
from egoscout.watch.messages import Orders, Remark

if TYPE_CHECKING:
    from egoscout.models.model_loader import Models

LOWEST_PRIORITY = 19
_PR_SET_PDEATHSIG = 1

MakeModels = Callable[[Settings], "Models"]
Line: TypeAlias = "Connection[Any, Any]"


class Worker:
    """Calls `job` with its end of the line. All of its work is in transactions, so it can be killed at any moment.

    One that is not in the background keeps the command's priority, and Ctrl-Z stops it with the command.
    """

    def __init__(self, job: Callable[[Line], None], *, in_background: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self.line, theirs = context.Pipe()
        self._process = context.Process(target=_main, args=(job, theirs, in_background), daemon=True)
        # Ctrl-C is for the supervisor alone. The worker inherits this mask, which starting the tracker would undo.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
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
        self._process.kill()
        self.set_paused(False)  # A child that prepares a model then clears up and stops.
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
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line

    def emit(self, record: logging.LogRecord) -> None:
        self._line.send(Remark(record.levelno, record.getMessage()))


def _die_with_the_supervisor() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
    if sys.platform == "linux":  # No thread runs while a hung decoder holds Python's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _go_into_the_background() -> None:
    import psutil

    os.setpgid(0, 0)
    os.setpriority(os.PRIO_PROCESS, 0, LOWEST_PRIORITY)
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError):
            psutil.Process().ionice(psutil.IOPRIO_CLASS_BE, 7)


def _main(job: Callable[[Line], None], line: Line, in_background: bool) -> None:
    from tqdm import tqdm

    import_sqlite_utils_alone()
    if in_background:
        _go_into_the_background()
    _die_with_the_supervisor()
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which Python reports as leaked after a kill.
    log = logging.getLogger("egoscout")
    log.addHandler(_Forwarding(line))
    log.setLevel(logging.INFO)
    try:
        job(line)
    except Exception as error:  # Whatever one file provokes, the supervisor carries on with the others.
        with suppress(OSError):
            log.warning("The worker stopped: %s: %s.", type(error).__name__, first_line(error))
        os._exit(1)
