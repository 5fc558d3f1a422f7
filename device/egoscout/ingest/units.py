"""What a pass is, and the small units of work that it yields."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from egoscout.media.tracks import damage_remark
from egoscout.models.files import Role
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

log = logging.getLogger(__name__)

UNIT_SECONDS = 60


class Job(NamedTuple):
    """A recording that waits for a pass, and the offset at which that goes on."""

    recording: StoredRecording
    path: Path
    resume: float


@dataclass(frozen=True)
class Unit:
    """Finished computing that waits to be stored, so that no transaction is open while a model runs."""

    done_until: float
    store: Callable[[], None]


@dataclass(frozen=True)
class Pass:
    name: str
    label: str
    is_first: bool
    role: Role | None
    options: str
    applies_to: Callable[[StoredRecording], bool]
    run: Callable[[StoredRecording, Path, float], Iterator[Unit]]
    is_optional: bool = False
    """Whether the other passes go on where its model cannot be had."""
    expect: Callable[[Sequence[Job]], None] | None = None
    """Is told which recordings will be run in turn, so that it can read ahead."""


def unit_spans(recording: StoredRecording, resume: float, seconds: float) -> Iterator[Span]:
    """At least one span, so that a photo gets its turn."""
    for index in range(max(1, math.ceil((recording.duration - resume) / seconds))):
        start = resume + index * seconds
        yield Span(start, min(start + seconds, recording.duration))


def noting_damage(
    unit: Unit, library: Library, recording: StoredRecording, path: Path, part: str, offsets: Sequence[float]
) -> Unit:
    if not offsets:
        return unit
    remark = damage_remark(part)
    log.warning("Note on %s, near %.0f s: %s.", path, offsets[0], remark)

    def store() -> None:
        unit.store()
        library.recordings.add_remarks(recording.id, [remark])
        library.carrying.note_damage(recording.id, min(offsets))

    return Unit(unit.done_until, store)
