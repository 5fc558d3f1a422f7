"""Recordings, the files that hold them, and how far each pass has come."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sqlite_utils import Database

from egoscout.time import Span

State = Literal["pending", "searchable", "indexed"]

OVERLAPS = "r.start <= :end AND r.start + r.duration >= :start"
"""SQL for a recording `r` that touches the span bound to :start and :end."""


@dataclass(frozen=True)
class StoredRecording:
    id: int
    fingerprint: str
    path: str
    kind: str
    start: float
    duration: float
    utc_offset: int
    time_source: str
    has_sound: bool

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + self.duration)

    @property
    def has_pictures(self) -> bool:
        return self.kind in ("video", "photo")


@dataclass(frozen=True)
class PassPlan:
    """A pass starts again when its model or options change."""

    name: str
    is_first: bool
    model: str
    options: str = ""


def bounds(span: Span) -> dict[str, Any]:
    return {"start": span.start, "end": span.end}


class Recordings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, values: Any) -> list[StoredRecording]:
        rows = self._db.query(f"SELECT r.* FROM recordings r WHERE {condition} ORDER BY r.start, r.id", values)
        return [StoredRecording(**row) for row in rows]

    def within(self, span: Span) -> list[StoredRecording]:
        return self._where(OVERLAPS, bounds(span))

    def get(self, recording_id: int) -> StoredRecording:
        return self._where("id = ?", [recording_id])[0]

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM recordings LIMIT 1").fetchone()

    def with_fingerprint(self, fingerprint: str) -> StoredRecording | None:
        return next(iter(self._where("fingerprint = ?", [fingerprint])), None)

    def last_seen_at(self, path: Path) -> StoredRecording | None:
        return next(iter(self._where("id = (SELECT recording_id FROM files WHERE path = ?)", [str(path)])), None)

    def is_unchanged(self, path: Path, status: os.stat_result) -> bool:
        query = "SELECT 1 FROM files WHERE path = ? AND size = ? AND modified_ns = ? AND problem IS NULL"
        return bool(self._db.execute(query, [str(path), status.st_size, status.st_mtime_ns]).fetchone())

    def paths(self, recording_id: int) -> list[Path]:
        rows = self._db.execute("SELECT path FROM files WHERE recording_id = ? ORDER BY rowid", [recording_id])
        return [Path(path) for (path,) in rows]

    def add(self, **fields: Any) -> StoredRecording:
        return self.get(int(self._db.table("recordings").insert(fields).last_rowid or 0))

    def remove(self, recording_id: int) -> None:
        self._db.execute("DELETE FROM recordings WHERE id = ?", [recording_id])

    def move(self, recording_id: int, path: Path) -> None:
        self._db.execute("UPDATE recordings SET path = ? WHERE id = ?", [str(path), recording_id])

    def note_file(self, path: Path, status: os.stat_result, recording_id: int) -> None:
        self._db.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, NULL)",
            [str(path), status.st_size, status.st_mtime_ns, recording_id],
        )

    def set_aside(self, path: Path, problem: str) -> None:
        """Keeps the link to what the path last held, so that a mended file replaces it."""
        self._db.execute(
            "INSERT INTO files VALUES (?, 0, 0, NULL, ?) ON CONFLICT (path) DO UPDATE SET problem = excluded.problem",
            [str(path), problem],
        )

    def problems(self) -> list[tuple[str, str]]:
        return list(self._db.execute("SELECT path, problem FROM files WHERE problem IS NOT NULL ORDER BY path"))

    def plan(self, recording_id: int, plans: Sequence[PassPlan]) -> None:
        rows = self._db.execute(
            "SELECT name, model, options, finished FROM passes WHERE recording_id = ?", [recording_id]
        )
        known = {name: (model, options, finished) for name, model, options, finished in rows}
        for plan in plans:
            if known.pop(plan.name, ())[:2] != (plan.model, plan.options):
                self._db.execute(
                    "REPLACE INTO passes VALUES (?, ?, ?, ?, ?, 0, 0)",
                    [recording_id, plan.name, plan.is_first, plan.model, plan.options],
                )
        for name, (_, _, finished) in known.items():
            if not finished:
                self._db.execute("DELETE FROM passes WHERE recording_id = ? AND name = ?", [recording_id, name])

    def resume_point(self, recording_id: int, name: str) -> float | None:
        """The offset at which a pass goes on, or None if it has nothing to do."""
        query = "SELECT done_until FROM passes WHERE recording_id = ? AND name = ? AND NOT finished"
        row = self._db.execute(query, [recording_id, name]).fetchone()
        return float(row[0]) if row else None

    def advance(self, recording: StoredRecording, name: str, done_until: float) -> None:
        self._db.execute(
            "UPDATE passes SET done_until = ?, finished = ? WHERE recording_id = ? AND name = ?",
            [done_until, done_until >= recording.duration, recording.id, name],
        )

    def states(self, image_model: str) -> dict[int, State]:
        """Frames embedded by another model than `image_model` cannot be searched, so they count as pending."""
        rows = self._db.execute(
            """SELECT r.id, coalesce(max(is_first AND (NOT finished OR name = 'frames' AND model != ?)), 1),
                max(NOT finished)
            FROM recordings r LEFT JOIN passes ON recording_id = r.id GROUP BY r.id""",
            [image_model],
        )
        return {key: "pending" if first else "searchable" if later else "indexed" for key, first, later in rows}
