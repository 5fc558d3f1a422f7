"""Grows a library in OUT: each week repeats all of TEXT and as many hours of FOOTAGE, with noise on every vector.

Thumbnails are left out, since no search reads them. OUT/exact.json gets each query's tenth best score in each space.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import cycle
from pathlib import Path

import click
import numpy as np

from egoscout import Memory
from egoscout.arrays import Floats, unit
from egoscout.search.query import Query
from egoscout.search.searcher import Searcher
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import TimedVectors
from egoscout.time import Span

WEEK, WEEK_HOURS = 7 * 86400, 52
# Leaves a copy at a cosine of 0.97 to its source: about as alike as two frames a second apart.
NOISE = 0.25
TOP = 10


class Grower:
    """Also keeps each query's best ten among all the vectors that it has stored, which is the exact scan."""

    def __init__(self, memory: Memory, text: Memory, footage: Memory, queries: list[Query]) -> None:
        self._library, self._text_path, self.weeks = memory.library, text.library.path, 0
        self._footage_path = footage.library.path
        searcher, self._chance = Searcher(memory.library, memory.models), np.random.default_rng(0)
        self.queries = {
            searcher.text_space: [query.text_vectors for query in queries],
            searcher.image_space: [query.image_vectors for query in queries],
        }
        self.best = {space: np.zeros((TOP, len(queries)), np.float32) for space in self.queries}
        self._days = list(_sources(text, searcher.text_space))
        self._videos = cycle(list(_sources(footage, searcher.image_space)))
        self._noise = self._chance.standard_normal(1 << 24, np.float32)

    def add_week(self) -> None:
        copies, videos, back = [], [], self.weeks * WEEK
        with self._library.transaction():
            for source, space, vectors in self._days:
                copies.append((self._copy(source, source.start - back, space, vectors), source.id))
                filled = 0.0
                while filled < WEEK_HOURS * 3600 / len(self._days):
                    video, space, vectors = next(self._videos)
                    videos.append((self._copy(video, source.start - back + filled, space, vectors), video.id))
                    filled += video.duration
        with closing(sqlite3.connect(self._library.path)) as db, db:
            db.execute("ATTACH ? AS source", [str(self._text_path)])
            db.execute("ATTACH ? AS footage", [str(self._footage_path)])
            for table, columns in (
                ("lines", "start, end, kind, text, speaker, model"),
                ("keys", "start, end, kind, text, model"),
            ):
                db.executemany(
                    f"INSERT INTO main.{table} SELECT NULL, ?, {columns} FROM source.{table} WHERE recording_id = ?",
                    copies,
                )
            for schema, pairs in (("source", copies), ("footage", videos)):
                columns = "name, is_first, model, options, done_until, finished"
                query = f"INSERT INTO main.passes SELECT ?, {columns} FROM {schema}.passes WHERE recording_id = ?"
                db.executemany(query, pairs)
        self.weeks += 1

    def _copy(self, source: StoredRecording, start: float, space: str, found: TimedVectors) -> int:
        fields = asdict(source)
        fields.update(id=None, start=start, fingerprint=f"{source.fingerprint}@{start}")
        key, first = (
            self._library.recordings.add(**fields).id,
            self._chance.integers(len(self._noise) - found.vectors.size),
        )
        noise = self._noise[first : first + found.vectors.size].reshape(found.vectors.shape)
        vectors = unit(found.vectors + np.float32(NOISE / np.sqrt(found.vectors.shape[1])) * noise)
        self._library.vectors.add(key, space, found.starts - source.start, found.ends - source.start, vectors)
        scores = _as_stored(vectors) @ np.array([query.mean(axis=0) for query in self.queries[space]]).T
        self.best[space] = np.sort(np.concatenate([self.best[space], scores]), axis=0)[-TOP:]
        return key


def _as_stored(vectors: Floats) -> Floats:
    scale = np.abs(vectors).max(axis=1, keepdims=True) / 127
    return np.asarray(np.rint(vectors / scale) * scale, np.float32)


def _sources(memory: Memory, space: str) -> Iterator[tuple[StoredRecording, str, TimedVectors]]:
    for each in memory.library.recordings.within(Span()):
        found = memory.library.vectors.within(space, each.span)
        own = found.recording_ids == each.id
        yield each, space, TimedVectors(*(column[own] for column in vars(found).values()))


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, path_type=Path))
@click.argument("footage", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("weeks", type=int)
@click.argument("queries", nargs=-1, required=True)
def main(text: Path, footage: Path, out: Path, weeks: int, queries: tuple[str, ...]) -> None:
    with Memory.open(out) as memory, Memory.open(text) as week, Memory.open(footage) as videos:
        grower = Grower(memory, week, videos, [Query(query, memory.models) for query in queries])
        for _ in range(weeks):
            grower.add_week()
    tenths = {space: dict(zip(queries, best[0].tolist(), strict=True)) for space, best in grower.best.items()}
    (out / "exact.json").write_text(json.dumps(tenths), encoding="utf-8")


if __name__ == "__main__":
    main()
