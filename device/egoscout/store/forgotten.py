"""The record of what the owner has forgotten: times and hashes, and nothing of what they held.

A range of the clock is pinned to each recording that it touches, by offset, so that it stays with that footage when the
recording is retimed. It is also noted under a hash of the file's path, which catches a later version of that file.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from sqlite_utils import Database

from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

_CLOCK = ""
# A photo, or a timeline's last line, lies at the very end of its recording.
_LAST_INSTANT = 1e-3


def extent(kind: str, duration: float) -> Span:
    """The offsets at which a recording can hold anything."""
    return Span(0, duration if kind in ("video", "audio") else duration + _LAST_INSTANT)


def _path_subject(path: Path) -> str:
    return "path:" + hashlib.blake2b(os.fsencode(path), digest_size=16).hexdigest()


class Forgotten:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _of(self, subject: str) -> list[Span]:
        query = "SELECT start, end FROM forgotten WHERE subject = ? ORDER BY start"
        return [Span(*row) for row in self._db.execute(query, [subject])]

    def _add(self, subject: str, span: Span) -> None:
        self._db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?)", [subject, span.start, span.end])

    def ranges(self) -> list[Span]:
        return self._of(_CLOCK)

    def add_range(self, span: Span) -> None:
        self._add(_CLOCK, span)

    def at_path(self, path: Path) -> list[Span]:
        """Times, on the camera's own clock, that were forgotten in any file that has had this path."""
        return self._of(_path_subject(path))

    def in_content(self, fingerprint: str) -> list[Span]:
        """Forgotten offsets. A recording that is forgotten whole has the endless span."""
        return self._of(fingerprint)

    def offsets(self, recording_id: int) -> list[Span]:
        query = "SELECT f.start, f.end FROM recordings r JOIN forgotten f ON subject = fingerprint WHERE r.id = ?"
        return [Span(*row) for row in self._db.execute(query, [recording_id])]

    def visible(self, recording: StoredRecording, span: Span) -> list[Span]:
        """The parts of a recording inside `span` that may be shown."""
        return recording.span.within(span).without(s.shifted(recording.start) for s in self.offsets(recording.id))

    def pin_whole(self, fingerprint: str) -> None:
        self._add(fingerprint, Span())

    def pin(self, recording: StoredRecording, paths: Iterable[Path], offsets: Span) -> None:
        self._add(recording.fingerprint, offsets)
        own = offsets.within(extent(recording.kind, recording.duration))
        for path in paths if own.length > 0 else ():
            self._add(_path_subject(path), own.shifted(recording.camera_start))

    def copy_to(self, other: "Forgotten") -> None:
        for subject, start, end in self._db.execute("SELECT subject, start, end FROM forgotten").fetchall():
            other._add(subject, Span(start, end))

    def needs_scrubbing(self) -> bool:
        """Whether erased rows may still lie in free pages, the keyword index or the write-ahead log."""
        return bool(self._db.execute("SELECT 1 FROM chores WHERE name = 'scrub'").fetchone())

    def note_scrubbing(self, *, needed: bool) -> None:
        self._db.execute(
            "REPLACE INTO chores VALUES ('scrub')" if needed else "DELETE FROM chores WHERE name = 'scrub'"
        )
