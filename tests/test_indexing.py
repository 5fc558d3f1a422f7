import hashlib
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conftest import ROOT
from PIL import Image
from scripted import THINGS, ScriptedModels, thing_in, write_timeline, write_video

from egoscout import Memory
from egoscout.config import load_settings
from egoscout.errors import InputError, LibraryError
from egoscout.media.identity import fingerprint


def contents(folder):
    queries = (
        "* FROM vectors",
        "* FROM pooled",
        "* FROM thumbnails",
        "* FROM passes",
        "recording_id, start, text FROM lines",
    )
    with closing(sqlite3.connect(folder / "library.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [sorted(db.execute(f"SELECT {query}")) for query in queries]


def test_indexing_again_does_nothing_and_originals_are_untouched(memory, day):
    def state():
        return [(path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).digest()) for path in sorted(day.iterdir())]

    before = state()
    assert len(memory.index(day).indexed) == 2
    embedded = memory.models.image.embedded
    again = memory.index(day)
    assert (again.indexed, len(again.unchanged), memory.models.image.embedded) == ([], 2, embedded)
    assert state() == before


def test_the_first_pass_alone_makes_footage_searchable(memory, day):
    memory.index(day, quick=True)
    assert {each.state for each in memory.recordings()} == {"searchable"}
    assert 20 <= memory.search("frog")[0].offset < 30
    memory.index(day)
    assert {each.state for each in memory.recordings()} == {"indexed"}


KILLED = """
import os, sys
from pathlib import Path
from scripted import ScriptedModels
from egoscout import Memory
from egoscout.config import load_settings
from egoscout.store.recordings import Recordings

left, advance = int(sys.argv[3]), Recordings.advance
def advance_or_die(*arguments):
    global left
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
    advance(*arguments)
Recordings.advance = advance_or_die
Memory(Path(sys.argv[1]), load_settings(), ScriptedModels(load_settings())).index(sys.argv[2])
"""


@pytest.mark.parametrize("unit", [3, 5, 11])
def test_a_kill_inside_a_transaction_loses_and_repeats_nothing(memory, day, tmp_path, unit):
    memory.index(day)
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "killed", day, str(unit)], cwd=ROOT / "tests")
    assert killed.returncode == -9
    with Memory(tmp_path / "killed", memory.settings, ScriptedModels(memory.settings)) as resumed:
        resumed.index(day)
        assert resumed.models.image.embedded < memory.models.image.embedded
    assert contents(tmp_path / "killed") == contents(memory.library.folder)


def test_bad_files_are_named_and_the_rest_is_indexed(memory, day):
    (day / "empty.mp4").touch()
    (day / "text.mov").write_text("not a film")
    (day / "cut.mp4").write_bytes((day / "VID_20240304_080000.mp4").read_bytes()[:2000])
    (day / "notes.txt").write_text("shopping")
    report = memory.index(day)
    assert len(report.indexed) == 2
    assert sorted(report.failed) == [str(day / name) for name in ("cut.mp4", "empty.mp4", "text.mov")]
    assert "empty" in report.failed[str(day / "empty.mp4")]
    assert list(report.skipped) == [str(day / "notes.txt")]


def test_a_moved_folder_is_not_indexed_twice(memory, day, tmp_path):
    memory.index(day)
    assert memory.index(moved := shutil.move(day, tmp_path / "moved")).indexed == []
    assert [each.path.startswith(str(moved)) for each in memory.recordings()] == [True, True]


def test_a_reused_file_name_does_not_erase_the_earlier_recording(memory, tmp_path):
    for thing, time in (("apple", "2024-03-04T08:00:00Z"), ("frog", "2024-03-05T08:00:00Z")):
        memory.index(write_video(tmp_path / "GOPR0001.mp4", [(thing, 10)], metadata={"creation_time": time}))
    assert [memory.search(thing)[0].start.day for thing in ("apple", "frog")] == [4, 5]
    assert memory.ask("Where was the apple?").evidence[0].start.day == 4


def test_a_timeline_that_grew_replaces_its_earlier_self(memory, tmp_path):
    lines = [("2024-03-04 08:00", "I boil an egg."), ("2024-03-04 09:00", "I water the fern.")]
    for count in (1, 2):
        memory.index(write_timeline(tmp_path / "day.jsonl", lines[:count]))
    assert [moment.text for moment in memory.search("egg")] == ["I boil an egg.", "I water the fern."]


def test_photos_and_subtitles_join_the_timeline(memory, day):
    photo = Image.new("RGB", (64, 64), THINGS["frog"])
    photo.paste("white", (0, 0, 8, 64))
    photo.save(day / "IMG_20240301_120000.jpg")
    (day / "VID_20240304_180000.en.srt").write_text("1\n00:00:05,000 --> 00:00:07,000\nThe plumber comes at nine.\n")
    memory.index(day)
    assert memory.search("frog", before="2024-03-02")[0].path.endswith(".jpg")
    said = memory.search("plumber")[0]
    assert (said.path, said.offset) == (str(day / "VID_20240304_180000.mp4"), 5)


