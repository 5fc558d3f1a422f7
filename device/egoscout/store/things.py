"""Registered things, and where they were seen."""

import hashlib
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from egoscout.store.answers import SavedAnswers
from egoscout.store.forgotten import Forgotten
from egoscout.store.recordings import PassPlan, StoredRecording, bounds
from egoscout.store.regions import PASS_NAME, StoredRegions
from egoscout.time import Span

_BOX = "box_left, box_top, box_right, box_bottom"
_SPOTS = f"""(
    SELECT recording_id, at, chance, {_BOX} FROM thing_spots WHERE thing_id = :id
    UNION ALL SELECT recording_id, at, 1.0, {_BOX} FROM thing_examples WHERE thing_id = :id
) JOIN recordings r ON r.id = recording_id WHERE r.start + at BETWEEN :start AND :end"""
"""SQL for the frames with a thing in a span of the timeline. Those that the owner has boxed are among them."""
# A photo has no length, so it counts as a second of footage.
_REACHED = "CASE WHEN finished THEN max(r.duration, 1) ELSE p.done_until END"


@dataclass(frozen=True)
class StoredThing:
    id: int
    key: str
    name: str
    plain_name: str
    studied: int
    is_known: bool


@dataclass(frozen=True)
class Spot:
    """A thing in one frame. `box` is in fractions of the frame."""

    recording_id: int
    at: float
    box: tuple[float, float, float, float]
    chance: float


@dataclass(frozen=True)
class StoredExample:
    """`picture` is a JPEG, and `place` the recording and offset of one that is a frame."""

    picture: bytes
    box: tuple[float, float, float, float]
    place: tuple[int, float] | None = None


