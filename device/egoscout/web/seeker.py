"""Searching the footage for the owner's things, behind the page, where no watcher does it."""

import logging
import threading
import time
from collections.abc import Callable

from egoscout.errors import ScoutError, first_line
from egoscout.memory import Memory
from egoscout.viewing.status import Outline
from egoscout.web.endpoints import OpenMemory

log = logging.getLogger(__name__)

CHECK_SECONDS, PAUSE_SECONDS = 5, 0.1
# Nothing tells of a disk that is connected again, or of a model that can be fetched at last.
AGAIN_SECONDS = 120


def _state(outline: Outline) -> object:
    return outline.revision, outline.recordings, outline.pending, outline.is_watched


class Seeker:
    """One thread, which searches when the library has changed. It waits between units while `is_needed_elsewhere`."""

    def __init__(
        self, open_memory: OpenMemory, is_needed_elsewhere: Callable[[], bool], *, is_never_closed: bool = False
    ) -> None:
        self._open_memory, self._is_needed_elsewhere = open_memory, is_needed_elsewhere
        self._woken, self._closed = threading.Event(), threading.Event()
        self._searched: object = None
        self._last_checked: object = None
        self._again_at = 0.0
        self.trouble: str | None = None
        """Why the search has stopped."""
        self._thread = threading.Thread(target=self._run, name="things", daemon=is_never_closed)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._closed.set()
        self.wake()
        self._thread.join(2)

    def has_work(self, outline: Outline) -> bool:
        """Whether a search is under way or about to be, here or in a watcher."""
        return not outline.is_read_only and self._searched != _state(outline)

    def _run(self) -> None:
        while True:
            self._woken.wait(CHECK_SECONDS)
            self._woken.clear()
            if self._closed.is_set():
                return
            try:
                with self._open_memory() as memory:
                    self._search_if_due(memory)
            except Exception as error:  # Whatever it is, the page must hear of it, and the thread go on.
                trouble = str(error) if isinstance(error, ScoutError) else f"{first_line(error)}."
                if trouble != self.trouble:
                    log.warning("The search for things has stopped. %s", trouble)
                self.trouble = trouble

    def _search_if_due(self, memory: Memory) -> None:
        outline = memory.outline()
        state, earlier = _state(outline), self._last_checked
        self._last_checked = state
        if outline.is_read_only or (state == self._searched and time.monotonic() < self._again_at):
            return
        self.trouble = None
        if not any(thing.unsearched_seconds for thing in memory.things.list()):
            self._note_searched(state)
        elif not outline.is_watched:
            try:
                if not self._should_stop(memory):
                    memory.things.search(should_stop=lambda: self._should_stop(memory))
            finally:
                self._note_searched(state)
                memory.models.unload("things")
        # A watcher takes a moment to hear of a change.
        elif state == earlier:
            self._follow_watcher(memory.status().watcher or "", state)

    def _follow_watcher(self, note: str, state: object) -> None:
        self._searched = None
        if note.startswith("paused") or "On battery" in note:
            self.trouble = f"The watcher is {note}."
        elif note.startswith("waiting"):
            self._note_searched(state)

    def _note_searched(self, state: object) -> None:
        self._searched, self._again_at = state, time.monotonic() + AGAIN_SECONDS

    def _should_stop(self, memory: Memory) -> bool:
        while self._is_needed_elsewhere() and not self._closed.wait(PAUSE_SECONDS):
            pass
        return self._closed.is_set() or memory.outline().is_watched
