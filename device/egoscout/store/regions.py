"""The regions of frames, in which things are sought."""

from collections.abc import Iterable, Mapping

from sqlite_utils import Database

from egoscout.store.forgotten import Forgotten
from egoscout.time import Span

PASS_NAME = "things"


class StoredRegions:
    """A frame is known by its recording and offset."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def replace(self, recording_id: int, model: str, offsets: Span, frames: Mapping[float, bytes]) -> None:
        """Whatever any model made of these offsets goes, and every thing is due to be sought in them."""
        hidden = Forgotten(self._db).offsets(recording_id)
        query = "DELETE FROM regions WHERE recording_id = ? AND at >= ? AND at < ?"
        self._db.execute(query, [recording_id, offsets.start, offsets.end])
        rows = [
            (recording_id, model, at, data) for at, data in frames.items() if not any(s.hides(at, at) for s in hidden)
        ]
        self._db.conn.executemany("REPLACE INTO regions VALUES (?, ?, ?, ?)", rows)
        query = "UPDATE thing_searches SET done_until = min(done_until, ?) WHERE recording_id = ?"
        self._db.execute(query, [offsets.start, recording_id])

    def count(self, model: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM regions WHERE model = ?", [model]).fetchone()[0])

    def sample(self, model: str, newest: int, older: int) -> list[tuple[int, float]]:
        """The newest frames, and an even spread of the rest."""
        step = max((self.count(model) - newest) // older, 1)
        return list(
            self._db.execute(
                """SELECT recording_id, at FROM (
                    SELECT recording_id, at, row_number() OVER (ORDER BY r.start + at DESC) AS number
                    FROM regions JOIN recordings r ON r.id = recording_id WHERE model = ?
                ) WHERE number <= ? OR number % ? = 0 LIMIT ?""",
                [model, newest, step, newest + 2 * older],
            )
        )

    def at(self, model: str, places: Iterable[tuple[int, float]]) -> dict[tuple[int, float], bytes]:
        query = "SELECT data FROM regions WHERE recording_id = ? AND at = ? AND model = ?"
        return {place: row[0] for place in places if (row := self._db.execute(query, [*place, model]).fetchone())}

    def places(self, model: str, recording_id: int, offsets: Span) -> list[tuple[int, float]]:
        query = """SELECT recording_id, at FROM regions
            WHERE recording_id = ? AND model = ? AND at >= ? AND at < ? ORDER BY at"""
        return list(self._db.execute(query, [recording_id, model, offsets.start, offsets.end]))
