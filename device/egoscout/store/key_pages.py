"""Where each key lies, packed so that a word with a million mentions is placed without a million lookups.

A page holds a range of ids. A trigger drops it when one of its keys changes, and keys without a page are read from
their table. So the pages are never wrong, only more or less complete.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from egoscout.store.schema import KEYS_PER_PAGE
from egoscout.time import Span

# Fewer keys than this are looked up about as quickly one by one.
LEAST_KEYS = 50_000
# Small enough that the allocator reuses the memory. One array of all would be mapped afresh for every search.
_PAGES_PER_CHUNK = 64
_COUNTED_ONE_IN, _ENOUGH_COUNTED = 32, 100
_KEY = np.dtype([("id", "<u4"), ("owner", "<u4"), ("start", "<f8"), ("end", "<f8"), ("is_scene", "?")])
_KEYS_IN = "SELECT id, recording_id, start, end, kind = 'scene' FROM keys WHERE id >= ? AND id < ? ORDER BY id"


@dataclass(frozen=True)
class Directory:
    """Every key in order of id, in chunks that are not empty, and for each recording's id its start."""

    chunks: list[NDArray[np.void]]
    ids: list[NDArray[np.uint32]]
    origins: NDArray[np.float64]

    def count(self, span: Span) -> int:
        """About how many start in the span, and never 0 if any does."""
        for step in (_COUNTED_ONE_IN, 1):
            starts = (keys["start"][::step] + self.origins[keys["owner"][::step]] for keys in self.chunks)
            found = sum(int(np.count_nonzero((own >= span.start) & (own <= span.end))) for own in starts)
            if found >= _ENOUGH_COUNTED:
                break
        return found * step

    def places(self, ids: NDArray[np.uint32], span: Span) -> NDArray[np.float64]:
        """A row of recording, start, end and whether it is a model's caption, for those that lie inside the span."""
        by_chunk = np.split(ids, np.searchsorted(ids, [keys["id"][0] for keys in self.chunks[1:]]))
        rows = []
        for keys, all_ids, own in zip(self.chunks, self.ids, by_chunk, strict=True):
            found = np.take(keys, np.searchsorted(all_ids, own))
            starts, ends = (self.origins[found["owner"]] + found[edge] for edge in ("start", "end"))
            placed = np.stack([found["owner"], starts, ends, found["is_scene"]], axis=1)
            rows.append(np.compress((starts >= span.start) & (ends <= span.end), placed, axis=0))
        return np.concatenate(rows)


class KeyPages:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: tuple[tuple[int, int], Directory] | None = None

    def directory(self) -> Directory | None:
        """None for a small library. Use it in the transaction that got it."""
        if not self._db.execute("SELECT 1 FROM key_pages").fetchone():
            return None
        state = self._db.execute("PRAGMA data_version").fetchone()[0], self._db.conn.total_changes
        if not self._known or self._known[0] != state:
            self.let_go()
            self._known = state, self._read()
        return self._known[1]

    def let_go(self) -> None:
        self._known = None

    def _read(self) -> Directory:
        blobs, chunks = filter(None, self._blobs()), []
        while group := list(islice(blobs, _PAGES_PER_CHUNK)):
            chunks.append(np.frombuffer(b"".join(group), _KEY))
        # A recording's keys mostly lie together.
        owners = np.unique(np.concatenate([k["owner"][np.diff(k["owner"], prepend=0) != 0] for k in chunks]))
        origins = np.zeros(owners[-1] + 1)
        query = "SELECT start FROM json_each(?) CROSS JOIN recordings r ON r.id = value"
        origins[owners] = [start for (start,) in self._db.execute(query, [str(owners.tolist())])]
        return Directory(chunks, [np.ascontiguousarray(keys["id"]) for keys in chunks], origins)

    def _blobs(self) -> Iterator[bytes]:
        reached = 0
        for page, blob in self._db.execute("SELECT page, data FROM key_pages ORDER BY page"):
            if page > reached:
                yield self._packed(reached, page)
            yield blob
            reached = page + 1
        yield self._packed(reached, 2**32)

    def _packed(self, first_page: int, end_page: int) -> bytes:
        rows = self._db.execute(_KEYS_IN, [first_page * KEYS_PER_PAGE, end_page * KEYS_PER_PAGE]).fetchall()
        return np.array(rows, _KEY).tobytes()

    def missing(self) -> list[int]:
        """The pages that have keys but no row. The last is left out, since new keys go there."""
        last = self._db.execute("SELECT coalesce(max(id), 0) FROM keys").fetchone()[0]
        present = {page for (page,) in self._db.execute("SELECT page FROM key_pages")}
        if not present and not self._db.execute(f"SELECT 1 FROM keys LIMIT 1 OFFSET {LEAST_KEYS}").fetchone():
            return []
        has_keys = "SELECT 1 FROM keys WHERE id >= ? AND id < ? LIMIT 1"
        return [
            page
            for page in range(last // KEYS_PER_PAGE)
            if page not in present
            and self._db.execute(has_keys, [page * KEYS_PER_PAGE, (page + 1) * KEYS_PER_PAGE]).fetchone()
        ]

    def fill(self, pages: list[int]) -> None:
        rows = ((page, blob) for page in pages if (blob := self._packed(page, page + 1)))
        self._db.conn.executemany("REPLACE INTO key_pages VALUES (?, ?)", rows)
