"""Recordings, the files that hold them, and how far each pass has come."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from sqlite_utils import Database

from egoscout.period import Period
from egoscout.time import ClockChanges, Span, at_offset

State = Literal["pending", "searchable", "indexed"]

OVERLAPS = """r.start BETWEEN :start - 1 - (SELECT max(duration) FROM recordings) AND :end
    AND r.start + r.duration >= :start"""
"""SQL for a recording `r` that touches the span bound to :start and :end. The lower bound spares a scan of the past."""


# A photo, or a timeline's last line, lies at the very end of its recording.
_LAST_INSTANT = 1e-3


def extent(kind: str, duration: float) -> Span:
    """The offsets at which a recording can hold anything."""
    return Span(0, duration if kind in ("video", "audio") else duration + _LAST_INSTANT)


@dataclass(frozen=True)
class StoredRecording:
    """Its length and offsets are in real seconds. In a time-lapse, a second of the file covers `speed` of them."""

    id: int
    fingerprint: str
    path: str
    kind: str
    start: float
    duration: float
    utc_offset: int
    time_source: str
    has_sound: bool
    camera: str = ""
    size: int = 0
    correction: float = 0.0
    follows: int | None = None
    speed: float = 1.0
    clock_changes: ClockChanges = ()

    @property
    def camera_start(self) -> float:
        """The start before any correction by the owner."""
        return self.start - self.correction

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + self.duration)

    @property
    def has_pictures(self) -> bool:
        return self.kind in ("video", "photo")

    @property
    def extent(self) -> Span:
        return extent(self.kind, self.duration)

    def in_file(self, offsets: Span) -> Span:
        return Span(offsets.start / self.speed, offsets.end / self.speed)

    def clocks(self) -> list[tuple[Span, int]]:
        """Its offsets, parted where its clock was changed, each with that clock's offset from UTC."""
        changes = [(Span().start, self.utc_offset), *self.clock_changes]
        ends = [*(offset for offset, _ in self.clock_changes), Span().end]
        return [(Span(start, end), utc_offset) for (start, utc_offset), end in zip(changes, ends, strict=True)]

    def utc_offset_at(self, instant: float) -> int:
        changed = (utc_offset for at, utc_offset in reversed(self.clock_changes) if at <= instant - self.start + 1e-4)
        return next(changed, self.utc_offset)

    def local_time(self, instant: float) -> datetime:
        """As the wearer's clock showed it."""
        return at_offset(instant, self.utc_offset_at(instant))

    def offsets_in(self, period: Period) -> list[Span]:
        """Those that lie in a period, by its own clock. They may run past its ends."""
        clocks = self.clocks() if period.is_local else [(Span(), 0)]
        parts = (period.on_clock(utc_offset).shifted(-self.start).within(own) for own, utc_offset in clocks)
        return [part for part in parts if part.length >= 0 and part.start <= self.duration and part.end >= 0]


@dataclass(frozen=True)
class PassPlan:
    """A pass starts again when its model or options change."""

    name: str
    is_first: bool
    model: str
    options: str = ""


def storable(path: Path) -> str:
    """A path's text, even if its name is not valid UTF-8."""
    return str(path).encode(errors="backslashreplace").decode()


def bounds(span: Span) -> dict[str, Any]:
    return {"start": span.start, "end": span.end}


def _changes(stored: str | None) -> ClockChanges:
    return tuple((offset, utc_offset) for offset, utc_offset in json.loads(stored)) if stored else ()


