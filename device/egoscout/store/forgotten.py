"""The record of what the owner has forgotten for good: times and hashes, and nothing of what they held.

Offsets are pinned to a file's fingerprint, so that they stay with that footage when it is moved or retimed. They are
also pinned to a hash of each path that it had, which catches a file that was encoded anew in its place.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from sqlite_utils import Database

from egoscout.store.recordings import StoredRecording
from egoscout.time import Span


def hashed(path: Path | str) -> str:
    return hashlib.blake2b(os.fsencode(path), digest_size=16).hexdigest()


class Forgotten:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _of(self, subject: str) -> list[Span]:
        query = "SELECT start, end FROM forgotten WHERE subject = ? ORDER BY start"
        return [Span(*row) for row in self._db.execute(query, [subject])]

    def _add(self, subject: str, span: Span) -> None:
        if span.length > 0:
            self._db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?)", [subject, span.start, span.end])

    def in_content(self, fingerprint: str) -> list[Span]:
        """Forgotten offsets. A recording that is forgotten whole has the endless span."""
        return self._of(fingerprint)

    def pin(self, fingerprint: str, offsets: Span) -> None:
        self._add(fingerprint, offsets)

    def at_path(self, path: Path) -> list[Span]:
        """Times, on the camera's own clock, that were forgotten in any file that has had this path."""
        return self._of("path:" + hashed(path))

    def pin_at_path(self, path: Path, times: Span) -> None:
        self._add("path:" + hashed(path), times)

    def in_subtitles_of(self, stems: Iterable[Path]) -> list[Span]:
        """Offsets that were forgotten in a video or sound that had one of these paths, less its suffix."""
        return [span for stem in stems for span in self._of("subtitles:" + hashed(stem))]

    def pin_in_subtitles_of(self, path: Path, offsets: Span) -> None:
        self._add("subtitles:" + hashed(path.with_suffix("")), offsets)

    def was_cleared(self, path: Path, since: float) -> bool:
        """Whether this file or a folder above it was forgotten whole, after a recording came there at `since`."""
        return any(since < span.end for place in (path, *path.parents) for span in self._of("place:" + hashed(place)))

    def note_cleared(self, place: Path) -> None:
        self._add("place:" + hashed(place), Span(end=time.time()))

    def offsets(self, recording_id: int) -> list[Span]:
        """All that is hidden in a recording, whether for good or until a range is lifted."""
        rows = self._db.execute(
            """SELECT f.start, f.end FROM recordings r JOIN forgotten f ON subject = fingerprint WHERE r.id = :id
            UNION ALL SELECT h.start, h.end FROM recordings r JOIN held_back h USING (fingerprint) WHERE r.id = :id""",
            {"id": recording_id},
        )
        return [Span(*row) for row in rows]

    def visible(self, recording: StoredRecording, span: Span) -> list[Span]:
        """The parts of a recording inside `span` that may be shown."""
        return recording.span.within(span).without(s.shifted(recording.start) for s in self.offsets(recording.id))

    def needs_scrubbing(self) -> bool:
        """Whether erased rows may still lie in free pages, the keyword index or the write-ahead log."""
        return bool(self._db.execute("SELECT 1 FROM chores WHERE name = 'scrub'").fetchone())

    def note_scrubbing(self, *, needed: bool) -> None:
        self._db.execute(
            "REPLACE INTO chores VALUES ('scrub')" if needed else "DELETE FROM chores WHERE name = 'scrub'"
        )
