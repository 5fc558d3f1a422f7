"""The voices of each recording: when they speak, and what they sound like."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sqlite_utils import Database

from egoscout.arrays import Floats, unit
from egoscout.store.forgotten import Forgotten
from egoscout.store.recordings import bounds
from egoscout.time import Span

State = Literal["open", "settled", "forgotten"]
"""An `open` voice takes a name by its sound. The owner has `settled` the others, or `forgotten` whose they were."""

_TOUCHES = "start < :end AND end > :start AND voice_id IN (SELECT id FROM voices WHERE recording_id = :id)"


@dataclass(frozen=True)
class StoredVoice:
    """One speaker in one recording."""

    id: int
    recording_id: int
    person_id: int | None
    state: State


@dataclass(frozen=True)
class Turn:
    voice: int
    span: Span


@dataclass(frozen=True)
class Sound:
    """What a voice sounds like, from so many seconds in which it spoke alone."""

    vector: Floats
    seconds: float

    @classmethod
    def pooled(cls, sounds: Iterable["Sound"]) -> "Sound":
        vectors, seconds = zip(*((each.vector, each.seconds) for each in sounds), strict=True)
        return cls(unit(np.array(seconds) @ np.array(vectors)), sum(seconds))


class Voices:
    """A voice's sound is kept in half-minute samples, so that forgetting a range takes only what came from it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, values: Any = ()) -> list[StoredVoice]:
        query = f"SELECT id, recording_id, person_id, state FROM voices WHERE {condition}"
        return [StoredVoice(*row) for row in self._db.execute(query, values)]

    def find(self, voice: int) -> StoredVoice | None:
        return next(iter(self._where("id = ?", [voice])), None)

    def in_recording(self, recording_id: int) -> list[StoredVoice]:
        return self._where("recording_id = ? ORDER BY id", [recording_id])

    def of_person(self, person_id: int) -> list[StoredVoice]:
        return self._where("person_id = ? ORDER BY id", [person_id])

    def recording_ids(self) -> list[int]:
        return [key for (key,) in self._db.execute("SELECT DISTINCT recording_id FROM voices")]

    def add(self, recording_id: int, person_id: int | None = None, state: State = "open") -> int:
        query = "INSERT INTO voices VALUES (NULL, ?, ?, ?, ?)"
        return int(self._db.execute(query, [recording_id, person_id, state, time.time()]).lastrowid or 0)

    def assign(self, voice: int, person_id: int | None, state: State) -> None:
        query = "UPDATE voices SET person_id = ?, state = ?, assigned_at = ? WHERE id = ?"
        self._db.execute(query, [person_id, state, time.time(), voice])
        if state == "forgotten":
            self._db.execute("DELETE FROM voice_samples WHERE voice_id = ?", [voice])

    def note_forgotten(self, voice: int, fingerprint: str) -> None:
        """By an instant at which it speaks, since in a backup it may have no name yet, or another."""
        if longest := max(self.turns_of(voice), key=lambda turn: turn.length, default=None):
            row = [f"voice:{fingerprint}:{longest.middle}", time.time()]
            self._db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, 0, ?)", row)

    def forgotten_elsewhere(self) -> list[StoredVoice]:
        """Those that have been noted so, and not named again since."""
        found: list[StoredVoice] = []
        for subject, when in self._db.execute(
            "SELECT subject, end FROM forgotten WHERE subject GLOB 'voice:*'"
        ).fetchall():
            fingerprint, _, at = subject.removeprefix("voice:").rpartition(":")
            found += self._where(
                """recording_id IN (SELECT recording_id FROM lineage WHERE fingerprint = :fingerprint)
                AND state != 'forgotten' AND assigned_at < :when
                AND EXISTS (SELECT 1 FROM turns WHERE voice_id = id AND :at BETWEEN start AND end)""",
                {"fingerprint": fingerprint, "when": when, "at": float(at)},
            )
        return found

    def turns(self, recording_id: int, offsets: Span) -> list[Turn]:
        query = f"SELECT voice_id, start, end FROM turns WHERE {_TOUCHES} ORDER BY start"
        rows = self._db.execute(query, bounds(offsets) | {"id": recording_id})
        return [Turn(voice, Span(start, end)) for voice, start, end in rows]

    def turns_of(self, voice: int) -> list[Span]:
        return [Span(*row) for row in self._db.execute("SELECT start, end FROM turns WHERE voice_id = ?", [voice])]

    def add_turns(self, recording_id: int, voice: int, spans: Iterable[Span]) -> None:
        hidden = Forgotten(self._db).offsets(recording_id)
        rows = [(voice, part.start, part.end) for span in spans for part in span.without(hidden)]
        self._db.conn.executemany("INSERT INTO turns VALUES (?, ?, ?)", rows)

    def add_sample(self, voice: StoredVoice, span: Span, sound: Sound, model: str) -> None:
        is_hidden = any(map(span.overlaps, Forgotten(self._db).offsets(voice.recording_id)))
        if voice.state != "forgotten" and not is_hidden:
            row = [voice.id, span.start, span.end, sound.seconds, model, sound.vector.astype("<f2").tobytes()]
            self._db.execute("INSERT INTO voice_samples VALUES (?, ?, ?, ?, ?, ?)", row)

    def sound(self, voice: int, model: str) -> Sound | None:
        query = "SELECT vector, seconds FROM voice_samples WHERE voice_id = ? AND model = ?"
        rows = self._db.execute(query, [voice, model]).fetchall()
        samples = [Sound(np.frombuffer(vector, "<f2").astype(np.float32), seconds) for vector, seconds in rows]
        return Sound.pooled(samples) if samples else None

    def spoken_seconds(self, voice: int) -> float:
        query = "SELECT total(end - start) FROM spoken JOIN lines ON id = line_id WHERE voice_id = ?"
        return float(self._db.execute(query, [voice]).fetchone()[0])

    def erase(self, recording_id: int, offsets: Span) -> None:
        """Turns and samples. `drop_silent` takes the voices of which nothing is then left."""
        values = bounds(offsets) | {"id": recording_id}
        touched = self.turns(recording_id, offsets)
        for table in ("turns", "voice_samples"):
            self._db.execute(f"DELETE FROM {table} WHERE {_TOUCHES}", values)
        for turn in touched:
            self.add_turns(recording_id, turn.voice, turn.span.without([offsets]))

    def drop_silent(self, recording_id: int) -> None:
        self._db.execute(
            """DELETE FROM voices WHERE recording_id = ? AND NOT EXISTS (SELECT 1 FROM turns WHERE voice_id = id)
            AND NOT EXISTS (SELECT 1 FROM spoken WHERE voice_id = id)
            AND NOT EXISTS (SELECT 1 FROM corrections WHERE voice_id = id)""",
            [recording_id],
        )

    def hand_over(self, old_id: int, new_id: int) -> None:
        """To a later version of the recording, so that its voices keep their labels and names."""
        self._db.execute("UPDATE voices SET recording_id = ? WHERE recording_id = ?", [new_id, old_id])