class Recordings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, values: Any) -> list[StoredRecording]:
        rows = self._db.query(
            f"""SELECT r.*, coalesce(speed, 1.0) AS speed, clock_changes
            FROM recordings r LEFT JOIN clocks c ON c.recording_id = r.id WHERE {condition} ORDER BY r.start, r.id""",
            values,
        )
        return [StoredRecording(clock_changes=_changes(row.pop("clock_changes")), **row) for row in rows]

    def within(self, span: Span) -> list[StoredRecording]:
        return self._where(OVERLAPS, bounds(span))

    def during(self, period: Period) -> list[StoredRecording]:
        """Those that touch a period, each by its own clock."""
        return [each for each in self.within(period.on_any_clock) if each.offsets_in(period)]

    def get(self, recording_id: int) -> StoredRecording:
        return self._where("id = ?", [recording_id])[0]

    def find(self, recording_id: int) -> StoredRecording | None:
        return next(iter(self._where("id = ?", [recording_id])), None)

    def dated_by(self, time_source: str) -> list[StoredRecording]:
        return self._where("time_source = ?", [time_source])

    def followers(self, recording_id: int) -> list[StoredRecording]:
        return self._where("follows = ?", [recording_id])

    def under(self, path: Path) -> list[StoredRecording]:
        """Those ever seen at this path or in this folder."""
        return self._with_file(str(path), str(path).rstrip("/"), "/")

    def named_like(self, path: Path) -> list[StoredRecording]:
        """Those whose files differ from this one only after its stem and a dot."""
        return self._with_file(str(path), str(path.with_suffix("")), ".")

    def _with_file(self, exact: str, opening: str, separator: str) -> list[StoredRecording]:
        seen = "id IN (SELECT recording_id FROM places WHERE path = ? OR path > ? AND path < ?)"
        return self._where(seen, [exact, opening + separator, opening + chr(ord(separator) + 1)])

    def known_folders(self) -> set[Path]:
        """Those that have ever held a recording."""
        query = "SELECT DISTINCT rtrim(path, replace(path, '/', '')) FROM places"
        return {Path(folder) for (folder,) in self._db.execute(query)}

    def ids(self) -> list[int]:
        return [key for (key,) in self._db.execute("SELECT id FROM recordings")]

    def ever_added(self) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence WHERE name = 'recordings'"
        return int(self._db.execute(query).fetchone()[0])

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM recordings LIMIT 1").fetchone()

    def with_fingerprint(self, fingerprint: str) -> StoredRecording | None:
        return next(iter(self._where("fingerprint = ?", [fingerprint])), None)

    def last_seen_at(self, path: Path) -> StoredRecording | None:
        return next(iter(self._where("id = (SELECT recording_id FROM files WHERE path = ?)", [str(path)])), None)

    def is_unchanged(self, path: Path, status: os.stat_result) -> bool:
        query = "SELECT 1 FROM files WHERE path = ? AND size = ? AND modified_ns = ? AND problem IS NULL"
        return bool(self._db.execute(query, [str(path), status.st_size, status.st_mtime_ns]).fetchone())

    def is_dealt_with(self, path: Path, status: os.stat_result) -> bool:
        """Whether the file, as it is now, has been taken in or set aside."""
        query = "SELECT 1 FROM files WHERE path = ? AND size = ? AND modified_ns = ?"
        return bool(self._db.execute(query, [storable(path), status.st_size, status.st_mtime_ns]).fetchone())

    def is_as_noted(self, path: Path) -> bool:
        try:
            return self.is_unchanged(path, path.stat())
        except OSError:
            return False

    def unchanged_path(self, recording_id: int) -> Path | None:
        """Where the original can be read now."""
        return next(filter(self.is_as_noted, self.paths(recording_id)), None)

    def is_searchable(self, recording_id: int) -> bool:
        query = "SELECT 1 FROM passes WHERE recording_id = ? AND is_first AND NOT finished"
        return not self._db.execute(query, [recording_id]).fetchone()

    def paths(self, recording_id: int) -> list[Path]:
        rows = self._db.execute("SELECT path FROM files WHERE recording_id = ? ORDER BY rowid", [recording_id])
        return [Path(path) for (path,) in rows]

    def places(self, recording_id: int) -> dict[Path, float]:
        """Each path that has ever held it, and since when."""
        rows = self._db.execute("SELECT path, since FROM places WHERE recording_id = ?", [recording_id])
        return {Path(path): since for path, since in rows}

    def inherit_places(self, recording_id: int, earlier_id: int) -> None:
        query = "INSERT OR IGNORE INTO places SELECT path, ?, since FROM places WHERE recording_id = ?"
        self._db.execute(query, [recording_id, earlier_id])

    def add(self, speed: float = 1.0, clock_changes: ClockChanges = (), **fields: Any) -> StoredRecording:
        key = int(self._db.table("recordings").insert(fields).last_rowid or 0)
        self.set_clock(key, speed, clock_changes)
        return self.get(key)

    def set_clock(self, recording_id: int, speed: float, clock_changes: ClockChanges) -> None:
        self._db.execute("DELETE FROM clocks WHERE recording_id = ?", [recording_id])
        if speed != 1 or clock_changes:
            self._db.execute("INSERT INTO clocks VALUES (?, ?, ?)", [recording_id, speed, json.dumps(clock_changes)])

    def set_length(self, recording: StoredRecording, duration: float) -> None:
        self._db.execute("UPDATE recordings SET duration = ? WHERE id = ?", [duration, recording.id])
        self.redo_passes(recording.fingerprint)

    def add_remarks(self, recording_id: int, remarks: Iterable[str]) -> None:
        """Each is a clause on what cannot be read or trusted, and quotes nothing of what the recording holds."""
        rows = [(recording_id, remark) for remark in remarks]
        self._db.conn.executemany("INSERT OR IGNORE INTO remarks VALUES (?, ?)", rows)

    def replace_remarks(self, recording_id: int, remarks: Iterable[str]) -> None:
        self._db.execute("DELETE FROM remarks WHERE recording_id = ?", [recording_id])
        self.add_remarks(recording_id, remarks)

    def drop_remarks_ending(self, recording_id: int, ending: str) -> None:
        query = "DELETE FROM remarks WHERE recording_id = ? AND substr(text, ?) = ?"
        self._db.execute(query, [recording_id, -len(ending), ending])

    def remarks(self) -> list[tuple[str, str]]:
        query = "SELECT path, text FROM remarks JOIN recordings ON id = recording_id ORDER BY path, remarks.rowid"
        return list(self._db.execute(query))

    def remove(self, recording_id: int) -> None:
        self._db.execute("DELETE FROM recordings WHERE id = ?", [recording_id])

    def move(self, recording_id: int, path: Path) -> None:
        self._db.execute("UPDATE recordings SET path = ? WHERE id = ?", [str(path), recording_id])

    def follow(self, recording_id: int, owner_id: int) -> None:
        self._db.execute("UPDATE recordings SET follows = ? WHERE id = ?", [owner_id, recording_id])

    def set_time(self, recording_id: int, start: float, utc_offset: int, time_source: str, correction: float) -> None:
        self._db.execute(
            "UPDATE recordings SET start = ?, utc_offset = ?, time_source = ?, correction = ? WHERE id = ?",
            [start, utc_offset, time_source, correction, recording_id],
        )

    def note_file(self, path: Path, status: os.stat_result, recording_id: int) -> None:
        self._db.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, NULL)",
            [str(path), status.st_size, status.st_mtime_ns, recording_id],
        )
        self._db.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", [str(path), recording_id, time.time()])

    def set_aside(self, path: Path, problem: str, status: os.stat_result | None = None) -> None:
        """Keeps the link to what the path last held, so that a mended file replaces it.

        With `status`, a watcher leaves the file alone until it changes. Without, it tries again when it next starts.
        """
        self._db.execute(
            """INSERT INTO files VALUES (:path, :size, :modified, NULL, :problem)
            ON CONFLICT (path) DO UPDATE SET size = :size, modified_ns = :modified, problem = :problem""",
            {
                "path": storable(path),
                "size": status.st_size if status else -1,
                "modified": status.st_mtime_ns if status else -1,
                "problem": problem,
            },
        )

    def drop_file(self, path: str) -> None:
        self._db.execute("DELETE FROM files WHERE path = ?", [path])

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

    def redo_passes(self, fingerprint: str) -> None:
        self._db.execute(
            """UPDATE passes SET done_until = 0, finished = 0
            WHERE recording_id = (SELECT id FROM recordings WHERE fingerprint = ?)""",
            [fingerprint],
        )

    def rewind_pass(self, recording_id: int, name: str, offset: float) -> None:
        query = """UPDATE passes SET done_until = :at, finished = 0
            WHERE recording_id = :id AND name = :name AND done_until > :at"""
        self._db.execute(query, {"id": recording_id, "name": name, "at": offset})

    def resume_point(self, recording_id: int, name: str, plan: PassPlan | None = None) -> float | None:
        """The offset at which a pass goes on. None if it has nothing to do, or now follows another plan than this."""
        query = "SELECT done_until, model, options FROM passes WHERE recording_id = ? AND name = ? AND NOT finished"
        row = self._db.execute(query, [recording_id, name]).fetchone()
        return float(row[0]) if row and (plan is None or row[1:] == (plan.model, plan.options)) else None

    def advance(self, recording: StoredRecording, name: str, done_until: float) -> None:
        self._db.execute(
            "UPDATE passes SET done_until = ?, finished = ? WHERE recording_id = ? AND name = ?",
            [done_until, done_until >= recording.duration, recording.id, name],
        )

    def pending(self, image_model: str, span: Span) -> list[Span]:
        """The times of those in a span whose state is pending, in order."""
        rows = self._db.execute(
            f"""SELECT r.start, r.start + r.duration FROM recordings r WHERE r.id IN (
                SELECT recording_id FROM passes WHERE NOT finished AND is_first
                UNION SELECT recording_id FROM passes WHERE name = 'frames' AND (model < :model OR model > :model)
                UNION SELECT id FROM recordings WHERE NOT EXISTS (SELECT 1 FROM passes WHERE recording_id = id)
            ) AND {OVERLAPS} ORDER BY r.start, r.id""",
            bounds(span) | {"model": image_model},
        )
        return [Span(*row) for row in rows]

    def any_within(self, span: Span) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM recordings r WHERE {OVERLAPS}", bounds(span)).fetchone())

    def states(self, image_model: str) -> dict[int, State]:
        """Frames embedded by another model than `image_model` cannot be searched, so they count as pending."""
        rows = self._db.execute(
            """SELECT r.id, coalesce(max(is_first AND (NOT finished OR name = 'frames' AND model != ?)), 1),
                max(NOT finished)
            FROM recordings r LEFT JOIN passes ON recording_id = r.id GROUP BY r.id""",
            [image_model],
        )
        return {key: "pending" if first else "searchable" if later else "indexed" for key, first, later in rows}