def test_vectors_of_two_models_never_mix(memory, day, monkeypatch):
    memory.index(day, quick=True)
    monkeypatch.setenv("SCOUT_MODELS__IMAGE", "other/siglip")
    with Memory(memory.library.folder, load_settings(), ScriptedModels(load_settings())) as other:
        assert other.search("frog") == []
        assert {each.state for each in other.recordings()} == {"pending"}
        other.index(day, quick=True)
        assert 20 <= other.search("frog")[0].offset < 30


def test_a_library_from_a_newer_version_is_refused_untouched(memory):
    memory.close()
    with closing(sqlite3.connect(memory.library.path)) as db, db:
        db.execute(
            "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('egoscout', '9999_later', '')"
        )
    before = memory.library.path.read_bytes()
    with pytest.raises(LibraryError, match="newer"):
        Memory.open(memory.library.folder)
    assert memory.library.path.read_bytes() == before


def test_a_damaged_library_is_named(tmp_path):
    (tmp_path / "library.db").write_text("x" * 5000)
    with pytest.raises(LibraryError, match="backup"):
        Memory.open(tmp_path)


def test_a_missing_path_is_refused(memory):
    with pytest.raises(InputError, match="no file or folder"):
        memory.index("nowhere")


@pytest.mark.parametrize("finished_as", ["clip.mkv", "VID_20240304_080000.mkv"])
def test_a_half_copied_file_is_replaced_by_the_whole_one(memory, tmp_path, finished_as):
    tags = {"creation_time": "2024-03-04T08:00:00Z"} if finished_as != "clip.mkv" else {}
    whole = write_video(tmp_path / "source.mkv", [("wall", 40), ("frog", 10)], metadata=tags).read_bytes()
    (tmp_path / "clip.mkv").write_bytes(whole[: len(whole) // 2])
    memory.index(tmp_path / "clip.mkv")
    (tmp_path / "clip.mkv").rename(tmp_path / finished_as).write_bytes(whole)
    memory.index(tmp_path / finished_as)
    assert (len(memory.recordings()), memory.ask("Where was the frog?").found) == (1, True)


def test_a_file_that_is_given_its_proper_name_gets_its_time(memory, tmp_path):
    memory.index(path := write_video(tmp_path / "download.mp4", [("frog", 5)]))
    assert memory.index(path.rename(tmp_path / "VID_20240304_080000.mp4")).indexed == []
    assert [(each.start.year, each.uncertain) for each in memory.recordings()] == [(2024, False)]


def test_leftovers_and_proxies_are_not_recordings(memory, tmp_path):
    names = [".syncthing.a.mp4.tmp", ".stversions/a.mp4", ".trashed-1-a.mp4", ".pending-1-a.mp4", "@eaDir/a.mp4"]
    names += ["._a.mp4", "a.mp4.part", "GL010001.LRV", "GX010001.THM", "DJI_0001.LRF", "LRV_20240304_081500_01_001.mp4"]
    for seconds, name in enumerate([*names, "a.mp4"], 1):
        (path := tmp_path / "card" / name).parent.mkdir(exist_ok=True, parents=True)
        write_video(tmp_path / "made.mp4", [("wall", seconds)]).rename(path)
    assert vars(memory.index(tmp_path / "card")) == {
        "indexed": [str(path)],
        "unchanged": [],
        "failed": {},
        "skipped": {},
    }


def test_a_scene_keeps_its_caption_when_a_new_model_says_nothing(memory, day):
    def captions():
        with closing(sqlite3.connect(memory.library.folder / "library.db")) as db:
            return sorted(db.execute("SELECT text, recording_id, start FROM lines WHERE kind = 'scene'"))

    memory.index(day)
    before = captions()
    identity = memory.models.identity
    memory.models.identity = lambda role: "another/model" if role == "vision" else identity(role)
    memory.models.vision.look = lambda pictures, *_: "Wall." if thing_in(pictures[0]) == "wall" else " "
    memory.index(day)
    assert {"Nowhere.", "On the plate.", "In the bowl."} <= {text for text, *_ in before}
    assert captions() == sorted((text.replace("Nowhere", "Wall"), *place) for text, *place in before)


def test_files_that_open_alike_are_not_duplicates(tmp_path):
    for name, ending in (("a.mp4", b"a"), ("b.mp4", b"b")):
        (tmp_path / name).write_bytes(bytes(3 << 20) + ending * (1 << 20))
    assert fingerprint(tmp_path / "a.mp4") != fingerprint(tmp_path / "b.mp4")


def test_two_indexers_share_the_work_and_end_as_one_would(memory, day, tmp_path):
    memory.index(day)

    def index(_):
        with Memory(tmp_path / "shared", memory.settings, ScriptedModels(memory.settings)) as own:
            own.index(day)
            return own.models.image.embedded

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(index, range(2))) == memory.models.image.embedded
    assert contents(tmp_path / "shared") == contents(memory.library.folder)
