"""The indexes that a large library is searched through, made small."""

import sqlite3
from contextlib import closing
from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import write_timeline, write_video
from test_watching import until, watching

from egoscout.arrays import unit
from egoscout.ingest.gathering import gather_all
from egoscout.search.query import Query
from egoscout.search.searcher import Preference, Searcher
from egoscout.search.when import read_when
from egoscout.store.codes import signed_sums
from egoscout.store.library import Library
from egoscout.store.vectors import image_space
from egoscout.time import Span

DAYS, FRAMES, WIDTH = 6, 1200, 100


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("egoscout.store.shards.SHARD_SLOTS", 200)
    monkeypatch.setattr("egoscout.store.vectors.SHORTLIST_SLOTS", 40)
    monkeypatch.setattr("egoscout.store.shard_search.LEAST_CODES_READ", 0)
    monkeypatch.setattr("egoscout.store.key_pages.LEAST_KEYS", 0)


@pytest.fixture
def days(memory, tmp_path, small_shards):
    """Each is an hour of frames from 30 kinds of scene. Gives their space, and each frame's time and vector."""
    for day in range(1, DAYS + 1):
        lines = [(f"2024-03-0{day} {hour}:00", f"I water fern {day}.") for hour in ("09", "10")]
        memory.index(write_timeline(tmp_path / f"day{day}.jsonl", lines))
    chance, space = np.random.default_rng(0), image_space(memory.models.identity("image"))
    scenes, offsets, times, vectors = chance.normal(size=(30, WIDTH)), np.arange(FRAMES) * 3.0, [], []
    with memory.library.transaction():
        for each in memory.library.recordings.within(Span()):
            vectors.append(unit(scenes[chance.integers(30, size=FRAMES)] + chance.normal(size=(FRAMES, WIDTH))))
            times.append(each.start + offsets)
            memory.library.vectors.add(each.id, space, offsets, offsets, vectors[-1])
    gather_all(memory.library, memory.models)
    return space, np.concatenate(times), np.concatenate(vectors)


def rows(memory, query):
    with closing(sqlite3.connect(memory.library.path)) as db:
        return db.execute(query).fetchall()


def best_time(memory, space, query, span=None):
    found = memory.library.vectors.scored(space, query[None], span or Span())
    return found.starts[found.cosines.argmax()]


@given(st.integers(1, 70), st.integers(0, 2**32 - 1))
def test_hamming_distances_give_a_weighted_sum_of_signs(width, seed):
    chance = np.random.default_rng(seed)
    weights, signs = chance.normal(size=width).astype(np.float32), chance.random((3, width)) > 0.5
    found = signed_sums(weights, np.packbits(signs, axis=1), 7)
    assert found == pytest.approx(
        np.where(signs, 1, -1) @ weights, abs=1.01 * width * float(np.abs(weights).max()) / 127
    )


def test_the_codes_find_the_top_ten_while_few_slots_are_read(memory, days):
    space, times, vectors = days
    assert rows(memory, "SELECT count(*) FROM shards") == [(3,)]
    kept = []
    for query in unit(vectors[::500] + np.random.default_rng(1).normal(0, 0.1, (15, WIDTH))):
        found = memory.library.vectors.likely(space, query[None], Span())
        assert len(found.starts) == 40 * 10
        kept += [at in found.starts for at in times[np.argsort(-(vectors @ query))[:10]]]
    assert np.mean(kept) >= 0.95


def test_nothing_outside_the_span_is_given_and_a_short_span_is_read_whole(memory, days):
    space, times, vectors = days
    span = Span(times[1300], times[1500])
    found = memory.library.vectors.scored(space, vectors[:1], span)
    assert sorted(found.starts) == list(times[1300:1501])
    found = memory.library.vectors.scored(space, vectors[:1], span := Span(times[700], times[5000]))
    assert span.start <= found.starts.min() < found.starts.max() <= span.end
    assert times[4000] in memory.library.vectors.scored(space, vectors[:1], Span(), [times[4000]]).starts


def test_a_retimed_recording_is_found_at_its_new_time(memory, days, tmp_path):
    space, times, vectors = days
    memory.retime(tmp_path / "day1.jsonl", by="-30d")
    earlier = times[7] - 30 * 86400
    assert best_time(memory, space, vectors[7], Span(end=times[5000])) == earlier


