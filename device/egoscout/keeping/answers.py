"""Earlier answers, in one file beside the database. Each is erased with anything that it drew on."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from pydantic import TypeAdapter

from egoscout.agent.types import Answer
from egoscout.keeping.serialising import as_json
from egoscout.outputs import new_file, sync
from egoscout.search.traces import Trace
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

log = logging.getLogger(__name__)

ANSWERS_FILE = "answers.json"
KEPT_ANSWERS = 100


@dataclass(frozen=True)
class Exchange:
    """`understood` is the question in words that stand alone. `at` is the time of asking, if one was given."""

    id: str
    asked: datetime
    question: str
    understood: str
    at: datetime | None
    follows: str | None
    answer: Answer
    traces: list[Trace]


@cache
def _format() -> TypeAdapter[list[Exchange]]:
    return TypeAdapter(list[Exchange])


def saved(library: Library) -> list[Exchange]:
    """Oldest first. A damaged file counts as empty: every answer can be asked for again."""
    try:
        return _format().validate_python(json.loads((library.folder / ANSWERS_FILE).read_bytes()))
    except (FileNotFoundError, ValueError):
        return []


def sources(library: Library, traces: Iterable[Trace]) -> dict[int, tuple[float | None, list[Span]]]:
    """What forgetting, retention or a corrected clock would change about the recordings that were read."""
    found = {trace.recording_id: library.recordings.find(trace.recording_id) for trace in traces}
    return {key: (each.start if each else None, library.forgotten.offsets(key)) for key, each in found.items()}


def save(library: Library, exchange: Exchange, as_read: object) -> None:
    """Drops the answer if anything behind it was erased since `sources` gave `as_read`."""
    with library.transaction():
        earlier = saved(library)
        is_orphan = exchange.follows is not None and all(each.id != exchange.follows for each in earlier)
        is_stale = sources(library, exchange.traces) != as_read
        if not (is_orphan or is_stale or _asked_in(exchange, library.forgotten.ranges())):
            try:
                _write(library, [*earlier, exchange][-KEPT_ANSWERS:])
            except OSError as error:
                log.warning("The answer is not saved: %s. Check the free space.", error.strerror)


def erase(library: Library, parts: Sequence[tuple[StoredRecording, Span]], clock: Sequence[Span] = ()) -> None:
    """Erases those that drew on these offsets, or concern these ranges of the clock. Call it in a transaction."""
    # By the clock too, because a file that has grown since is another recording.
    times = [*clock, *(each.span.within(offsets.shifted(each.start)).widened(1e-3) for each, offsets in parts)]
    by_recording = {each.id: offsets for each, offsets in parts}

    def is_lost(trace: Trace) -> bool:
        own = [by_recording[trace.recording_id].shifted(trace.origin)] if trace.recording_id in by_recording else []
        return any(span.hides(trace.span.start, trace.span.end) for span in (*own, *times))

    _remove(library, lambda each: _asked_in(each, clock) or any(map(is_lost, each.traces)))


def delete(library: Library, exchange_id: str | None) -> None:
    """One answer, or with None all of them."""
    with library.transaction():
        _remove(library, lambda each: exchange_id in (None, each.id))


def _remove(library: Library, is_due: Callable[[Exchange], bool]) -> None:
    """Follow-ups go too, since they quote what they follow."""
    exchanges, gone = saved(library), set()
    for each in exchanges:
        if each.follows in gone or is_due(each):
            gone.add(each.id)
    try:
        _write(library, [each for each in exchanges if each.id not in gone])
    except OSError:  # A full disk must not stand in the way of forgetting.
        _write(library, [])


def _asked_in(exchange: Exchange, spans: Iterable[Span]) -> bool:
    return any(span.hides(*[exchange.asked.timestamp()] * 2) for span in spans)


def _write(library: Library, exchanges: Sequence[Exchange]) -> None:
    path = library.folder / ANSWERS_FILE
    for left_by_a_crash in library.folder.glob(".*.part"):
        left_by_a_crash.unlink(missing_ok=True)
    if not exchanges:
        path.unlink(missing_ok=True)
        sync(library.folder)
        return
    with new_file(path, replace=True) as partial:
        partial.write_text(as_json(exchanges), encoding="ascii")
