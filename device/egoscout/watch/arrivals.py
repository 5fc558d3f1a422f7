"""Noticing files that have arrived and stopped changing. Events make it quick; the periodic scan makes it sure."""

import glob
import logging
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from egoscout.config import WatchSettings
from egoscout.ingest.discovery import files_under, is_ignored
from egoscout.media.suffixes import SUFFIXES

log = logging.getLogger(__name__)

ROOTS_EVERY_SECONDS = 3
# The share of a core that scanning may take, which spaces out the scans of a large folder.
SCAN_SHARE = 0.004
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent,
    events.DirCreatedEvent, events.DirMovedEvent,
]  # fmt: skip


def _version(path: Path, status: os.stat_result) -> int:
    """A number, because a year's paths would not fit in an idle watcher's memory."""
    return hash((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


class _Touched(events.FileSystemEventHandler):
    def __init__(self) -> None:
        self._paths: set[str | bytes] = set()
        self._lock = threading.Lock()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        with self._lock:
            self._paths.add(event.dest_path or event.src_path)

    def take(self) -> list[Path]:
        with self._lock:
            paths, self._paths = self._paths, set()
        return [Path(os.fsdecode(path)) for path in paths]


class Arrivals:
    """`is_known` says whether the library has dealt with a file as it now is."""

    def __init__(
        self,
        patterns: Sequence[str],
        library: Path,
        settings: WatchSettings,
        is_known: Callable[[Path, os.stat_result], bool],
    ) -> None:
        self._patterns = [os.path.abspath(os.path.expanduser(pattern)) for pattern in patterns]  # noqa: PTH100, PTH111
        self._library, self._settings, self._is_known = library, settings, is_known
        self._touched, self._observer = _Touched(), Observer()
        self._roots: dict[tuple[Path, int, int], ObservedWatch | None] = {}
        self._seen: set[int] = set()
        self._settling: dict[Path, tuple[int, float]] = {}
        self._next_roots = self._next_scan = 0.0
        self._has_returns = False
        self._observer.start()

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def poll(self) -> tuple[list[Path], bool]:
        """The files that have settled, newest first, and whether any known file has come back within reach."""
        now = time.monotonic()
        if now >= self._next_roots:
            self._next_roots = now + ROOTS_EVERY_SECONDS
            self._follow_roots()
        if now >= self._next_scan:
            began = time.process_time()
            self._seen &= {self._notice(path) for root, _, _ in self._roots for path in self._files(root)}
            self._next_scan = now + max(self._settings.scan_seconds, (time.process_time() - began) / SCAN_SHARE)
        for path in filter(self._is_wanted, self._touched.take()):
            for file in self._files(path):
                self._notice(file)
        has_returns, self._has_returns = self._has_returns, False
        return self._settled(), has_returns

    def _follow_roots(self) -> None:
        """A card that is mounted over a folder has the same path, on another device."""
        places = {Path(p) for pattern in self._patterns for p in (pattern, *glob.glob(pattern))}  # noqa: PTH207
        present = {(place, status.st_dev, status.st_ino) for place in places if (status := _status(place))}
        for root in self._roots.keys() - present:
            log.info("%s is gone. What it held stays searchable.", root[0])
            if watch := self._roots.pop(root):
                with suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
            self._next_scan = 0
        for root in present - self._roots.keys():
            log.info("Watching %s", root[0])
            self._roots[root], self._next_scan = None, 0
            try:
                self._roots[root] = self._observer.schedule(
                    self._touched, str(root[0]), recursive=True, event_filter=_EVENTS
                )
            except OSError as error:
                log.warning("%s gives no events (%s), so scans alone find its files.", root[0], error.strerror)

    def _is_wanted(self, path: Path) -> bool:
        inside = (path.relative_to(root).parts for root, _, _ in self._roots if path.is_relative_to(root))
        return any(not any(map(is_ignored, parts)) for parts in inside)

    def _files(self, place: Path) -> Iterator[Path]:
        found = files_under(place, self._library, lambda _: None) if os.path.isdir(place) else [place]  # noqa: PTH112
        return (path for path in found if path.suffix.lower() in SUFFIXES)

    def _notice(self, path: Path) -> int:
        if not (status := _status(path)) or not stat.S_ISREG(status.st_mode):
            return 0
        version = _version(path, status)
        if version not in self._seen and self._settling.get(path, (0,))[0] != version:
            if self._is_known(path, status):
                self._seen.add(version)
                self._has_returns = True
            else:
                self._settling[path] = version, time.monotonic() + self._settings.settle_seconds
        return version

    def _settled(self) -> list[Path]:
        now, settled = time.monotonic(), {}
        for path, (version, due) in list(self._settling.items()):
            if now >= due:
                del self._settling[path]
                if (status := _status(path)) and _version(path, status) == version:
                    self._seen.add(version)
                    settled[path] = status.st_mtime
                else:
                    self._notice(path)
        return sorted(settled, key=lambda path: -settled[path])