class StoredThings:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.regions = StoredRegions(db)

    def all(self) -> list[StoredThing]:
        return [StoredThing(**row) for row in self._db.query("SELECT * FROM things ORDER BY plain_name")]

    def any(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM things LIMIT 1").fetchone())

    def named(self, plain_name: str) -> StoredThing | None:
        return next((each for each in self.all() if each.plain_name == plain_name), None)

    def find(self, thing_id: int) -> StoredThing | None:
        return next((each for each in self.all() if each.id == thing_id), None)

    def add(self, name: str, plain_name: str) -> StoredThing:
        """Or the one that has this name already."""
        query = "INSERT OR IGNORE INTO things (key, name, plain_name) VALUES (?, ?, ?)"
        self._db.execute(query, [secrets.token_hex(16), name, plain_name])
        return next(each for each in self.all() if each.plain_name == plain_name)

    def plan(self, plan: PassPlan) -> None:
        """Queues the pass for all footage that has not had it."""
        self._db.execute(
            """REPLACE INTO passes SELECT id, :name, 0, :model, :options, 0, 0 FROM recordings
            WHERE kind IN ('video', 'photo') AND NOT EXISTS (
                SELECT 1 FROM passes
                WHERE recording_id = id AND name = :name AND model = :model AND options = :options)""",
            {"name": plan.name, "model": plan.model, "options": plan.options},
        )

    def examples(self, thing_id: int) -> list[StoredExample]:
        query = f"SELECT picture, recording_id, at, {_BOX} FROM thing_examples WHERE thing_id = ? ORDER BY id"
        return [
            StoredExample(picture, tuple(box), None if owner is None else (owner, at))
            for picture, owner, at, *box in self._db.execute(query, [thing_id])
        ]

    def count_examples(self, thing_id: int) -> int:
        return int(self._db.execute("SELECT count(*) FROM thing_examples WHERE thing_id = ?", [thing_id]).fetchone()[0])

    def add_example(self, thing_id: int, example: StoredExample) -> None:
        """A box on a frame overrules an earlier "not this" there."""
        if example in self.examples(thing_id):
            return
        owner, at = example.place or (None, None)
        query = "INSERT INTO thing_examples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, [thing_id, owner, at, *example.box, example.picture])
        query = "DELETE FROM thing_rejections WHERE thing_id = ? AND recording_id = ? AND ? BETWEEN start AND end"
        self._db.execute(query, [thing_id, owner, at])

    def rejections(self, thing_id: int) -> list[tuple[int, Span]]:
        """Latest first. Both ends of each span are in it."""
        query = "SELECT recording_id, start, end FROM thing_rejections WHERE thing_id = ? ORDER BY id DESC"
        return [(owner, Span(start, end)) for owner, start, end in self._db.execute(query, [thing_id])]

    def reject(self, thing_id: int, recording_id: int, offsets: Span) -> None:
        """An example that was boxed there goes too."""
        values = [thing_id, recording_id, offsets.start, offsets.end]
        self._db.execute("INSERT INTO thing_rejections VALUES (NULL, ?, ?, ?, ?)", values)
        for table in ("thing_spots", "thing_examples", "thing_leads"):
            query = f"DELETE FROM {table} WHERE thing_id = ? AND recording_id = ? AND at BETWEEN ? AND ?"
            self._db.execute(query, values)

    def basis(self, thing_id: int, model: str) -> str:
        """It changes with all that the match rests on, and a search on another basis is done again."""
        query = "SELECT id FROM {} WHERE thing_id = ? ORDER BY id"
        ids = [
            self._db.execute(query.format(each), [thing_id]).fetchall()
            for each in ("thing_examples", "thing_rejections")
        ]
        return hashlib.blake2b(repr((model, ids)).encode(), digest_size=8).hexdigest()

    def due(self, thing_id: int, model: str) -> list[tuple[int, Span]]:
        """Each recording with regions in which the thing is yet to be sought, and their offsets. Newest first."""
        rows = self._db.execute(
            f"""SELECT r.id, coalesce(s.done_until, 0) AS sought, {_REACHED} AS reached
            FROM recordings r JOIN passes p ON p.recording_id = r.id AND name = :name AND model = :model
            LEFT JOIN thing_searches s ON thing_id = :id AND s.recording_id = r.id AND basis = :basis AND NOT is_stale
            WHERE sought < reached ORDER BY r.start DESC""",
            {"id": thing_id, "name": PASS_NAME, "model": model, "basis": self.basis(thing_id, model)},
        )
        return [(owner, Span(sought, reached)) for owner, sought, reached in rows]

    def unsearched(self, thing_id: int, model: str, span: Span) -> float:
        """The seconds of footage in a span of the timeline in which it has not been sought."""
        row = self._db.execute(
            """SELECT total(max(0,
                min(r.start + max(r.duration, 1), :end) - max(r.start + coalesce(done_until, 0), :start)))
            FROM recordings r LEFT JOIN thing_searches ON thing_id = :id AND recording_id = r.id AND basis = :basis
            WHERE kind IN ('video', 'photo')""",
            {"id": thing_id, "basis": self.basis(thing_id, model)} | bounds(span),
        ).fetchone()
        return round(float(row[0]), 3)

    def note_search(self, thing_id: int, basis: str, recording_id: int, offsets: Span, spots: Sequence[Spot]) -> None:
        """The spots take the place of all that were found at these offsets before."""
        hidden = Forgotten(self._db).offsets(recording_id)
        query = "DELETE FROM thing_spots WHERE thing_id = ? AND recording_id = ? AND at >= ? AND at < ?"
        self._db.execute(query, [thing_id, recording_id, offsets.start, offsets.end])
        rows = [
            (thing_id, recording_id, spot.at, *spot.box, spot.chance)
            for spot in spots
            if not any(span.hides(spot.at, spot.at) for span in hidden)
        ]
        self._db.conn.executemany("REPLACE INTO thing_spots VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        query = "REPLACE INTO thing_searches VALUES (?, ?, ?, ?, 0)"
        self._db.execute(query, [thing_id, recording_id, basis, offsets.end])

    def start_again(self, thing: StoredThing, studied: int, *, is_known: bool) -> None:
        """What was found stands until each recording is searched again, but a search before it was known is void."""
        self._db.execute("UPDATE things SET studied = ?, is_known = ? WHERE id = ?", [studied, is_known, thing.id])
        self._db.execute("UPDATE thing_searches SET is_stale = 1 WHERE thing_id = ?", [thing.id])
        if is_known and not thing.is_known:
            self._db.execute("DELETE FROM thing_searches WHERE thing_id = ?", [thing.id])

    def leads(self, thing_id: int, limit: int = -1) -> dict[tuple[int, float], bool]:
        """Each frame, and whether it is proven. The proven come first, and then those that promise most."""
        query = """SELECT recording_id, at, is_proven FROM thing_leads WHERE thing_id = ?
            ORDER BY is_proven DESC, promise DESC LIMIT ?"""
        return {(owner, at): bool(proven) for owner, at, proven in self._db.execute(query, [thing_id, limit])}

    def add_leads(self, thing_id: int, promises: Mapping[tuple[int, float], float]) -> None:
        query = """INSERT OR IGNORE INTO thing_leads
            SELECT ?, recording_id, at, ?, 0 FROM regions WHERE recording_id = ? AND at = ?"""
        self._db.conn.executemany(query, [(thing_id, promise, *place) for place, promise in promises.items()])

    def set_proven(self, thing_id: int, places: Collection[tuple[int, float]]) -> None:
        self.add_leads(thing_id, dict.fromkeys(places, 0))
        self._db.execute("UPDATE thing_leads SET is_proven = 0 WHERE thing_id = ?", [thing_id])
        query = "UPDATE thing_leads SET is_proven = 1 WHERE thing_id = ? AND recording_id = ? AND at = ?"
        self._db.conn.executemany(query, [(thing_id, *place) for place in places])

    def last_spotted(self, thing_id: int, span: Span) -> list[tuple[int, float]]:
        """Each recording that has it in a span of the timeline, and the last time that it does. Latest first."""
        query = f"SELECT recording_id, max(r.start + at) AS last FROM {_SPOTS} GROUP BY 1 ORDER BY last DESC"
        return list(self._db.execute(query, {"id": thing_id} | bounds(span)))

    def spots(self, thing_id: int, recording_id: int, span: Span) -> list[Spot]:
        """Those of one recording in a span of the timeline, latest first."""
        query = f"SELECT at, chance, {_BOX} FROM {_SPOTS} AND recording_id = :owner ORDER BY at DESC"
        rows = self._db.execute(query, {"id": thing_id, "owner": recording_id} | bounds(span))
        return [Spot(recording_id, at, tuple(box), chance) for at, chance, *box in rows]

    def surest_places(self, thing_id: int, limit: int) -> list[tuple[int, float]]:
        """The best frame of each recording in which it was spotted."""
        query = """SELECT recording_id, at, max(chance) AS best FROM thing_spots WHERE thing_id = ?
            GROUP BY recording_id ORDER BY best DESC LIMIT ?"""
        return [(owner, at) for owner, at, _ in self._db.execute(query, [thing_id, limit])]

    def answers_about(self, key: str) -> set[str]:
        """The ids of the saved answers that drew on a thing."""
        query = "SELECT answers.id FROM answers, json_each(record, '$.things') WHERE value = ?"
        return {answer_id for (answer_id,) in self._db.execute(query, [key])}

    def forget(self, thing: StoredThing) -> None:
        """Its key is noted as forgotten, so that no restore brings it back."""
        self._db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, 0, 0)", [f"thing:{thing.key}"])
        self.drop_forgotten()

    def hand_over(self, old: StoredRecording, new: StoredRecording) -> None:
        """For a recording that a later version replaces, and that is then searched anew."""
        for table in ("thing_examples", "thing_rejections"):
            self._db.execute(f"UPDATE {table} SET recording_id = ? WHERE recording_id = ?", [new.id, old.id])
        for hidden in Forgotten(self._db).offsets(new.id):
            self.erase(new.id, hidden)

    def erase(self, recording_id: int, offsets: Span) -> None:
        """Removes all that came from these offsets."""
        values = [recording_id, offsets.start, offsets.end]
        for table in ("regions", "thing_spots", "thing_leads", "thing_examples"):
            self._db.execute(f"DELETE FROM {table} WHERE recording_id = ? AND at >= ? AND at < ?", values)
        values_by_name = {"id": recording_id} | bounds(offsets)
        self._db.execute(
            "DELETE FROM thing_rejections WHERE recording_id = :id AND start >= :start AND end < :end", values_by_name
        )

    def drop_forgotten(self) -> None:
        """Removes what the record of forgetting names, after it has been merged with a later one."""
        query = "SELECT key FROM things WHERE EXISTS (SELECT 1 FROM forgotten WHERE subject = 'thing:' || key)"
        for (key,) in self._db.execute(query).fetchall():
            SavedAnswers(self._db).erase(self.answers_about(key))
            self._db.execute("DELETE FROM things WHERE key = ?", [key])
        if not self.any():
            self._db.execute("DELETE FROM passes WHERE name = ? AND NOT finished", [PASS_NAME])
