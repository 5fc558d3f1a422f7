"""The index of a large library's vectors. It only says which slots to read, and can always be made again.

A shard holds the binary codes of about three days of footage, in cells of vectors that are alike.

A block whose vectors or time change gets a new row in `blocks`, by a trigger. It is then loose, and is scanned without
the index, and its codes point at nothing. They go when the shard is dissolved, as every worn one is after forgetting.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from egoscout.arrays import Floats
from egoscout.store import codes
from egoscout.store import vector_records as records
from egoscout.store.shard_search import PLACE, SUMMARY, best_slots, levels
from egoscout.store.vector_records import SCORED_SLOT, SLOT_SECONDS, SLOTS_PER_BLOCK
from egoscout.time import Span

SHARD_SLOTS = 8192


@dataclass(frozen=True)
class Draft:
    """A shard that is computed and waits to be stored."""

    space: str
    blocks: list[int]
    coded: codes.Coded
    places: NDArray[Any]


class Shards:
    def __init__(self, db: Database) -> None:
        self._db = db

    def exist(self, space: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM shards WHERE space = ?", [space]).fetchone())

    def likely(self, space: str, query: Floats, span: Span, count: int) -> NDArray[Any]:
        """Up to `count` slots that touch the span, as SCORED_SLOT records."""
        leads = best_slots(self._db, space, query, span, count)
        rows = self._db.execute(
            """SELECT b.id, r.id, r.start FROM json_each(?) CROSS JOIN blocks b ON b.id = value
            CROSS JOIN recordings r ON r.id = recording_id""",
            [json.dumps(np.unique(leads["block"]).tolist())],
        )
        owners = {block: (owner, origin) for block, owner, origin in rows}
        return np.array([(*owners[b], slot, score) for b, slot, score in leads.tolist() if b in owners], SCORED_SLOT)

    def draft(self, space: str) -> Draft | None:
        """Of the oldest loose blocks, if they fill a shard. It only reads."""
        with self._db.atomic():
            if not (blocks := self._enough_loose_blocks(space)):
                return None
            query = "SELECT data FROM vectors WHERE recording_id = ? AND space = ? AND slot >= ? AND slot < ?"
            blobs = [
                (key, origin, blob)
                for key, owner, origin, block in blocks
                for (blob,) in self._db.execute(
                    query, [owner, space, block * SLOTS_PER_BLOCK, (block + 1) * SLOTS_PER_BLOCK]
                )
            ]
        keys, origins, packed = zip(*blobs, strict=True)
        vectors, counts = records.joined(packed)
        del blobs, packed
        coded = codes.encode(vectors)
        places = np.zeros(len(vectors), PLACE)
        places["block"], places["slot"] = np.repeat(keys, counts), vectors["start"] // SLOT_SECONDS
        places["opens"] = np.repeat(origins, counts) + places["slot"] * float(SLOT_SECONDS)
        return Draft(space=space, blocks=[key for key, *_ in blocks], coded=coded, places=places)

    def _enough_loose_blocks(self, space: str) -> list[tuple[int, int, float, int]]:
        loose = self._db.execute(
            f"""SELECT b.id, r.id, r.start, block FROM blocks b CROSS JOIN recordings r ON r.id = recording_id
            WHERE shard IS NULL AND space = ? ORDER BY r.start + block * {SLOT_SECONDS * SLOTS_PER_BLOCK}
            LIMIT {SHARD_SLOTS}""",
            [space],
        ).fetchall()
        if len(loose) * SLOTS_PER_BLOCK < SHARD_SLOTS:
            return []
        query, slots = "SELECT {} FROM pooled WHERE recording_id = ? AND space = ? AND block = ?", 0
        (blob,) = self._db.execute(query.format("data"), [loose[0][1], space, loose[0][3]]).fetchone()
        width = records.from_blob(blob)["values"].shape[1]
        for taken, (_, owner, _, block) in enumerate(loose, 1):
            (size,) = self._db.execute(query.format("length(data)"), [owner, space, block]).fetchone()
            if (slots := slots + records.count_in(size, width)) >= SHARD_SLOTS:
                return list(loose[:taken])
        return []

    def add(self, draft: Draft) -> bool:
        """Refuses if any of its blocks has changed meanwhile, since that may have been forgetting."""
        members, listed = "id IN (SELECT value FROM json_each(?)) AND shard IS NULL", json.dumps(draft.blocks)
        if self._db.execute(f"SELECT count(*) FROM blocks WHERE {members}", [listed]).fetchone()[0] < len(draft.blocks):
            return False
        coded, opens, cells = draft.coded, draft.places["opens"], np.arange(len(draft.coded.centres))
        summaries = np.zeros(len(cells), SUMMARY)
        summaries["count"] = np.bincount(coded.cells, minlength=len(cells))
        reaches = np.bincount(coded.cells, coded.reaches[:, 0], len(cells))
        summaries["reach"] = reaches / np.maximum(summaries["count"], 1)
        shard = self._db.execute(
            "INSERT INTO shards VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(draft.space, len(draft.blocks), float(opens.min()), float(opens.max()) + SLOT_SECONDS),
                coded.spread.astype("<f4").tobytes(),
                summaries.tobytes(),
                records.to_blob(records.pack(cells, cells, coded.centres)),
            ],
        ).lastrowid
        for level, entries in enumerate(levels(coded, draft.places)):
            rows = ((shard, level, cell, entries[coded.cells == cell].tobytes()) for cell in cells.tolist())
            self._db.conn.executemany("INSERT INTO cells VALUES (?, ?, ?, ?)", rows)
        self._db.execute(f"UPDATE blocks SET shard = ? WHERE {members}", [shard, listed])
        return True

    def worn(self, share: float = 1) -> list[int]:
        """The shards that have less than this share of their blocks left."""
        query = "SELECT id FROM shards WHERE (SELECT count(*) FROM blocks WHERE shard = shards.id) < size * ?"
        return [key for (key,) in self._db.execute(query, [share])]

    def dissolve(self, shards: list[int]) -> None:
        self._db.conn.executemany("DELETE FROM shards WHERE id = ?", [(key,) for key in shards])