def test_forgetting_leaves_nothing_of_a_shard_that_held_any_of_it(memory, days):
    space, times, vectors = days
    [(centres,)] = rows(memory, "SELECT centres FROM shards ORDER BY earliest LIMIT 1")
    cells = rows(memory, "SELECT data FROM cells WHERE length(data) > 200 AND shard = (SELECT min(id) FROM shards)")
    traces = [centres[30:90], *(data[:40] for (data,) in cells[:20])]
    assert all(trace in memory.library.path.read_bytes() + log_of(memory) for trace in traces[1:3])
    memory.forget("2024-03-01 09:00", "2024-03-01 09:30")
    assert not any(trace in memory.library.path.read_bytes() + log_of(memory) for trace in traces)
    assert best_time(memory, space, vectors[7]) != times[7] and best_time(memory, space, vectors[900]) == times[900]
    assert memory.library.problems() == []


def log_of(memory):
    return memory.library.path.with_name("library.db-wal").read_bytes()


def test_a_shard_is_not_stored_if_some_of_it_was_forgotten_while_it_was_computed(memory, days, monkeypatch):
    shards = memory.library.vectors.shards
    with memory.library.transaction():
        shards.dissolve([key for (key,) in rows(memory, "SELECT id FROM shards")])
    draft = shards.draft(days[0])
    monkeypatch.setattr("egoscout.memory.gather_all", lambda *_, **__: None)
    memory.forget("2024-03-01 09:00", "2024-03-01 09:01")
    with memory.library.transaction():
        assert not shards.add(draft)
    assert not shards.exist(days[0])


def test_a_vector_that_comes_later_is_found_and_a_read_only_library_uses_its_shards(memory, days):
    space, times, _ = days
    first, rare = memory.library.recordings.within(Span())[0], unit(np.ones((1, WIDTH), np.float32))
    with memory.library.transaction():
        memory.library.vectors.add(first.id, space, [4.0], [4.0], rare)
    with closing(Library(memory.library.folder, read_only=True)) as library:
        found = library.vectors.scored(space, rare, Span())
    assert found.starts[found.cosines.argmax()] == times[0] + 4


def test_mentions_are_the_same_with_pages_as_without_whatever_changes(memory, tmp_path, small_shards, monkeypatch):
    def compare():
        texts, spans = memory.library.texts, [Span(), Span(1709546400, 1709560000)]
        assert texts.key_pages.directory()
        paged = [(texts.containing(word, span)) for word in ("fern", "apple", "nothing") for span in spans]
        counted = texts.count_keys(Span())
        with monkeypatch.context() as patch:
            patch.setattr(texts.key_pages, "directory", lambda: None)
            assert paged == [texts.containing(word, span) for word in ("fern", "apple", "nothing") for span in spans]
            assert paged[0] and counted == pytest.approx(texts.count_keys(Span()), rel=0.02)

    monkeypatch.setattr("egoscout.store.key_pages._PAGES_PER_CHUNK", 2)
    lines = [(1709542800 + 10 * number, ("A fern.", "An apple.", "A wall.")[number % 3]) for number in range(4000)]
    memory.index(path := write_timeline(tmp_path / "long.jsonl", lines))
    compare()
    monkeypatch.setattr("egoscout.memory.gather_all", lambda *_, **__: None)
    memory.forget("2024-03-04 12:00", "2024-03-04 12:10")
    compare()
    memory.retime(path, by="+1m", erase_overlap=True)
    compare()
    memory.index(write_timeline(path, [*lines, (1709590000, "A fern again.")]))
    compare()


def test_a_search_sees_one_snapshot_although_it_matches_frames_on_a_second_connection(memory, day, monkeypatch):
    def found():
        return [(hit.recording_id, hit.at) for hit in Searcher(memory.library, memory.models).find(*asked)]

    now = datetime(2024, 3, 5, tzinfo=timezone.utc)
    asked = Query("frog", memory.models), Span(), Preference(now, read_when("frog", now)), 5
    memory.index(day)
    unsharded = found()
    monkeypatch.setattr("egoscout.store.shards.SHARD_SLOTS", 2)
    gather_all(memory.library, memory.models)
    assert rows(memory, "SELECT 1 FROM shards") and found() == unsharded
    with memory.library.snapshot(), memory.reopened() as other:
        assert not memory.library.recordings.is_empty()
        other.index(write_video(day / "VID_20240304_190000.mp4", [("frog", 30)]))
        assert found() == unsharded
    assert found() != unsharded


def test_a_watcher_builds_the_index_of_a_library_that_has_none(memory, tmp_path):
    memory.index(write_timeline(tmp_path / "day.jsonl", [("2024-03-04 09:00", "I wake.")]))
    offsets, space = np.arange(9000) * 30.0, image_space(memory.models.identity("image"))
    with memory.library.transaction():
        memory.library.vectors.add(1, space, offsets, offsets, unit(np.random.default_rng(0).normal(size=(9000, 8))))
    (tmp_path / "in").mkdir()
    with watching(memory, tmp_path / "in"):
        until(lambda: memory.library.vectors.shards.exist(space))
