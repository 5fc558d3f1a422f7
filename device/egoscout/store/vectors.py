"""Int8 vectors, packed by time and scanned with numpy.

A year holds millions of vectors. A search scans one pooled vector for each 30 s slot, then reads only the best slots.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from egoscout.arrays import Floats, unit
from egoscout.store.forgotten import Forgotten
from egoscout.store.recordings import OVERLAPS, bounds
from egoscout.time import Span

SLOT_SECONDS = 30
SLOTS_PER_BLOCK = 20
SHORTLIST_SLOTS = 1500
# A mean hides a brief glimpse, so this share of a large library's slots is read before the shortlist is drawn.
READ_SHARE = 0.1
# Small enough that a batch stays in the processor's cache as floats.
_ROWS_PER_BATCH = 32

Times = NDArray[np.float64]
_SCORED_SLOT = np.dtype([("owner", np.int64), ("origin", np.float64), ("number", np.int64), ("score", np.float32)])


@dataclass(frozen=True)
class TimedVectors:
    """Parallel arrays. Times count from the epoch."""

    recording_ids: NDArray[np.int64]
    starts: Times
    ends: Times
    vectors: Floats


def image_space(model: str) -> str:
    return f"image:{model}"


def text_space(model: str) -> str:
    return f"text:{model}"


def _layout(width: int) -> np.dtype[Any]:
    return np.dtype([("start", "<f8"), ("end", "<f8"), ("scale", "<f4"), ("values", "i1", (width,))])


def _pack(starts: Any, ends: Any, vectors: Floats) -> NDArray[Any]:
    records = np.zeros(len(vectors), _layout(vectors.shape[1]))
    records["start"], records["end"] = starts, ends
    records["scale"] = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
    records["values"] = np.rint(vectors / records["scale"][:, None])
    return records


def _to_blob(records: NDArray[Any]) -> bytes:
    width = int(records.dtype["values"].shape[0])
    return width.to_bytes(4, "little") + records[np.argsort(records["start"], kind="stable")].tobytes()


def _from_blob(blob: bytes) -> NDArray[Any]:
    return np.frombuffer(blob, _layout(int.from_bytes(blob[:4], "little")), offset=4)


def _joined(blobs: Sequence[bytes]) -> tuple[NDArray[Any], list[int]]:
    """Many blobs of one space as one array, and how many records each gave."""
    records = _from_blob(b"".join([blobs[0][:4], *(memoryview(blob)[4:] for blob in blobs)]))
    return records, [(len(blob) - 4) // records.itemsize for blob in blobs]


def _floats(records: NDArray[Any]) -> Floats:
    floats: Floats = records["values"].astype(np.float32)
    floats *= records["scale"][:, None]
    return floats


def _scores(records: NDArray[Any], query: Floats) -> Floats:
    return np.asarray((records["values"].astype(np.float32) @ query) * records["scale"], np.float32)


def _best(slots: NDArray[Any], count: int) -> NDArray[Any]:
    """They keep their order, which is the file's."""
    return slots[np.sort(np.argpartition(-slots["score"], count)[:count])] if len(slots) > count else slots


def _outside(records: NDArray[Any], hidden: Span) -> NDArray[Any]:
    spans = zip(records["start"].tolist(), records["end"].tolist(), strict=True)
    return np.compress([not hidden.hides(*span) for span in spans], records)


