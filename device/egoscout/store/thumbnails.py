"""Small pictures that stand in for an original that has been moved away."""

from collections.abc import Mapping

from sqlite_utils import Database

from egoscout.store.forgotten import Forgotten
from egoscout.time import Span


class Thumbnails:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, recording_id: int, images: Mapping[float, bytes]) -> None:
        hidden = Forgotten(self._db).offsets(recording_id)
        rows = [(recording_id, at, image) for at, image in images.items() if not any(s.hides(at, at) for s in hidden)]
        self._db.conn.executemany("REPLACE INTO thumbnails VALUES (?, ?, ?)", rows)

    def count(self, recording_id: int, offsets: Span) -> int:
        query = "SELECT count(*) FROM thumbnails WHERE recording_id = ? AND start >= ? AND start < ?"
        return int(self._db.execute(query, [recording_id, offsets.start, offsets.end]).fetchone()[0])

    def erase(self, recording_id: int, offsets: Span) -> None:
        query = "DELETE FROM thumbnails WHERE recording_id = ? AND start >= ? AND start < ?"
        self._db.execute(query, [recording_id, offsets.start, offsets.end])

    def nearest(self, recording_id: int, offset: float, allowed: Span) -> tuple[float, bytes] | None:
        row = self._db.execute(
            """SELECT start, image FROM thumbnails WHERE recording_id = ? AND start BETWEEN ? AND ?
            ORDER BY abs(start - ?) LIMIT 1""",
            [recording_id, allowed.start, allowed.end, offset],
        ).fetchone()
        return (row[0], row[1]) if row else None
