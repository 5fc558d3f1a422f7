"""Lines of speech and description, and the short keys under which they are searched."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from egoscout.heard import Word
from egoscout.store.forgotten import Forgotten
from egoscout.store.key_pages import KeyPages
from egoscout.store.recordings import OVERLAPS, Recordings, StoredRecording, bounds
from egoscout.store.vectors import SLOT_SECONDS, Vectors
from egoscout.time import Span, merged

KEY_SECONDS = 10
KEY_CHARACTERS = 600
# A reply begins at most this long after the question did, so a key draws only on its own slot and the one before.
REPLY_SECONDS = SLOT_SECONDS

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which spaces do not mark off words. They are indexed by character and searched by phrase."""


STARTS_IN = "recording_id = ? AND start >= ? AND start < ?"
HIDDEN = "recording_id = :id AND start < :end AND (end > :start OR start >= :start)"
_AS_SPOKEN = "voice_id, coalesce(words, ''), coalesce(is_corrected, 0)"

Row = tuple[float, float, str, str, str | None]
"""A line's start, end, kind, text and speaker."""


@dataclass(frozen=True)
class StoredLine:
    """Times count from the epoch.

    `kind` is speech, caption (from the source), sign (writing in view) or scene (the vision model's guess).
    """

    recording_id: int
    start: float
    end: float
    kind: str
    text: str
    speaker: str | None
    voice: int | None = None
    packed_words: str = ""
    is_corrected: bool = False

    @property
    def words(self) -> tuple[Word, ...]:
        """As the speech model heard them. Empty for any other line, and once the owner has corrected it."""
        return tuple(Word(*word).shifted(self.start) for word in json.loads(self.packed_words or "[]"))

    @property
    def is_transcribed(self) -> bool:
        """Whether it is speech that was heard here, and did not come as text."""
        return bool(self.packed_words or self.voice or self.is_corrected)

    @property
    def label(self) -> str | None:
        """Its speaker's name, or else what tells its voice from the others in its recording."""
        return self.speaker or (voice_label(self.voice) if self.voice else None)

    @property
    def said(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


def with_a_speaker(line: StoredLine) -> StoredLine:
    """For quoting. Transcribed speech that has no name is someone's."""
    return replace(line, speaker="Someone") if line.is_transcribed and not line.speaker else line


def voice_label(voice: int) -> str:
    return f"Voice {voice}"


def line_id(line: StoredLine, recording: StoredRecording) -> str:
    """It holds a checksum, so that a correction made to an old reading of the line is refused."""
    checksum = zlib.crc32(f"{line.kind} {line.text}".encode())
    return f"{recording.id}-{round((line.start - recording.start) * 1000)}-{checksum:x}" if line.text else ""


def lead_in(before: StoredLine | None, line: StoredLine) -> str:
    """The question to which a line replies, without which "Friday, in the snug" says nothing. Otherwise empty."""
    if before is None or not before.kind == line.kind == "speech" or not before.text.endswith(("?", "\uff1f")):
        return ""
    if line.start - before.start > REPLY_SECONDS or before.end > line.end:
        return ""
    return re.split(r"(?<=[.!]) ", before.text)[-1][-KEY_CHARACTERS:]


def _spaced(text: str) -> str:
    return re.sub(f"([{UNSPACED}])", r" \1 ", text)


@cache
def _converters() -> list[Any]:
    import opencc

    return [opencc.OpenCC(direction) for direction in ("t2s", "s2t", "s2tw")]


def _spellings(term: str) -> list[str]:
    """Whisper writes Chinese in simplified or traditional characters as it pleases."""
    others = [converter.convert(term) for converter in _converters()] if re.search(r"[\u3400-\u9fff]", term) else []
    return list(dict.fromkeys([term, *others]))


class Texts:
    def __init__(self, db: Database, vectors: Vectors) -> None:
        self._db = db
        self._vectors = vectors
        self.key_pages = KeyPages(db)

    def replace(
        self,
        recording_id: int,
        offsets: Span,
        kinds: Sequence[str],
        lines: Iterable[Row],
        model: str | list[str] | None,
    ) -> None:
        """Swaps the lines of these kinds that start in `offsets` for (start, end, kind, text, speaker) rows.

        `model` made them all, or is a list that names the maker of each.
        """
        for kind in kinds:
            self._db.execute(
                f"DELETE FROM lines WHERE {STARTS_IN} AND kind = ?", [recording_id, offsets.start, offsets.end, kind]
            )
        hidden = Forgotten(self._db).offsets(recording_id)
        made = zip(lines, model if isinstance(model, list) else repeat(model), strict=False)
        rows = [(recording_id, *line, by) for line, by in made if not any(span.hides(*line[:2]) for span in hidden)]
        self._db.conn.executemany("INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._rekey(recording_id, range(int(offsets.start // SLOT_SECONDS), int(-(-offsets.end // SLOT_SECONDS))))

    def differences(self, recording_id: int, offsets: Span, lines: Sequence[Row]) -> list[tuple[Span, list[Row]]]:
        """Each run of slots in which the stored lines are not these, with those of these that start in it."""
        query = f"SELECT start, end, kind, text, speaker FROM lines WHERE {STARTS_IN} ORDER BY start, id"
        stored = _by_slot(self._db.execute(query, [recording_id, offsets.start, offsets.end]))
        hidden = Forgotten(self._db).offsets(recording_id)
        given = _by_slot(line for line in lines if not any(span.hides(*line[:2]) for span in hidden))
        runs = merged(Span(slot, slot + 1) for slot in {*stored, *given} if stored[slot] != given[slot])
        return [
            (
                Span(run.start * SLOT_SECONDS, run.end * SLOT_SECONDS),
                [line for slot in range(int(run.start), int(run.end)) for line in given[slot]],
            )
            for run in runs
        ]

    def first_by_another(self, recording_id: int, offsets: Span, kind: str, model: str) -> float | None:
        """The offset of the first line of this kind in the span that some other model made."""
        query = f"SELECT min(start) FROM lines WHERE {STARTS_IN} AND kind = ? AND model != ?"
        (start,) = self._db.execute(query, [recording_id, offsets.start, offsets.end, kind, model]).fetchone()
        return None if start is None else float(start)

    def count(self, recording_id: int, offsets: Span) -> int:
        query = f"SELECT count(*) FROM lines WHERE {HIDDEN}"
        return int(self._db.execute(query, bounds(offsets) | {"id": recording_id}).fetchone()[0])

    def erase(self, recording_id: int, offsets: Span) -> None:
        """Removes each line with any part in the span. The keys of its neighbours are then new, and need vectors."""
        values = bounds(offsets) | {"id": recording_id}
        first, last = self._db.execute(f"SELECT min(start), max(start) FROM lines WHERE {HIDDEN}", values).fetchone()
        if first is not None:
            self._db.execute(f"DELETE FROM lines WHERE {HIDDEN}", values)
            self._rekey(recording_id, range(int(first // SLOT_SECONDS), int(last // SLOT_SECONDS) + 1))

    def rekey(self, recording_id: int, changed: Iterable[Span]) -> None:
        """For lines that start in these offsets, and have been changed in place."""
        slots = (Span(span.start // SLOT_SECONDS, _slot_after(span)) for span in changed)
        for run in merged(slots):
            self._rekey(recording_id, range(int(run.start), int(run.end)))

    def _rekey(self, recording_id: int, slots: range) -> None:
        """The slot after these is redone too if it opens with speech, which may have replied to a line in them."""
        end = slots.stop * SLOT_SECONDS
        query = f"SELECT 1 FROM lines WHERE {STARTS_IN} AND kind = 'speech'"
        if self._db.execute(query, [recording_id, end, end + SLOT_SECONDS]).fetchone():
            slots, end = range(slots.start, slots.stop + 1), end + SLOT_SECONDS
        start = slots.start * SLOT_SECONDS
        self._db.execute(f"DELETE FROM keys WHERE {STARTS_IN}", [recording_id, start, end])
        self._vectors.clear_text(recording_id, slots)
        stored = self._db.execute(
            f"SELECT recording_id, start, end, kind, text, speaker FROM lines WHERE {STARTS_IN} ORDER BY start, id",
            [recording_id, start - REPLY_SECONDS, end],
        )
        keys = _keys((StoredLine(*row) for row in stored), start, Forgotten(self._db).offsets(recording_id))
        rows = [(recording_id, *key) for key in keys]
        self._db.conn.executemany("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?, ?, NULL)", rows)

    def unembedded_slots(self, recording_id: int, model: str) -> list[int]:
        query = f"""SELECT DISTINCT CAST(start / {SLOT_SECONDS} AS INTEGER) FROM keys
            WHERE recording_id = ? AND model IS NOT ? ORDER BY 1"""
        return [slot for (slot,) in self._db.execute(query, [recording_id, model])]

    def keys_in(self, recording_id: int, slots: Sequence[int]) -> list[tuple[int, float, float, str]]:
        """(id, start, end, text) rows."""
        query = """SELECT id, start, end, text FROM keys
            WHERE recording_id = ? AND start >= ? AND start < ? ORDER BY start, id"""
        spans = ([recording_id, slot * SLOT_SECONDS, (slot + 1) * SLOT_SECONDS] for slot in slots)
        return [row for span in spans for row in self._db.execute(query, span)]

    def mark_embedded(self, key_ids: Iterable[int], model: str) -> None:
        self._db.conn.executemany("UPDATE keys SET model = ? WHERE id = ?", [(model, key) for key in key_ids])

    def within(self, span: Span) -> list[StoredLine]:
        """The lines that start in a span, in order."""
        rows = self._db.execute(
            f"""SELECT r.id, r.start + l.start, r.start + l.end, l.kind, text, speaker, {_AS_SPOKEN}
            FROM recordings r CROSS JOIN lines l ON recording_id = r.id LEFT JOIN spoken ON line_id = l.id
            WHERE {OVERLAPS} AND l.start BETWEEN :start - r.start - 1e-4 AND :end - r.start + 1e-4 ORDER BY 2, l.id""",
            bounds(span),
        )
        return [StoredLine(*row) for row in rows]

    def everything(self, span: Span) -> Iterator[tuple[StoredLine, int]]:
        """Each line that lies wholly inside a span of any length, with its clock's offset from UTC."""
        for each in Recordings(self._db).within(span):
            for line in self.of_recording(each, span.shifted(-each.start)):
                yield line, each.utc_offset_at(line.start)

    def of_recording(self, recording: StoredRecording, offsets: Span) -> Iterator[StoredLine]:
        """Each line that lies wholly inside these offsets, however many there are."""
        return self._where(recording, offsets, "end <= :end + 1e-4")

    def starting_in(self, recording: StoredRecording, offsets: Span) -> Iterator[StoredLine]:
        return self._where(recording, offsets, "start < :end - 1e-4")

    def _where(self, recording: StoredRecording, offsets: Span, until: str) -> Iterator[StoredLine]:
        rows = self._db.execute(
            f"""SELECT recording_id, :origin + start, :origin + end, kind, text, speaker, {_AS_SPOKEN}
            FROM lines LEFT JOIN spoken ON line_id = id
            WHERE recording_id = :id AND start >= :start - 1e-4 AND {until} ORDER BY start, id""",
            bounds(offsets) | {"id": recording.id, "origin": recording.start},
        )
        return (StoredLine(*row) for row in rows)

    def minutes_with_text(self, recording_id: int) -> list[int]:
        query = "SELECT DISTINCT CAST(start / 60 AS INTEGER) FROM lines WHERE recording_id = ?"
        return [minute for (minute,) in self._db.execute(query, [recording_id])]

    def count_keys(self, span: Span) -> int:
        with self._db.atomic():
            if directory := self.key_pages.directory():
                return directory.count(span)
        query = f"""SELECT count(*) FROM recordings r CROSS JOIN keys k ON recording_id = r.id
            WHERE {OVERLAPS} AND k.start BETWEEN :start - r.start AND :end - r.start"""
        return int(self._db.execute(query, bounds(span)).fetchone()[0])

    def containing(self, term: str, span: Span) -> list[tuple[int, float, float, bool]]:
        """(recording, start, end, is a model's caption) for each key inside `span` with the word or phrase."""
        rows = self.mentions(term, span).tolist()
        return [(int(owner), start, end, bool(is_scene)) for owner, start, end, is_scene in rows]

    def mentions(self, term: str, span: Span) -> NDArray[np.float64]:
        """The rows of `containing`, as an array."""
        phrase = " OR ".join('"' + _spaced(wording).replace('"', '""') + '"' for wording in _spellings(term))
        with self._db.atomic():
            if directory := self.key_pages.directory():
                query = "SELECT coalesce(group_concat(rowid), '') FROM keys_fts WHERE keys_fts MATCH ?"
                (ids,) = self._db.execute(query, [phrase]).fetchone()
                return directory.places(np.fromstring(ids, np.uint32, sep=","), span)
            rows = self._db.execute(
                """SELECT r.id, r.start + k.start, r.start + k.end, k.kind = 'scene'
                FROM keys_fts CROSS JOIN keys k ON k.id = keys_fts.rowid CROSS JOIN recordings r ON r.id = recording_id
                WHERE keys_fts MATCH :phrase AND r.start + k.start >= :start AND r.start + k.end <= :end""",
                bounds(span) | {"phrase": phrase},
            )
            return np.array(rows.fetchall(), float).reshape(-1, 4)


def _by_slot(lines: Iterable[Row]) -> dict[int, list[Row]]:
    slots = defaultdict(list)
    for line in lines:
        slots[int(line[0] // SLOT_SECONDS)].append(line)
    return slots


def _slot_after(span: Span) -> float:
    return max(-(-span.end // SLOT_SECONDS), span.start // SLOT_SECONDS + 1)


def _keys(lines: Iterable[StoredLine], since: float, hidden: Sequence[Span]) -> Iterable[tuple[float, float, str, str]]:
    """Joins neighbouring lines of one kind: a line alone is too short to match, and a whole moment too mixed.

    Lines before `since` only lead in to the others.
    """
    groups: dict[Any, list[StoredLine]] = defaultdict(list)
    lead_ins: dict[Any, str] = {}
    last: dict[tuple[str, int], StoredLine] = {}
    for number, line in enumerate(lines):
        # A key is hidden until it has ended, so a long line must not hold its neighbours back.
        alone = line.end - line.start > SLOT_SECONDS or len(line.text) > KEY_CHARACTERS
        side = sum(span.start <= line.start for span in hidden)  # No key reaches across a forgotten span.
        if line.start >= since:
            groups[key := (line.kind, line.start // KEY_SECONDS, side, alone and number + 1)].append(line)
            lead_ins.setdefault(key, lead_in(last.get((line.kind, side)), line))
        last[line.kind, side] = line
    for key, group in groups.items():
        text = " ".join([lead_ins[key], *(line.said for line in group)]).strip()
        yield group[0].start, max(line.end for line in group), group[0].kind, _spaced(text)
