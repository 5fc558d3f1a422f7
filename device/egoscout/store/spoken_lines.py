"""Lines of speech with their words and voice, and the owner's corrections to them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from egoscout.heard import Word, text_of
from egoscout.store.forgotten import Forgotten
from egoscout.store.recordings import Recordings, StoredRecording, bounds
from egoscout.store.texts import HIDDEN, STARTS_IN, StoredLine, Texts
from egoscout.time import Span

_NAME_OF_VOICE = "(SELECT name FROM voices JOIN people ON people.id = person_id WHERE voices.id = :voice)"
_SAME_START = "recording_id = :id AND abs(start - :start) < 2e-3"


@dataclass(frozen=True)
class SpokenLine:
    """Its times are offsets in its recording. `model` is None for the owner's own words."""

    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()
    model: str | None = None
    voice: int | None = None

    def part(self, words: tuple[Word, ...]) -> "SpokenLine":
        if words == self.words:
            return self
        return SpokenLine(words[0].start, words[-1].end, text_of(words), words, self.model, self.voice)

    def is_said_over(self, other: "SpokenLine") -> bool:
        """Whether most of it lies in the other's time."""
        return min(self.end, other.end) - max(self.start, other.start) > (self.end - self.start) / 2


@dataclass(frozen=True)
class Correction:
    """For the line that then said `was`, and for whatever is heard in its time later.

    It gives new `text`, which is empty if nothing was said. Or `text` is None, and it gives the `voice`, if any.
    """

    start: float
    end: float
    was: str
    text: str | None
    voice: int | None = None


