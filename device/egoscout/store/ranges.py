"""Forgotten ranges of the clock, and what they hold back of footage that arrives later.

Such footage has never been seen, so lifting the range lets it in.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from egoscout.period import Period
from egoscout.store.forgotten import hashed
from egoscout.store.recordings import StoredRecording, storable
from egoscout.time import Span, merged


@dataclass(frozen=True)
class Hold:
    """Offsets that lay in a range when the recording started at `origin`. They stay hidden if it is retimed."""

    offsets: Span
    origin: float
    utc_offset: int

    def shifted(self, seconds: float) -> "Hold":
        return Hold(self.offsets.shifted(seconds), self.origin - seconds, self.utc_offset)


class Ranges:
    def __init__(self, db: Database) -> None:
        self._db = db

    def on_clock(self, utc_offset: int) -> list[Span]:
        """What is forgotten now, for a recording whose clock is this far from UTC."""
        spans: list[Span] = []
        for _, start, end, *are_local, is_lifted in self._db.execute("SELECT * FROM ranges ORDER BY at"):
            if (span := Period(Span(start, end), *are_local).on_clock(utc_offset)).length > 0:
                spans = [part for each in spans for part in each.without([span])] if is_lifted else [*spans, span]
        return merged(spans)

    def ever_forgotten(self) -> list[tuple[float, Period]]:
        """Each range with the time that it was forgotten, even if it has been lifted since."""
        rows = self._db.execute("SELECT * FROM ranges WHERE NOT is_lifted")
        return [(at, Period(Span(start, end), *are_local)) for at, start, end, *are_local, _ in rows]

    def add(self, period: Period, *, is_lifted: bool = False) -> None:
        # The order decides, so a clock that was put back must not change it.
        (latest,) = self._db.execute("SELECT coalesce(max(at), 0) FROM ranges").fetchone()
        edges = [period.span.start, period.span.end, period.start_is_local, period.end_is_local]
        self._db.execute(
            "INSERT INTO ranges VALUES (?, ?, ?, ?, ?, ?)", [max(time.time(), latest + 1e-3), *edges, is_lifted]
        )

    def holds_due(self, recording: StoredRecording) -> list[Hold]:
        """The parts of a recording that lie in a range."""
        return [
            Hold(span.shifted(-recording.start).within(offsets), recording.start, utc_offset)
            for offsets, utc_offset in recording.clocks()
            for span in self.on_clock(utc_offset)
            if span.shifted(-recording.start).within(offsets).overlaps(recording.extent)
        ]

    def holds(self, fingerprint: str) -> list[Hold]:
        rows = self._db.execute(
            "SELECT start, end, origin, utc_offset FROM held_back WHERE fingerprint = ?", [fingerprint]
        )
        return [Hold(Span(start, end), origin, utc_offset) for start, end, origin, utc_offset in rows]

    def hold_back(self, fingerprint: str, holds: Iterable[Hold]) -> None:
        rows = [(fingerprint, each.offsets.start, each.offsets.end, each.origin, each.utc_offset) for each in holds]
        self._db.conn.executemany("INSERT OR IGNORE INTO held_back VALUES (?, ?, ?, ?, ?)", rows)

    def held_fingerprints(self) -> list[str]:
        return [each for (each,) in self._db.execute("SELECT DISTINCT fingerprint FROM held_back")]

    def release_lifted(self) -> list[str]:
        """Cuts each hold down to what the ranges still cover, and returns the fingerprints that gained by it."""
        released = []
        for fingerprint in self.held_fingerprints():
            holds = self.holds(fingerprint)
            kept = [
                Hold(part, hold.origin, hold.utc_offset)
                for hold in holds
                for span in self.on_clock(hold.utc_offset)
                if (part := span.shifted(-hold.origin).within(hold.offsets)).length > 1e-5
            ]
            if set(kept) != set(holds):
                self._db.execute("DELETE FROM held_back WHERE fingerprint = ?", [fingerprint])
                self.hold_back(fingerprint, kept)
                released.append(fingerprint)
        self._db.execute("DELETE FROM skipped WHERE fingerprint NOT IN (SELECT fingerprint FROM held_back)")
        return released

    def note_skipped(self, path: Path, fingerprint: str) -> None:
        self._db.execute(
            "REPLACE INTO skipped VALUES (?, ?, ?)", [storable(path.parent), hashed(path.name), fingerprint]
        )

    def drop_skipped(self, path: Path) -> None:
        """The note on this file, or on every file in this folder."""
        self._db.execute(
            """DELETE FROM skipped WHERE folder = :parent AND name = :name
                OR substr(folder || '/', 1, length(:inside)) = :inside""",
            {"parent": storable(path.parent), "name": hashed(path.name), "inside": storable(path).rstrip("/") + "/"},
        )

    def skipped(self) -> dict[Path, set[str]]:
        """Each folder, with the hashed names of the files in it that were held back whole."""
        folders: dict[Path, set[str]] = {}
        for folder, name in self._db.execute("SELECT folder, name FROM skipped"):
            folders.setdefault(Path(folder), set()).add(name)
        return folders
