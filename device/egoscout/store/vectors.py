"""Int8 vectors, packed by time.

A year holds millions. A search finds the likely 30 s slots, through the shards or else by each slot's pooled vector,
and scores only their vectors exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from egoscout.arrays import Floats, unit
from egoscout.store import shards
from egoscout.store.forgotten import Forgotten
from egoscout.store.recordings import OVERLAPS, bounds
from egoscout.store.vector_records import SCORED_SLOT, best, count_in, floats, from_blob, joined, pack, scores, to_blob
from egoscout.store.vector_records import SLOT_SECONDS as SLOT_SECONDS
from egoscout.store.vector_records import SLOTS_PER_BLOCK as SLOTS_PER_BLOCK
from egoscout.time import Span

SHORTLIST_SLOTS = 1500
# A mean hides a brief glimpse, so this share of the slots outside the shards is read before the shortlist is drawn.
READ_SHARE = 0.1
# Small enough that a batch stays in the processor's cache as floats.
_ROWS_PER_BATCH = 32

Times = NDArray[np.float64]
_SCORED_VECTOR = np.dtype([("slot", np.int64), ("start", np.float64), ("end", np.float64), ("score", np.float64)])


@dataclass(frozen=True)
class TimedVectors:
    """Parallel arrays. Times count from the epoch."""

    recording_ids: NDArray[np.int64]
    starts: Times
    ends: Times
    vectors: Floats


@dataclass(frozen=True)
class TimedScores:
    """Parallel arrays. Times count from the epoch."""

    recording_ids: NDArray[np.int64]
    starts: Times
    ends: Times
    cosines: Times


def image_space(model: str) -> str:
    return f"image:{model}"


def text_space(model: str) -> str:
    return f"text:{model}"


def _outside(records: NDArray[Any], hidden: Span) -> NDArray[Any]:
    spans = zip(records["start"].tolist(), records["end"].tolist(), strict=True)
    return np.compress([not hidden.hides(*span) for span in spans], records)


class Vectors:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.shards = shards.Shards(db)

    def add(self, recording_id: int, space: str, starts: Any, ends: Any, vectors: Floats) -> None:
        """Stores vectors at offsets in a recording. One already stored for the same start is replaced."""
        records = pack(starts, ends, vectors)
        for hidden in Forgotten(self._db).offsets(recording_id):
            records = _outside(records, hidden)
        slots = (records["start"] // SLOT_SECONDS).astype(int)
        for slot in np.unique(slots).tolist():
            merged = self._merge("vectors", "slot", (recording_id, space, slot), records[slots == slot])
            self._pool(recording_id, space, slot, merged)

    def _pool(self, recording_id: int, space: str, slot: int, records: NDArray[Any]) -> None:
        mean = unit(floats(records).mean(axis=0, keepdims=True))
        pooled = pack(slot * SLOT_SECONDS, (slot + 1) * SLOT_SECONDS, mean)
        self._merge("pooled", "block", (recording_id, space, slot // SLOTS_PER_BLOCK), pooled)

    def _merge(self, table: str, unit_column: str, key: tuple[int, str, int], records: NDArray[Any]) -> NDArray[Any]:
        query = f"SELECT data FROM {table} WHERE recording_id = ? AND space = ? AND {unit_column} = ?"
        if row := self._db.execute(query, key).fetchone():
            old = from_blob(row[0])
            records = np.concatenate([old[~np.isin(old["start"], records["start"])], records])
        self._db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?, ?)", [*key, to_blob(records)])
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
            if len(kept := _outside(from_blob(blob), offsets)):
                self._pool(recording_id, space, slot, self._merge("vectors", "slot", (recording_id, space, slot), kept))

    def _clear(self, recording_id: int, spaces: str, slots: range) -> None:
        where = "recording_id = ? AND space GLOB ? AND {} BETWEEN ? AND ?"
        self._db.execute(
            f"DELETE FROM vectors WHERE {where.format('slot')}", [recording_id, spaces, slots[0], slots[-1]]
        )
        blocks = [recording_id, spaces, slots[0] // SLOTS_PER_BLOCK, slots[-1] // SLOTS_PER_BLOCK]
        rows = self._db.execute(f"SELECT rowid, data FROM pooled WHERE {where.format('block')}", blocks).fetchall()
        for row_id, blob in rows:
            if len(kept := _outside(from_blob(blob), Span(slots.start * SLOT_SECONDS, slots.stop * SLOT_SECONDS))):
                self._db.execute("UPDATE pooled SET data = ? WHERE rowid = ?", [to_blob(kept), row_id])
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
            return _timed(self._read(space, self._shortlist(space, queries.mean(axis=0), span, also)[0]), span)

    def scored(self, space: str, queries: Floats, span: Span, also: Sequence[float] = ()) -> TimedScores:
        """The mean cosine to the queries of each vector that `likely` gives."""
        with self._db.atomic():
            slots, found = self._shortlist(space, queries.mean(axis=0), span, also)
        slots = slots[found["slot"]]
        starts, ends = slots["origin"] + found["start"], slots["origin"] + found["end"]
        inside = (starts >= span.start) & (ends <= span.end)
        return TimedScores(slots["owner"][inside], starts[inside], ends[inside], found["score"][inside])

    def _shortlist(
        self, space: str, query: Floats, span: Span, also: Sequence[float]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The best slots by their best vector, and all of their vectors' scores."""
        slots, parts = self._candidates(space, query, span, also), [np.zeros(0, _SCORED_VECTOR)]
        for first in range(0, len(slots), _ROWS_PER_BATCH):
            batch = slots[first : first + _ROWS_PER_BATCH]
            records, counts = joined([blob for _, _, blob in self._read(space, batch)])
            parts.append(part := np.empty(len(records), _SCORED_VECTOR))
            part["slot"] = np.repeat(np.arange(first, first + len(batch)), counts)
            part["start"], part["end"], part["score"] = records["start"], records["end"], scores(records, query)
            highest = np.maximum.reduceat(part["score"], np.cumsum([0, *counts[:-1]]))
            batch["score"] = np.where(np.isinf(batch["score"]), np.inf, highest)
        kept, found = np.sort(np.argsort(-slots["score"], kind="stable")[:SHORTLIST_SLOTS]), np.concatenate(parts)
        found = np.compress(np.isin(found["slot"], kept), found)
        found["slot"] = np.searchsorted(kept, found["slot"])
        return slots[kept], found

    def _candidates(self, space: str, query: Floats, span: Span, also: Sequence[float]) -> NDArray[Any]:
        # The shards choose their cells without regard to time, so a short span could come away with none.
        is_sharded = self.shards.exist(space) and self._has_many_slots(space, len(query), span)
        slots = _pooled_scores((self._loose_blocks if is_sharded else self._blocks)(space, span), query, span)
        _favour(slots, also)
        slots = best(slots, max(int(READ_SHARE * len(slots)), SHORTLIST_SLOTS))
        if is_sharded:
            coded = self.shards.likely(space, query, span, SHORTLIST_SLOTS)
            slots = np.concatenate([slots, coded, self._holding(space, also)])
            slots = slots[np.unique(slots["owner"] << 32 | slots["number"], return_index=True)[1]]
            _favour(slots, also)
        return slots

    def _has_many_slots(self, space: str, width: int, span: Span) -> bool:
        """More than a shard holds."""
        slots = accumulate(count_in(size, width) for (size,) in self._blocks(space, span, "length(data)"))
        return any(count > shards.SHARD_SLOTS for count in slots)

    def _holding(self, space: str, times: Sequence[float]) -> NDArray[Any]:
        query = f"""SELECT r.id, r.start, slot, 0 FROM recordings r CROSS JOIN vectors ON recording_id = r.id
            WHERE {OVERLAPS} AND space = :space AND slot = CAST((:start - r.start) / {SLOT_SECONDS} AS INTEGER)"""
        found = (self._db.execute(query, {"start": at, "end": at, "space": space}) for at in set(times))
        return np.array([row for rows in found for row in rows], SCORED_SLOT)

    def _loose_blocks(self, space: str, span: Span) -> Iterator[Any]:
        return self._db.execute(
            f"""SELECT r.id, r.start, data FROM blocks b CROSS JOIN recordings r ON r.id = b.recording_id
            CROSS JOIN pooled p ON (p.recording_id, p.space, p.block) = (r.id, b.space, b.block)
            WHERE shard IS NULL AND b.space = :space AND {OVERLAPS}""",
            bounds(span) | {"space": space},
        )

    def _read(self, space: str, slots: NDArray[Any]) -> list[tuple[int, float, bytes]]:
        query = "SELECT data FROM vectors WHERE recording_id = ? AND space = ? AND slot = ?"
        execute = self._db.conn.execute
        return [
            (owner, origin, execute(query, (owner, space, number)).fetchone()[0])
            for owner, origin, number, _ in slots.tolist()
        ]

    def _blocks(self, space: str, span: Span, columns: str = "r.id, r.start, data") -> Iterator[Any]:
        seconds = SLOT_SECONDS * SLOTS_PER_BLOCK
        return self._db.execute(
            f"""SELECT {columns} FROM recordings r CROSS JOIN pooled ON recording_id = r.id
            WHERE {OVERLAPS} AND space = :space
                AND block BETWEEN (:start - r.start) / {seconds} - 1 AND (:end - r.start) / {seconds}""",
            bounds(span) | {"space": space},
        )


