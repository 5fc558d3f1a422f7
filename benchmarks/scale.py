"""Search speed, fidelity and memory, and the cost of indexing, as a library grows to a year.

TEXT and FOOTAGE are indexed libraries. Each week of the grown library repeats all of TEXT and as many hours of FOOTAGE,
with noise on every vector. Thumbnails are left out, since no search reads them. The queries come from QUESTIONS.
"""

import json
import random
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import timezone
from itertools import cycle
from pathlib import Path

import click
import numpy as np
from measure import machine, scout

from egoscout import Memory
from egoscout.arrays import Floats, unit
from egoscout.evaluation.questions import read_questions
from egoscout.search.query import Query
from egoscout.search.searcher import Searcher
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import TimedVectors
from egoscout.time import Span, at_offset

WEEK, WEEK_HOURS = 7 * 86400, 52
# Leaves a copy at a cosine of 0.97 to its source: about as alike as two frames a second apart.
NOISE = 0.25
QUERIES, TOP = 20, 10


class Grower:
    """Also keeps each query's best ten among all the vectors that it has stored, which is the exact scan."""

    def __init__(self, memory: Memory, text: Memory, footage: Memory, queries: list[Query]) -> None:
        self._library, self._text_path, self.weeks = memory.library, text.library.path, 0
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
        copies, back = [], self.weeks * WEEK
        with self._library.transaction():
            for source, space, vectors in self._days:
                copies.append((self._copy(source, source.start - back, space, vectors), source.id))
                filled = 0.0
                while filled < WEEK_HOURS * 3600 / len(self._days):
                    video, space, vectors = next(self._videos)
                    self._copy(video, source.start - back + filled, space, vectors)
                    filled += video.duration
        with closing(sqlite3.connect(self._library.path)) as db, db:
            db.execute("ATTACH ? AS source", [str(self._text_path)])
            for table, columns in (
                ("lines", "start, end, kind, text, speaker, model"),
                ("keys", "start, end, kind, text, model"),
            ):
                db.executemany(
                    f"INSERT INTO main.{table} SELECT NULL, ?, {columns} FROM source.{table} WHERE recording_id = ?",
                    copies,
                )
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

    def kept(self, space: str) -> float:
        """The share of the exact scan's best ten that the search also scores."""
        shares = []
        for query, tenth in zip(self.queries[space], self.best[space][0], strict=True):
            scores = self._library.vectors.likely(space, query, Span()).vectors @ query.mean(axis=0)
            shares.append(min((scores >= tenth - 1e-6).sum() / TOP, 1))
        return statistics.fmean(shares)


def _as_stored(vectors: Floats) -> Floats:
    scale = np.abs(vectors).max(axis=1, keepdims=True) / 127
    return np.asarray(np.rint(vectors / scale) * scale, np.float32)


def _sources(memory: Memory, space: str) -> Iterator[tuple[StoredRecording, str, TimedVectors]]:
    for each in memory.library.recordings.within(Span()):
        found = memory.library.vectors.within(space, each.span)
        own = found.recording_ids == each.id
        yield each, space, TimedVectors(*(column[own] for column in vars(found).values()))


def seconds_to_add(memory: Memory, hour: list[str], video: Path, year: int) -> tuple[float, float]:
    """An hour of text, and a video's first pass. Each is made new by its year."""
    with tempfile.TemporaryDirectory() as folder:
        (timeline := Path(folder, "hour.jsonl")).write_text(
            "".join(hour).replace('"2024-', f'"{year}-'), encoding="utf-8"
        )
        with Path(shutil.copyfile(video, copy := Path(folder, f"VID_{year}0601_080000.mp4"))).open("ab") as file:
            file.write(b"\0\0\0\x0cfree" + str(year).encode())
        times = [time.perf_counter()]
        for path in (timeline, copy):
            memory.index(path, quick=True)
            times.append(time.perf_counter())
    with memory.library.transaction():
        for each in memory.library.recordings.under(Path(folder)):
            memory.library.recordings.remove(each.id)
    return times[1] - times[0], times[2] - times[1]


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, path_type=Path))
@click.argument("footage", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("questions", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--hours", multiple=True, type=int, default=(52, 520, 3000))
def main(text: Path, footage: Path, out: Path, questions: tuple[Path, ...], hours: tuple[int, ...]) -> None:
    if out.exists():
        raise click.UsageError(f"{out} exists. Name a new folder, with 7 GB free.")
    click.echo(machine())
    drawn = (
        random.Random(0).sample(read_questions(path, timezone.utc), QUERIES // len(questions)) for path in questions
    )
    texts = [question.text for sample in drawn for question in sample]
    with Memory.open(out) as memory, Memory.open(text) as week, Memory.open(footage) as videos:
        grower = Grower(memory, week, videos, [Query(text, memory.models) for text in texts])
        first, last = week.library.recordings.within(Span())[0], week.recordings()[-1]
        hour = list(week.timeline(before=at_offset(first.start + 3600, 0)))
        for target in sorted(hours):
            while grower.weeks < round(target / WEEK_HOURS):
                grower.add_week()
            seconds = []
            for query in [texts[0], *texts]:
                began = time.perf_counter()
                memory.search(query, before=last.end)
                seconds.append(time.perf_counter() - began)
            figures = {
                "hours": grower.weeks * WEEK_HOURS,
                "GB on disk": memory.library.size() / 1e9,
                "median search s": statistics.median(seconds[1:]),
                "slowest search s": max(seconds[1:]),
                **{f"top ten kept, {space.partition(':')[0]}": grower.kept(space) for space in grower.queries},
                "search peak GB": scout("--library", out, "search", texts[0]).peak_gb,
            }
            added = seconds_to_add(memory, hour, Path(videos.recordings()[0].path), 2030 + grower.weeks)
            figures |= dict(zip(("s to add an hour of text", "s to add a video"), added, strict=True))
            click.echo(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
