"""Doing and committing work a unit at a time, beside other indexers and the owner's own changes."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from egoscout.errors import UnreadableFileError
from egoscout.ingest.passes import Passes, Revision
from egoscout.ingest.units import Pass, Unit
from egoscout.models.model_loader import Models
from egoscout.store.library import Library
from egoscout.store.vectors import SLOT_SECONDS, text_space
from egoscout.time import Span

SLOTS_PER_UNIT = 60


def run_pass(
    library: Library,
    passes: Passes,
    each: Pass,
    recording_id: int,
    path: Path,
    on_turn: Callable[[], None] = lambda: None,
) -> Iterator[float]:
    """Yields the seconds of footage that each unit covered. `on_turn` is called as the work on a unit begins."""
    recordings, plan = library.recordings, passes.plan_of(each)
    units: Iterator[Unit] = iter(())
    expected = None
    while True:
        with library.locks.turn():
            recording, resume = recordings.find(recording_id), recordings.resume_point(recording_id, each.name, plan)
            if recording is None or resume is None:
                return
            if expected != (recording, resume):
                units = each.run(recording, path, resume)
            on_turn()
            began = time.monotonic()
            unit = next(units, Unit(recording.duration, lambda: None))
            _check_unchanged(library, path)
            with library.transaction():
                # A unit reads its neighbours by the clock, so one that ran while the recording was retimed is redone.
                now = recordings.find(recording_id), recordings.resume_point(recording_id, each.name, plan)
                if now != (recording, resume):
                    expected = None
                    continue
                unit.store()
                recordings.advance(recording, each.name, unit.done_until)
                library.backlog.note_pace(each.name, time.monotonic() - began, unit.done_until - resume)
        expected = recording, unit.done_until
        yield unit.done_until - resume


def _check_unchanged(library: Library, path: Path) -> None:
    if not library.recordings.is_as_noted(path):
        raise UnreadableFileError("it changed or went away while it was read. Index it again")


def revise(
    library: Library, each: Pass, revision: Revision, model: str, recording_id: int, path: Path, offsets: Span
) -> Iterator[float]:
    """Runs again each unit with a line that `model` did not write, and yields the offset reached.

    It keeps no place of its own: each line names its model, so a stopped run goes on where it was.
    """
    reached = 0.0
    while True:
        with library.locks.turn():
            recording = library.recordings.find(recording_id)
            stale = library.texts.first_by_another(recording_id, offsets.within(Span(reached)), revision.kind, model)
            if recording is None or stale is None:
                return
            if not (unit := next(each.run(recording, path, max(revision.begin(stale), reached)), None)):
                return
            _check_unchanged(library, path)
            with library.transaction():
                if library.recordings.find(recording_id) != recording:
                    continue
                unit.store()
        reached = max(unit.done_until, math.nextafter(stale, math.inf))
        yield reached


def embed_text(library: Library, models: Models, recording_id: int) -> Iterator[float]:
    """Gives vectors to keys that are new, or were read by another model. Yields as `run_pass` does."""
    texts, model = library.texts, models.identity("text")
    slots = texts.unembedded_slots(recording_id, model)
    for first in range(0, len(slots), SLOTS_PER_UNIT):
        unit = slots[first : first + SLOTS_PER_UNIT]
        with library.locks.turn():
            if keys := texts.keys_in(recording_id, unit):
                key_ids, starts, ends, passages = zip(*keys, strict=True)
                vectors = models.for_backlog.embed_texts(passages)
                with library.transaction():
                    # Text that was forgotten meanwhile must not come back as a vector.
                    if texts.keys_in(recording_id, unit) == keys:
                        library.vectors.add(recording_id, text_space(model), starts, ends, vectors)
                        texts.mark_embedded(key_ids, model)
        yield SLOT_SECONDS * len(unit)
