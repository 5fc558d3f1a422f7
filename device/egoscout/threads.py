"""A pool of threads that has none while it is idle.

`ThreadPoolExecutor` refuses work once a program's main thread has returned, though its other threads may still call us.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

_NICENESS = 8

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Threads(Executor):
    """Those that `give_way` leave a core to any other thread that wants it, where the system allows that."""

    def __init__(self, most: int, *, give_way: bool = False) -> None:
        self._gives_way = give_way and sys.platform == "linux"  # Elsewhere a priority is the whole process's.
        self._room, self._lock = most, threading.Lock()
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(
        self, work: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.append((future, partial(work, *args, **kwargs)))
            if self._room:
                threading.Thread(target=self._work).start()
                self._room -= 1
        return future

    def _work(self) -> None:
        if self._gives_way:
            os.nice(_NICENESS)
        while True:
            with self._lock:
                if not self._waiting:
                    self._room += 1
                    return
                future, work = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