class SpokenLines:
    def __init__(self, db: Database, texts: Texts) -> None:
        self._db, self._texts = db, texts

    def starting_in(self, recording_id: int, offsets: Span) -> list[SpokenLine]:
        rows = self._db.execute(
            f"""SELECT recording_id, start, end, kind, text, speaker, voice_id, coalesce(words, ''), model
            FROM lines LEFT JOIN spoken ON line_id = id WHERE {STARTS_IN} AND kind = 'speech' ORDER BY start, id""",
            [recording_id, offsets.start, offsets.end],
        )
        lines = ((StoredLine(*row), model) for *row, model in rows)
        return [SpokenLine(line.start, line.end, line.text, line.words, model, line.voice) for line, model in lines]

    def replace(self, recording_id: int, offsets: Span, lines: Sequence[SpokenLine]) -> None:
        """Swaps the speech that starts in `offsets` for these lines. One without a model is marked as corrected."""
        values = [recording_id, offsets.start, offsets.end]
        self._db.execute(f"DELETE FROM lines WHERE {STARTS_IN} AND kind = 'speech'", values)
        hidden = Forgotten(self._db).offsets(recording_id)
        for line in lines:
            if not any(span.hides(line.start, line.end) for span in hidden):
                self._add(recording_id, line)
        self._texts.rekey(recording_id, [offsets, *(Span(line.start, line.start) for line in lines)])

    def _add(self, recording_id: int, line: SpokenLine) -> None:
        key = self._db.execute(
            f"INSERT INTO lines VALUES (NULL, :id, :start, :end, 'speech', :text, {_NAME_OF_VOICE}, :model)",
            vars(line) | {"id": recording_id},
        ).lastrowid
        words = [
            [round(word.start - line.start, 3), round(word.end - line.start, 3), word.text, word.confidence]
            for word in line.words
        ]
        packed = json.dumps(words, ensure_ascii=False, separators=(",", ":")) if words else ""
        self._db.execute("INSERT INTO spoken VALUES (?, ?, ?, ?)", [key, line.voice, packed, line.model is None])

    def unclear(self, recording: StoredRecording, offsets: Span) -> list[StoredLine]:
        """The speech that starts there and could not be made out, as lines without text."""
        query = f"SELECT start, end FROM unclear WHERE {STARTS_IN} ORDER BY start"
        return [
            StoredLine(recording.id, recording.start + start, recording.start + end, "speech", "", None)
            for start, end in self._db.execute(query, [recording.id, offsets.start, offsets.end])
        ]

    def unclear_within(self, span: Span) -> list[StoredLine]:
        """The same in a span of the timeline, by recording."""
        recordings = Recordings(self._db).within(span)
        return [line for each in recordings for line in self.unclear(each, span.shifted(-each.start))]

    def replace_unclear(self, recording_id: int, offsets: Span, spans: Iterable[Span]) -> None:
        self._db.execute(f"DELETE FROM unclear WHERE {STARTS_IN}", [recording_id, offsets.start, offsets.end])
        hidden = Forgotten(self._db).offsets(recording_id)
        rows = [(recording_id, span.start, span.end) for span in spans if not any(map(span.overlaps, hidden))]
        self._db.conn.executemany("INSERT INTO unclear VALUES (?, ?, ?)", rows)

    def corrections(self, recording_id: int, offsets: Span) -> list[Correction]:
        """In the order in which they were made."""
        rows = self._db.execute(
            """SELECT start, end, was, text, voice_id FROM corrections
            WHERE recording_id = :id AND start <= :end AND end >= :start ORDER BY id""",
            bounds(offsets) | {"id": recording_id},
        )
        return [Correction(*row) for row in rows]

    def correct(self, recording_id: int, correction: Correction) -> None:
        """Changes the line that starts there and says `was`, and keeps the change for when it is indexed again."""
        values = vars(correction) | {"id": recording_id}
        if correction.text is None:
            self._db.execute(f"DELETE FROM corrections WHERE {_SAME_START} AND was = :was AND text IS NULL", values)
        self._db.execute("INSERT INTO corrections VALUES (NULL, :id, :start, :end, :was, :text, :voice)", values)
        self._apply(recording_id, correction)

    def correct_again(self, recording_id: int, offsets: Span) -> None:
        """For a text file that has been read again. A line that has been changed in the file stays as it is there."""
        for correction in self.corrections(recording_id, offsets):
            self._apply(recording_id, correction)

    def _apply(self, recording_id: int, correction: Correction) -> None:
        values = vars(correction) | {"id": recording_id}
        query = f"SELECT id FROM lines WHERE {_SAME_START} AND kind = 'speech' AND text = :was"
        if not (row := self._db.execute(query, values).fetchone()):
            return
        values["line"] = row[0]
        self._db.execute("INSERT OR IGNORE INTO spoken VALUES (:line, NULL, '', 0)", values)
        if correction.text is None:
            self._db.execute("UPDATE spoken SET voice_id = :voice WHERE line_id = :line", values)
            self._db.execute(f"UPDATE lines SET speaker = {_NAME_OF_VOICE} WHERE id = :line", values)
        elif correction.text:
            self._db.execute("UPDATE spoken SET words = '', is_corrected = 1 WHERE line_id = :line", values)
            self._db.execute("UPDATE lines SET text = :text, model = NULL WHERE id = :line", values)
        else:
            self._db.execute("DELETE FROM lines WHERE id = :line", values)
        self._texts.rekey(recording_id, [Span(correction.start, correction.start)])

    def rename(self, voices: Iterable[int]) -> None:
        """Gives each line of these voices the name that its voice now has."""
        stale = f"id IN (SELECT line_id FROM spoken WHERE voice_id = :voice) AND speaker IS NOT {_NAME_OF_VOICE}"
        for voice in voices:
            if rows := self._db.execute(
                f"SELECT recording_id, start FROM lines WHERE {stale}", {"voice": voice}
            ).fetchall():
                self._db.execute(f"UPDATE lines SET speaker = {_NAME_OF_VOICE} WHERE {stale}", {"voice": voice})
                self._texts.rekey(rows[0][0], [Span(start, start) for _, start in rows])

    def erase(self, recording_id: int, offsets: Span) -> None:
        """The lines themselves are erased as all text is."""
        for table in ("corrections", "unclear"):
            self._db.execute(f"DELETE FROM {table} WHERE {HIDDEN}", bounds(offsets) | {"id": recording_id})

    def hand_over(self, old_id: int, new_id: int, shift: float) -> None:
        """To a later version of the recording, in which offsets are `shift` seconds greater."""
        query = "UPDATE corrections SET recording_id = ?, start = start + ?, end = end + ? WHERE recording_id = ?"
        self._db.execute(query, [new_id, shift, shift, old_id])
