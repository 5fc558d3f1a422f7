"""A file that grows costs only its new part, and gives the library that indexing it whole would."""

import sqlite3
import tempfile
import wave
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import Ears, ScriptedModels, Words, write_timeline, write_video

from egoscout import Memory

NINE = 1709542800
DIARY = [(NINE + 40 * number, f"Thing {number} is where?", *["Ann"] * (number % 2)) for number in range(200)]


def contents(memory):
    queries = (
        "start, end, kind, text, speaker FROM lines",
        "start, end, kind, text, model FROM keys",
        "space, slot, data FROM vectors",
        "space, block, data FROM pooled",
        "space, block FROM blocks",
        "start, image FROM thumbnails",
        "name, finished FROM passes",
        "text FROM remarks",
    )
    assert memory.library.problems() == []
    with closing(sqlite3.connect(memory.library.path)) as db:
        return [sorted(db.execute(f"SELECT {query}"), key=repr) for query in queries]


def as_if_new(memory, path):
    models = ScriptedModels(memory.settings)
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder), memory.settings, models) as fresh:
        fresh.index(path)
        return contents(fresh)


def counted(monkeypatch, kind, method):
    sizes, original = [], getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda self, given: sizes.append(len(given)) or original(self, given))
    return sizes


def test_one_more_line_is_all_that_is_embedded(memory, tmp_path, monkeypatch):
    memory.index(path := write_timeline(tmp_path / "day.jsonl", DIARY))
    embedded = counted(monkeypatch, Words, "embed_texts")
    assert memory.index(write_timeline(path, [*DIARY, (NINE + 9000, "I feed the frog.")])).indexed == [str(path)]
    assert embedded == [1] and len(memory.recordings()) == 1
    assert contents(memory) == as_if_new(memory, path)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.integers(1, 58)), st.lists(st.integers(-100, 5000), max_size=4), st.sets(st.integers(0, 59)))
def test_any_edit_of_a_timeline_gives_what_the_edited_file_would(memory, removed, added, reworded):
    before = [(NINE + 25 * number + 2000 * (number > 30), *rest) for number, (_, *rest) in enumerate(DIARY[:60])]
    after = [(at, text + "!" * (n in reworded), *who) for n, (at, text, *who) in enumerate(before) if n not in removed]
    after += [(NINE + offset, "In the shed.", "Bo") for offset in added]
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder, "l"), memory.settings, memory.models) as own:
        own.index(path := write_timeline(Path(folder, "day.jsonl"), before))
        own.index(write_timeline(path, after))
        assert contents(own) == as_if_new(own, path)


def test_what_is_corrected_or_forgotten_stays_so_when_a_timeline_grows(memory, tmp_path):
    memory.index(path := write_timeline(tmp_path / "day.jsonl", DIARY))
    memory.correct(memory.transcript()[0].id, "It is in the shed.")
    memory.forget("2024-03-04 10:00", "2024-03-04 10:10")
    said = [line.text for line in memory.transcript()]
    memory.index(write_timeline(path, [*DIARY, (NINE + 9000, "Good night.", "Ann")]))
    assert [line.text for line in memory.transcript()] == [*said, "Good night."] and said[0] == "It is in the shed."


def write_sound(path, seconds, loud):
    """Its header gives its length, so the file's first bytes change as it grows."""
    samples = np.random.default_rng(0).normal(0, 30, seconds * 16000)
    for second in loud:
        samples[second * 16000 :][:16000] *= 200
    with wave.open(str(path), "w") as out:
        out.setparams((1, 2, 16000, 0, "NONE", ""))
        out.writeframes(samples.astype("<i2").tobytes())
    return path


def starts(memory):
    return [round(line.offset) for line in memory.transcript()]


def test_only_the_new_part_of_a_sound_is_heard(memory, tmp_path, monkeypatch):
    memory.index(path := write_sound(tmp_path / "20240304_080000.wav", 200, [10, 190]))
    heard = counted(monkeypatch, Ears, "transcribe")
    memory.index(write_sound(path, 230, [10, 190, 220]))
    assert (heard, starts(memory), len(memory.recordings())) == ([50 * 16000], [10, 190, 220], 1)


def test_a_longer_sound_that_differs_in_the_middle_is_heard_again(memory, tmp_path):
    memory.index(path := write_sound(tmp_path / "20240304_080000.wav", 200, range(100, 110)))
    memory.index(write_sound(path, 230, [220]))
    assert starts(memory) == [220]


@pytest.mark.parametrize("silenced", [10, 500])
def test_a_sound_that_was_edited_and_has_grown_too_is_heard_again(memory, tmp_path, silenced):
    memory.index(path := write_sound(tmp_path / "20240304_080000.wav", 900, [silenced, 800]))
    memory.index(write_sound(path, 910, [800]))
    assert starts(memory) == [800]


@pytest.mark.parametrize("suffix", [".ts", ".mkv"])
def test_a_video_that_is_read_while_it_is_written_ends_as_if_it_had_been_whole(memory, tmp_path, suffix):
    scenes = [("wall", 100), ("apple", 100), ("keys", 100)]
    live = {"live": "1"} if suffix == ".mkv" else {}
    whole = write_video(tmp_path / f"whole{suffix}", scenes, muxing=live).read_bytes()
    (path := tmp_path / f"VID_20240304_080000{suffix}").write_bytes(whole[: len(whole) * 7 // 8])
    memory.index(path)
    first = memory.models.image.embedded
    path.write_bytes(whole)
    memory.index(path)
    assert 0 < memory.models.image.embedded - first < first / 2
    assert contents(memory) == as_if_new(memory, path)
