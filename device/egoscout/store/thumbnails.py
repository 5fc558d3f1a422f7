"""Small pictures that stand in for an original that has been moved away."""

from collections.abc import Mapping

from sqlite_utils import Database

from egoscout.time import Span


class Thumbnails:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, recording_id: int, images: Mapping[float, bytes]) -> None:
        rows = [(recording_id, offset, image) for offset, image in images.items()]
        self._db.conn.executemany("REPLACE INTO thumbnails VALUES (?, ?, ?)", rows)

    def nearest(self, recording_id: int, offset: float, allowed: Span) -> tuple[float, bytes] | None:
        row = self._db.execute(
            """SELECT start, image FROM thumbnails WHERE recording_id = ? AND start BETWEEN ? AND ?
            ORDER BY abs(start - ?) LIMIT 1""",
            [recording_id, allowed.start, allowed.end, offset],
        ).fetchone()
        return (row[0], row[1]) if row else None