def _pooled_scores(blocks: Iterator[Any], query: Floats, span: Span) -> NDArray[Any]:
    parts = [np.zeros(0, SCORED_SLOT)]
    while rows := list(islice(blocks, _ROWS_PER_BATCH)):
        owners, origins, blobs = zip(*rows, strict=True)
        records, counts = joined(blobs)
        part = np.empty(len(records), SCORED_SLOT)
        part["owner"], part["origin"] = np.repeat(owners, counts), np.repeat(origins, counts)
        part["number"], part["score"] = records["start"] // SLOT_SECONDS, scores(records, query)
        parts.append(part)
    slots = np.concatenate(parts)
    opens = slots["origin"] + slots["number"] * SLOT_SECONDS
    return np.compress((opens <= span.end) & (opens + SLOT_SECONDS >= span.start), slots)


def _favour(slots: NDArray[Any], times: Sequence[float]) -> None:
    """Makes sure of the slots that hold one of these times."""
    opens, wanted = slots["origin"] + slots["number"] * SLOT_SECONDS, np.sort(times)
    slots["score"][np.searchsorted(wanted, opens + SLOT_SECONDS) > np.searchsorted(wanted, opens)] = np.inf


def _timed(rows: list[Any], span: Span) -> TimedVectors:
    if not rows:
        return TimedVectors(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros((0, 1), np.float32))
    records, counts = joined([row[2] for row in rows])
    origins = np.repeat([row[1] for row in rows], counts)
    starts, ends = origins + records["start"], origins + records["end"]
    inside = (starts >= span.start) & (ends <= span.end)
    owners = np.repeat([row[0] for row in rows], counts)
    return TimedVectors(owners[inside], starts[inside], ends[inside], floats(records[inside]))
