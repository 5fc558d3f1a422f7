"""Searching the shards, at a cost that hardly grows with the library.

The cells' centres choose a bounded number of codes. Their first level is scored roughly, and the best are scored again
with both levels. So each cell has two rows, and the second holds all that the rough scores do not need.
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
from egoscout.store.recordings import bounds
from egoscout.store.vector_records import SLOT_SECONDS, SLOTS_PER_BLOCK
from egoscout.time import Span

SHARE_READ, LEAST_CODES_READ, MOST_CODES_READ = 0.3, 200_000, 700_000
REFINED_PER_SLOT = 16
# The best of a cell's vectors scores about this many deviations above its centre.
_DEVIATIONS = 3
# A text's vector has a few huge values, beside which few bits lose much of the rest.
_ROUGH_BITS, _FINE_BITS = 4, 7

SUMMARY = np.dtype([("count", "<u4"), ("reach", "<f4")])
PLACE = np.dtype([("block", "<u4"), ("slot", "<u4"), ("opens", "<f8")])
"""Where a code's vector is. `opens` is the time at which its slot starts."""
_LEAD = np.dtype([("block", np.int64), ("slot", np.int64), ("score", np.float32)])

Rows = NDArray[np.int64]


def _layouts(width: int) -> tuple[np.dtype[Any], np.dtype[Any]]:
    code = [("signs", "u1", (-(-width // 8),)), ("reach", "<f2")]
    return np.dtype(code), np.dtype([*code, ("place", PLACE)])


def levels(coded: codes.Coded, places: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """What a cell's two rows hold for each vector."""
    first, second = (np.zeros(len(places), layout) for layout in _layouts(len(coded.spread)))
    for level, entries in enumerate((first, second)):
        entries["signs"], entries["reach"] = coded.signs[:, level], coded.reaches[:, level]
    second["place"] = places
    return first, second


def best_slots(db: Database, space: str, query: Floats, span: Span, count: int) -> NDArray[Any]:
    """Up to `count` records of block, slot and score, for slots that touch the span."""
    rows = db.execute(
        """SELECT id, earliest >= :start AND latest <= :end, spread, summaries, centres FROM shards
        WHERE space = :space AND earliest <= :end AND latest >= :start""",
        bounds(span) | {"space": space},
    )
    if not (shards := [_Shard(db, query, *row) for row in rows]):
        return np.zeros(0, _LEAD)
    hopes, sizes = np.concatenate([s.hopes for s in shards]), np.concatenate([s.sizes for s in shards])
    order = np.argsort(-hopes, kind="stable")
    budget = np.clip(SHARE_READ * sizes.sum(), LEAST_CODES_READ, MOST_CODES_READ)
    last = min(int(np.searchsorted(np.cumsum(sizes[order]), budget)), len(order) - 1)
    wanted = REFINED_PER_SLOT * count
    rough = [shard.rough(float(hopes[order[last]]), span, wanted) for shard in shards]
    scores = np.concatenate([each.scores for each in rough])
    least = np.partition(scores, -wanted)[-wanted] if len(scores) > wanted else -np.inf
    leads = np.concatenate([shard.refined(own, own.scores >= least) for shard, own in zip(shards, rough, strict=True)])
    leads = leads[np.argsort(-leads["score"], kind="stable")]
    _, firsts = np.unique(leads["block"] * SLOTS_PER_BLOCK + leads["slot"] % SLOTS_PER_BLOCK, return_index=True)
    return records.best(leads[firsts], count)


@dataclass(frozen=True)
class _Rough:
    """Some of a shard's codes: each one's cell, its row in that, its first level and its rough score."""

    cells: Rows
    rows: Rows
    first: NDArray[Any]
    scores: Floats


class _Shard:
    """For each cell it has a size, its centre's score, and the best score that the cell is likely to hold."""

    def __init__(
        self, db: Database, query: Floats, key: int, is_inside: bool, spread: bytes, summaries: bytes, centres: bytes
    ) -> None:
        self._db, self._id, self._is_inside, self._layouts = db, key, is_inside, _layouts(len(query))
        self._weights, cells = query * np.frombuffer(spread, "<f4"), np.frombuffer(summaries, SUMMARY)
        self.sizes = cells["count"].astype(np.int64)
        self._scores = records.scores(records.from_blob(centres), query)
        self.hopes = self._scores + _DEVIATIONS * np.linalg.norm(self._weights) * cells["reach"]

    def rough(self, least_hope: float, span: Span, most: int) -> _Rough:
        cells = np.flatnonzero(self.hopes >= least_hope)
        first, sizes = self._read(0, cells), self.sizes[cells]
        scores = np.repeat(self._scores[cells], sizes) + self._offset_scores(first, _ROUGH_BITS)
        kept = np.arange(len(scores))
        if not self._is_inside:
            opens = self._read(1, cells)["place"]["opens"]
            kept = kept[(opens <= span.end) & (opens + SLOT_SECONDS >= span.start)]
        if len(kept) > most:
            kept = kept[np.argpartition(scores[kept], -most)[-most:]]
        ends = np.cumsum(sizes)
        own = np.searchsorted(ends, kept, side="right")
        return _Rough(cells[own], kept - (ends - sizes)[own], np.take(first, kept), scores[kept])

    def refined(self, rough: _Rough, chosen: NDArray[np.bool_]) -> NDArray[Any]:
        cells, own = np.unique(rough.cells[chosen], return_inverse=True)
        starts = np.cumsum(self.sizes[cells]) - self.sizes[cells]
        second = np.take(self._read(1, cells), starts[own] + rough.rows[chosen])
        leads = np.empty(len(second), _LEAD)
        leads["block"], leads["slot"] = second["place"]["block"], second["place"]["slot"]
        offsets = sum(self._offset_scores(each, _FINE_BITS) for each in (np.compress(chosen, rough.first), second))
        leads["score"] = self._scores[cells][own] + offsets
        return leads

    def _offset_scores(self, entries: NDArray[Any], bits: int) -> Floats:
        return np.asarray(entries["reach"] * codes.signed_sums(self._weights, entries["signs"], bits), np.float32)

    def _read(self, level: int, cells: Rows) -> NDArray[Any]:
        query = """SELECT data FROM json_each(?) CROSS JOIN cells ON shard = ? AND level = ? AND cell = value"""
        rows = self._db.conn.execute(query, [json.dumps(cells.tolist()), self._id, level])
        return np.frombuffer(b"".join([blob for (blob,) in rows]), self._layouts[level])
