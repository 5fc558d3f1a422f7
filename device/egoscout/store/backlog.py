"""What is left to index, and how fast this machine has been doing it."""

from collections.abc import Iterator, Sequence

from sqlite_utils import Database

# Each unit leaves this much of the weight with those before it, so the pace follows a change of machine or model.
_PACE_MEMORY = 0.98


class Backlog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def waiting(self, names: Sequence[str], *, oldest_first: bool) -> Iterator[int]:
        """The recordings for which one of these passes is unfinished."""
        query = f"""SELECT DISTINCT r.id FROM passes CROSS JOIN recordings r ON r.id = recording_id
            WHERE NOT finished AND name IN ({", ".join("?" * len(names))})
            ORDER BY r.start {"ASC" if oldest_first else "DESC"}"""
        return (key for (key,) in self._db.execute(query, list(names)).fetchall())

    def unsearchable(self) -> int:
        query = "SELECT count(DISTINCT recording_id) FROM passes WHERE NOT finished AND is_first"
        return int(self._db.execute(query).fetchone()[0])

    def with_new_text(self) -> list[int]:
        return [key for (key,) in self._db.execute("SELECT DISTINCT recording_id FROM keys WHERE model IS NULL")]

    def queue_text_of_other_models(self, model: str) -> None:
        self._db.execute("UPDATE keys SET model = NULL WHERE model != ?", [model])

    def note_pace(self, name: str, worked: float, covered: float) -> None:
        self._db.execute(
            """INSERT INTO pace VALUES (:name, :worked, :covered) ON CONFLICT (name) DO UPDATE
            SET worked = worked * :memory + :worked, covered = covered * :memory + :covered""",
            {"name": name, "worked": worked, "covered": max(covered, 1), "memory": _PACE_MEMORY},
        )

    def by_pass(self) -> list[tuple[str, int, float, float | None]]:
        """(pass, recordings, seconds of footage, seconds of work) rows. The work is None for an untimed pass."""
        return list(
            self._db.execute(
                """SELECT name, count(*), sum(duration - done_until),
                    sum(max(duration - done_until, 1)) * worked / covered
                FROM passes JOIN recordings r ON r.id = recording_id LEFT JOIN pace USING (name)
                WHERE NOT finished GROUP BY name ORDER BY max(is_first) DESC, name"""
            )
        )