class Vectors:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, recording_id: int, space: str, starts: Any, ends: Any, vectors: Floats) -> None:
        """Stores vectors at offsets in a recording. One already stored for the same start is replaced."""
        records = _pack(starts, ends, vectors)
        for hidden in Forgotten(self._db).offsets(recording_id):
            records = _outside(records, hidden)
        slots = (records["start"] // SLOT_SECONDS).astype(int)
        for slot in np.unique(slots).tolist():
            merged = self._merge("vectors", "slot", (recording_id, space, slot), records[slots == slot])
            self._pool(recording_id, space, slot, merged)

    def _pool(self, recording_id: int, space: str, slot: int, records: NDArray[Any]) -> None:
        mean = unit(_floats(records).mean(axis=0, keepdims=True))
        pooled = _pack(slot * SLOT_SECONDS, (slot + 1) * SLOT_SECONDS, mean)
        self._merge("pooled", "block", (recording_id, space, slot // SLOTS_PER_BLOCK), pooled)

    def _merge(self, table: str, unit_column: str, key: tuple[int, str, int], records: NDArray[Any]) -> NDArray[Any]:
        query = f"SELECT data FROM {table} WHERE recording_id = ? AND space = ? AND {unit_column} = ?"
        if row := self._db.execute(query, key).fetchone():
            old = _from_blob(row[0])
            records = np.concatenate([old[~np.isin(old["start"], records["start"])], records])
        self._db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?, ?)", [*key, _to_blob(records)])
        return records

    def clear_text(self, recording_id: int, slots: range) -> None:
        """Drops every text model's vectors for slots whose text has changed."""
        self._clear(recording_id, "text:*", slots)

    def erase_frames(self, recording_id: int, offsets: Span) -> None:
        """Drops every image model's vectors in a finite span, and their share in the pooled ones."""
        slots = range(int(offsets.start // SLOT_SECONDS), int(offsets.end // SLOT_SECONDS) + 1)
        query = (
            "SELECT space, slot, data FROM vectors WHERE recording_id = ? AND space GLOB 'image:*' AND slot IN (?, ?)"
        )
        edges = self._db.execute(query, [recording_id, slots[0], slots[-1]]).fetchall()
        self._clear(recording_id, "image:*", slots)
        for space, slot, blob in edges:
            if len(kept := _outside(_from_blob(blob), offsets)):
                self._pool(recording_id, space, slot, self._merge("vectors", "slot", (recording_id, space, slot), kept))

    def _clear(self, recording_id: int, spaces: str, slots: range) -> None:
        where = "recording_id = ? AND space GLOB ? AND {} BETWEEN ? AND ?"
        self._db.execute(
            f"DELETE FROM vectors WHERE {where.format('slot')}", [recording_id, spaces, slots[0], slots[-1]]
        )
        blocks = [recording_id, spaces, slots[0] // SLOTS_PER_BLOCK, slots[-1] // SLOTS_PER_BLOCK]
        rows = self._db.execute(f"SELECT rowid, data FROM pooled WHERE {where.format('block')}", blocks).fetchall()
        for row_id, blob in rows:
            if len(kept := _outside(_from_blob(blob), Span(slots.start * SLOT_SECONDS, slots.stop * SLOT_SECONDS))):
                self._db.execute("UPDATE pooled SET data = ? WHERE rowid = ?", [_to_blob(kept), row_id])
            else:
                self._db.execute("DELETE FROM pooled WHERE rowid = ?", [row_id])

    def has_any(self, space: str, span: Span) -> bool:
        return next(self._blocks(space, span), None) is not None

    def within(self, space: str, span: Span) -> TimedVectors:
        """Every vector that lies wholly inside a short span."""
        rows = self._db.execute(
            f"""SELECT r.id, r.start, data FROM recordings r CROSS JOIN vectors ON recording_id = r.id
            WHERE {OVERLAPS} AND space = :space
                AND slot BETWEEN (:start - r.start) / {SLOT_SECONDS} - 1 AND (:end - r.start) / {SLOT_SECONDS}""",
            bounds(span) | {"space": space},
        )
        return _timed(rows.fetchall(), span)

    def likely(self, space: str, queries: Floats, span: Span, also: Sequence[float] = ()) -> TimedVectors:
        """The vectors inside `span` from the slots that best match the queries' mean, or hold a time in `also`."""
        # One transaction, so that no indexer clears a slot between the scan and the reading.
        with self._db.atomic():
            return _timed(self._read(space, self._shortlist(space, queries.mean(axis=0), span, also)), span)

    def _shortlist(self, space: str, query: Floats, span: Span, also: Sequence[float]) -> NDArray[Any]:
        slots = self._pooled_scores(space, query, span)
        opens, wanted = slots["origin"] + slots["number"] * SLOT_SECONDS, np.sort(also)
        slots["score"][np.searchsorted(wanted, opens + SLOT_SECONDS) > np.searchsorted(wanted, opens)] = np.inf
        if (count := int(READ_SHARE * len(slots))) > SHORTLIST_SLOTS:
            slots = _best(slots, count)
            for first in range(0, len(slots), _ROWS_PER_BATCH):
                batch = slots[first : first + _ROWS_PER_BATCH]
                records, counts = _joined([blob for _, _, blob in self._read(space, batch)])
                best = np.maximum.reduceat(_scores(records, query), np.cumsum([0, *counts[:-1]]))
                batch["score"] = np.where(np.isinf(batch["score"]), np.inf, best)
        return _best(slots, SHORTLIST_SLOTS)

    def _pooled_scores(self, space: str, query: Floats, span: Span) -> NDArray[Any]:
        parts, blocks = [np.zeros(0, _SCORED_SLOT)], self._blocks(space, span)
        while rows := list(islice(blocks, _ROWS_PER_BATCH)):
            owners, origins, blobs = zip(*rows, strict=True)
            records, counts = _joined(blobs)
            part = np.empty(len(records), _SCORED_SLOT)
            part["owner"], part["origin"] = np.repeat(owners, counts), np.repeat(origins, counts)
            part["number"], part["score"] = records["start"] // SLOT_SECONDS, _scores(records, query)
            parts.append(part)
        slots = np.concatenate(parts)
        opens = slots["origin"] + slots["number"] * SLOT_SECONDS
        return np.compress((opens <= span.end) & (opens + SLOT_SECONDS >= span.start), slots)

    def _read(self, space: str, slots: NDArray[Any]) -> list[tuple[int, float, bytes]]:
        query = "SELECT data FROM vectors WHERE recording_id = ? AND space = ? AND slot = ?"
        execute = self._db.conn.execute
        return [
            (owner, origin, execute(query, (owner, space, number)).fetchone()[0])
            for owner, origin, number, _ in slots.tolist()
        ]

    def _blocks(self, space: str, span: Span) -> Iterator[Any]:
        seconds = SLOT_SECONDS * SLOTS_PER_BLOCK
        return self._db.execute(
            f"""SELECT r.id, r.start, data FROM recordings r CROSS JOIN pooled ON recording_id = r.id
            WHERE {OVERLAPS} AND space = :space
                AND block BETWEEN (:start - r.start) / {seconds} - 1 AND (:end - r.start) / {seconds}""",
            bounds(span) | {"space": space},
        )


def _timed(rows: list[Any], span: Span) -> TimedVectors:
    if not rows:
        return TimedVectors(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros((0, 1), np.float32))
    records, counts = _joined([row[2] for row in rows])
    origins = np.repeat([row[1] for row in rows], counts)
    starts, ends = origins + records["start"], origins + records["end"]
    inside = (starts >= span.start) & (ends <= span.end)
    owners = np.repeat([row[0] for row in rows], counts)
    return TimedVectors(owners[inside], starts[inside], ends[inside], _floats(records[inside]))
