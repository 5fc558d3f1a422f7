"""Stopping in good order when told to."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# A closed terminal sends its signal twice, and the second must not cut the clearing up short.
_CLEARING_UP_SECONDS = 3


@contextmanager
def orderly_exit() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into SystemExit. By default they skip every `finally`, and partial output stays."""
    stopped_at = -math.inf

    def stop(number: int, _: object) -> None:
        nonlocal stopped_at
        if time.monotonic() - stopped_at > _CLEARING_UP_SECONDS:
            stopped_at = time.monotonic()
            sys.exit(128 + number)

    with ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGHUP):
            # Only the main thread may set a handler, and what nohup ignores stays ignored.
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield
