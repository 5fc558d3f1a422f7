"""Moving a recording's indexed rows to a later version of it, and what tells that a file has only grown."""

import math

from sqlite_utils import Database

_WORK = (
    *("lines", "keys", "vectors", "pooled", "blocks", "thumbnails", "unclear"),
    *("regions", "thing_spots", "thing_leads", "thing_searches"),
)


class Carrying:
    def __init__(self, db: Database) -> None:
        self._db = db

    def body(self, recording_id: int) -> str | None:
        row = self._db.execute("SELECT digest FROM bodies WHERE recording_id = ?", [recording_id]).fetchone()
        return str(row[0]) if row else None

    def note_body(self, recording_id: int, digest: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO bodies VALUES (?, ?, NULL)", [recording_id, digest])

    def note_damage(self, recording_id: int, offset: float) -> None:
        query = "UPDATE bodies SET damaged_at = min(coalesce(damaged_at, :at), :at) WHERE recording_id = :id"
        self._db.execute(query, {"id": recording_id, "at": offset})

    def undamaged_until(self, recording_id: int) -> float:
        query = "SELECT min(damaged_at) FROM bodies WHERE recording_id = ?"
        (offset,) = self._db.execute(query, [recording_id]).fetchone()
        return math.inf if offset is None else float(offset)

    def has_work(self, recording_id: int) -> bool:
        query = "SELECT 1 FROM {} WHERE recording_id = ?"
        return any(self._db.execute(query.format(table), [recording_id]).fetchone() for table in (*_WORK, "passes"))

    def move_work(self, old_id: int, new_id: int) -> None:
        for table in _WORK:
            self._db.execute(f"UPDATE {table} SET recording_id = ? WHERE recording_id = ?", [new_id, old_id])
        # The shards know each slot's time, which may be another now.
        self._db.execute(
            """REPLACE INTO blocks SELECT NULL, recording_id, space, block, NULL FROM pooled WHERE recording_id = :new
            AND (SELECT count(DISTINCT start) FROM recordings WHERE id IN (:old, :new)) > 1""",
            {"old": old_id, "new": new_id},
        )

    def copy_progress(self, old_id: int, new_id: int, until: float) -> None:
        """Each pass goes on where it was, or at `until` if that is earlier."""
        self._db.execute(
            """INSERT INTO passes SELECT ?, name, is_first, model, options, min(done_until, ?), 0
            FROM passes WHERE recording_id = ?""",
            [new_id, until, old_id],
        )
