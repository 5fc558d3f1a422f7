"""Saved answers. Each is erased with anything that it drew on, and takes its follow-ups, which quote it."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlite_utils import Database

from egoscout.period import Period
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, offset_of

KEPT_ANSWERS = 100

Record = dict[str, Any]


class SavedAnswers:
    """A record is an exchange as plain JSON."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def records(self) -> list[Record]:
        """Oldest first."""
        rows = self._db.execute("SELECT id, record FROM answers ORDER BY number").fetchall()
        return [json.loads(record) | {"traces": self._traces(key)} for key, record in rows]

    def _traces(self, answer_id: str) -> list[Record]:
        query = "SELECT recording_id, origin, start, end FROM traces WHERE answer_id = ? ORDER BY rowid"
        return [
            {"recording_id": recording_id, "origin": origin, "span": {"start": start, "end": end}}
            for recording_id, origin, start, end in self._db.execute(query, [answer_id])
        ]

    def ids(self) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT id FROM answers ORDER BY number")]

    def add(self, record: Record) -> None:
        key, asked = record["id"], datetime.fromisoformat(record["asked"])
        if key in self.ids():
            return
        text = json.dumps({name: value for name, value in record.items() if name != "traces"})
        traces = [
            (key, each["recording_id"], each["origin"], each["span"]["start"], each["span"]["end"])
            for each in record["traces"]
        ]
        self._db.execute(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?)",
            [key, asked.timestamp(), offset_of(asked), record["follows"], text],
        )
        self._db.conn.executemany("INSERT INTO traces VALUES (?, ?, ?, ?, ?)", traces)
        self._db.conn.executemany("DELETE FROM answers WHERE id = ?", [[old] for old in self.ids()[:-KEPT_ANSWERS]])

    def drawn_from(self, recording: StoredRecording, offsets: Span) -> set[str]:
        """Those that read these offsets. Where their recording has left the library, the time has to tell."""
        rows = self._db.execute(
            """SELECT answer_id, start - origin, end - origin FROM traces WHERE recording_id = :id
            UNION ALL SELECT answer_id, start - :start, end - :start FROM traces
            WHERE recording_id NOT IN (SELECT id FROM recordings) AND end >= :start AND start <= :end""",
            {"id": recording.id, "start": recording.span.start, "end": recording.span.end},
        )
        return {key for key, start, end in rows if offsets.widened(1e-3).hides(start, end)}

    def naming(self, name: str) -> set[str]:
        """Those whose question or answer holds the name, or a word of it."""
        parts = [name, *(word for word in re.findall(r"\w{3,}", name) if word.lower() != "the")]
        whole = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, parts))})(?!\w)", re.IGNORECASE)
        return {each["id"] for each in self.records() if whole.search(f"{each['question']} {each['answer']['text']}")}

    def asked_in(self, period: Period) -> set[str]:
        rows = self._db.execute("SELECT id, asked, utc_offset FROM answers")
        return {key for key, asked, utc_offset in rows if period.on_clock(utc_offset).hides(asked, asked)}

    def hand_over(self, old: StoredRecording, new: StoredRecording) -> None:
        """For a recording that a later version replaces at the same time."""
        query = "UPDATE traces SET recording_id = ?, origin = ? WHERE recording_id = ?"
        self._db.execute(query, [new.id, new.start, old.id])

    def with_follow_ups(self, ids: Iterable[str]) -> set[str]:
        wanted, found = set(ids), set()
        for key, follows in self._db.execute("SELECT id, follows FROM answers ORDER BY number") if wanted else ():
            if key in wanted or follows in found:
                found.add(key)
        return found

    def erase(self, ids: Iterable[str]) -> None:
        """Their ids are noted as forgotten, so that no restore brings them back."""
        for key in self.with_follow_ups(ids):
            self._db.execute("DELETE FROM answers WHERE id = ?", [key])
            self._db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, 0, 0)", [f"answer:{key}"])

    def erased_elsewhere(self) -> set[str]:
        query = "SELECT id FROM answers WHERE EXISTS (SELECT 1 FROM forgotten WHERE subject = 'answer:' || id)"
        return {key for (key,) in self._db.execute(query)}
