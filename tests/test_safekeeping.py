"""Backups, restores, libraries that cannot be written, and libraries of earlier formats."""

import io
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import wave
from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT
from scripted import write_timeline, write_video
from talk import MONDAY, write_talk
from test_forgetting import DIARY, KEYS, frames_of_keys
from test_forgetting_versions import text_of

from egoscout import Memory, restore
from egoscout.errors import InputError, LibraryError
from egoscout.store.library import Library
from egoscout.store.vectors import image_space
from egoscout.time import Span

FORMAT_2_COMMIT, FORMAT_3_COMMIT, FORMAT_4_COMMIT = "a5967a0", "776818d", "8a612d6"


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()


@pytest.fixture
def filled(memory, day):
    write_timeline(day / "diary.jsonl", DIARY)
    memory.index(day)
    memory.converse("Where was the frog?", "2024-03-05")
    return memory


def restored(memory, backup):
    memory.close()
    return restore(backup, memory.library.folder, settings=memory.settings)


def test_a_backup_holds_the_answers_and_restores_where_there_is_no_library(filled, tmp_path):
    report = restore(filled.backup(tmp_path / "backup"), tmp_path / "new", settings=filled.settings)
    assert (report.recordings, report.answers, report.forgotten_since, report.replaced) == (3, 1, False, None)
    with Memory(tmp_path / "new", filled.settings, filled.models) as new:
        assert (new.answers(), new.search("keys")) == (filled.answers(), filled.search("keys"))


@pytest.mark.parametrize("mishap", ["none", "emptied", "garbled", "copied over by hand"])
def test_what_was_forgotten_since_the_backup_stays_forgotten(filled, tmp_path, mishap):
    filled.converse("Where is the xylophone?", "2024-03-05")
    backup, path = filled.backup(tmp_path / "backup"), filled.library.path
    filled.forget(*KEYS)
    filled.close()
    if mishap == "copied over by hand":
        shutil.copyfile(backup / "library.db", path)
    else:
        if mishap != "none":
            path.write_bytes(b"" if mishap == "emptied" else b"x" * 9000)
        assert restored(filled, backup).forgotten_since
    with filled.reopened() as again:
        assert (frames_of_keys(again), "I nap." in text_of(again)) == (0, True)
        assert b"xylophon" not in all_bytes(path.parent)


def test_a_deleted_answer_does_not_come_back(filled, tmp_path):
    backup = filled.backup(tmp_path / "backup")
    filled.delete_answers()
    assert restored(filled, backup).answers == 0


def test_the_replaced_library_is_kept_until_something_is_forgotten(filled, tmp_path):
    backup = filled.backup(tmp_path / "backup")
    filled.index(write_video(tmp_path / "VID_20240305_080000.mp4", [("apple", 5)]))
    replaced = restored(filled, backup).replaced
    with Memory(replaced, filled.settings, filled.models) as old, filled.reopened() as new:
        assert (len(old.recordings()), len(new.recordings())) == (4, 3)
        new.forget("2024-03-05", "2024-03-06")
    assert not replaced.exists()


def test_a_stale_log_does_not_reach_the_restored_library(filled, tmp_path):
    backup = filled.backup(tmp_path / "backup")
    filled.index(write_video(tmp_path / "VID_20240305_080000.mp4", [("apple", 30)]))
    crashed = shutil.copytree(filled.library.folder, tmp_path / "crashed")
    assert (crashed / "library.db-wal").stat().st_size
    shutil.copyfile(backup / "library.db", crashed / "library.db")
    restore(backup, crashed, settings=filled.settings)
    with Memory(crashed, filled.settings, filled.models) as new:
        assert (new.library.problems(), len(new.recordings())) == ([], 3)


KILLED_RESTORE = """
import os, sys
from egoscout import restore
left, fsync = int(sys.argv[3]), os.fsync
def fsync_or_die(descriptor):
    global left
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
    fsync(descriptor)
os.fsync = fsync_or_die
restore(sys.argv[1], sys.argv[2])
"""


@pytest.mark.parametrize(("syncs", "recordings"), [(1, 4), (4, 4), (6, 4), (7, 3)])
def test_a_killed_restore_leaves_the_old_library_or_the_new(filled, tmp_path, syncs, recordings):
    backup, folder = filled.backup(tmp_path / "backup"), filled.library.folder
    filled.index(write_video(tmp_path / "VID_20240305_080000.mp4", [("apple", 5)]))
    filled.close()
    assert subprocess.run([sys.executable, "-c", KILLED_RESTORE, backup, folder, str(syncs)]).returncode == -9
    with filled.reopened() as after:
        assert (after.library.problems(), len(after.recordings())) == ([], recordings)
        after.forget(*KEYS)
    assert b"xylophon" not in all_bytes(folder)


def test_a_restore_is_refused_for_a_damaged_backup_or_an_open_library(filled, tmp_path):
    backup = filled.backup(tmp_path / "backup")
    with pytest.raises(LibraryError, match="in use"):
        restore(backup, filled.library.folder, settings=filled.settings)
    with (backup / "library.db").open("r+b") as file:
        file.seek(40960)
        file.write(b"\xff" * 80000)
    with pytest.raises(InputError, match="damaged"):
        restored(filled, backup)
    with pytest.raises(InputError, match="no backup"):
        restored(filled, tmp_path / "nowhere")
    with filled.reopened() as untouched:
        assert len(untouched.recordings()) == 3


def test_another_librarys_backup_is_replaced_only_by_force(scout, day, tmp_path):
    folder, backup = tmp_path / "mine", tmp_path / "good"
    for command in (["index", "--quick", day], ["backup", backup], ["backup", backup, "--replace"]):
        assert scout("--library", folder, *command)[0] == 0
    (folder / "library.db").write_bytes(b"")
    scout("--library", folder, "index", "--quick", day / "VID_20240304_180000.mp4")
    status, _, err = scout("--library", folder, "backup", backup, "--replace")
    assert (status, "another library, with 2 recordings" in err) == (1, True)
    assert "Recordings: 2" in scout("--library", tmp_path / "check", "restore", backup)[1]
    assert scout("--library", folder, "backup", backup, "--force")[0] == 0


def test_a_full_destination_is_named_and_a_stopped_backup_is_cleared(filled, tmp_path, monkeypatch):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    (tmp_path / "backup" / ".scout-new-killed.part").mkdir(parents=True)
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"backup in .*backup: database or disk"):
        patch.setattr(Library, "copy_into", refuse)
        filled.backup(tmp_path / "backup")
    assert [path.name for path in filled.backup(tmp_path / "backup").iterdir()] == ["library.db"]


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_read_only_library_can_be_searched_asked_exported_and_backed_up(filled, tmp_path, monkeypatch, is_closed):
    found, lines = filled.search("keys"), text_of(filled)
    if is_closed:
        filled.close()
    folder = shutil.copytree(filled.library.folder, tmp_path / "disc", ignore=shutil.ignore_patterns("*-shm"))
    before = all_bytes(folder)
    # The tests may run as root, who can write anywhere.
    monkeypatch.setattr("egoscout.store.library.os.access", lambda path, mode: mode == 4)
    with Memory(folder, filled.settings, filled.models) as memory:
        assert (memory.search("keys"), text_of(memory)) == (found, lines)
        assert (memory.converse("Where are my keys?").answer.found, len(memory.answers())) == (True, 1)
        assert (memory.backup(tmp_path / "copy") / "library.db").exists()
        with pytest.raises(LibraryError, match="only be read"):
            memory.forget(*KEYS)
    assert all_bytes(folder) == before


def test_two_recordings_that_differ_only_between_the_samples_are_two(memory, tmp_path):
    for seed in (1, 2):
        sound = np.zeros(600 * 16000, "<i2")
        sound[4 * 16000 : 14 * 16000] = np.random.default_rng(seed).integers(-8000, 8000, 10 * 16000)
        with wave.open(str(tmp_path / f"2024030{seed}_080000.wav"), "w") as out:
            out.setparams((1, 2, 16000, 0, "NONE", ""))
            out.writeframes(sound.tobytes())
    assert len(memory.index(tmp_path.glob("*.wav"), quick=True).indexed) == 2


def test_an_export_escapes_what_drives_a_terminal(memory, tmp_path):
    memory.index(write_timeline(tmp_path / "diary.jsonl", [("2024-03-04 08:00", text := "a\x9bb\u202ec")]))
    assert ("".join(memory.timeline()).isascii(), text_of(memory)) == (True, [text])


MAKE_OLD_LIBRARY = """
import sys
from pathlib import Path
from scripted import ScriptedModels
from egoscout import Memory
from egoscout.config import load_settings
with Memory(Path(sys.argv[1]), load_settings(), ScriptedModels(load_settings())) as memory:
    memory.index(sys.argv[2])
    memory.forget("2024-03-04 08:00:58", "2024-03-04 08:01:12")
    first = memory.converse("Where was the frog?")
    memory.converse("And before that?", follows=first.id)
    memory.converse("When did I nap?")
"""


@pytest.fixture
def written_by(day, tmp_path, monkeypatch):
    """Has the code that released a format write a library."""

    def write(commit):
        archive = subprocess.run(["git", "archive", commit, "device", "tests"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"commit {commit} is not in this checkout")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(code := tmp_path / "code", filter="data")
        write_timeline(day / "diary.jsonl", DIARY)
        program = f"import sys; sys.path[:0] = {[str(code / 'device'), str(code / 'tests')]}\n{MAKE_OLD_LIBRARY}"
        monkeypatch.delenv("SCOUT_MODELS__READER")
        subprocess.run([sys.executable, "-c", program, tmp_path / "old", day], check=True)
        return tmp_path / "old"

    return write


def test_a_library_of_format_4_opens_whole_and_its_vectors_can_be_indexed(written_by, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.store.shards.SHARD_SLOTS", 2)
    old_library, space = written_by(FORMAT_4_COMMIT), image_space(memory.models.identity("image"))
    frog = memory.models.image.embed_texts(["frog"])
    with closing(Library(old_library, read_only=True)) as library:
        lines, frames = (
            [line.text for line in library.texts.within(Span())],
            library.vectors.scored(space, frog, Span()),
        )
    with Memory(old_library, memory.settings, memory.models) as opened:
        opened.index(write_timeline(tmp_path / "later.jsonl", [("2024-03-09 08:00", "I wake.")]))
        assert (text_of(opened), len(opened.answers()), opened.library.problems()) == ([*lines, "I wake."], 3, [])
        assert opened.library.vectors.shards.exist(space) and len(frames.starts)
        assert sorted(opened.library.vectors.scored(space, frog, Span()).starts) == sorted(frames.starts)


def test_a_library_of_format_3_opens_whole_and_its_speech_gets_voices(written_by, memory, day, tmp_path, ears):
    talk = write_talk(day / "20240306_080000.wav", MONDAY)
    old_library = written_by(FORMAT_3_COMMIT)
    with closing(Library(old_library, read_only=True)) as library:
        lines = [line.text for line in library.texts.within(Span())]
        assert (len(library.answers.ids()), library.people.all(), library.voices.recording_ids()) == (3, [], [])
    restore(old_library, tmp_path / "restored", settings=memory.settings)
    for folder in (tmp_path / "restored", old_library):
        with Memory(folder, memory.settings, memory.models) as opened:
            opened.index(talk)
            assert (text_of(opened), len(opened.answers()), opened.library.problems()) == (lines, 3, [])
            assert [line.speaker for line in opened.transcript("2024-03-06")] == (["Voice 1"] * 3 + ["Voice 2"] * 3) * 2
    assert ears.calls == 0


def test_a_library_of_format_2_opens_whole_with_its_answers_and_its_forgetting(written_by, memory, day, tmp_path):
    old_library = written_by(FORMAT_2_COMMIT)
    saved = json.loads((old_library / "answers.json").read_bytes())
    cut, disc = (shutil.copytree(old_library, tmp_path / name) for name in ("cut", "disc"))
    (cut / "answers.json").write_bytes((cut / "answers.json").read_bytes()[:-1])
    with closing(Library(disc, read_only=True)) as library:
        assert library.answers.ids() == [each["id"] for each in saved]
    restore(disc, tmp_path / "restored", settings=memory.settings)
    for folder in (cut, tmp_path / "restored", old_library):
        with Memory(folder, memory.settings, memory.models) as opened:
            assert [(each.id, each.answer.text) for each in opened.answers()] == [
                (each["id"], each["answer"]["text"]) for each in saved
            ]
            assert (len(saved), (folder / "answers.json").exists(), opened.library.problems()) == (3, False, [])
    with Memory(old_library, memory.settings, memory.models) as opened:
        assert 20 <= opened.search("frog")[0].offset < 30
        opened.forget(recordings=day / "diary.jsonl")
        (day / "diary.jsonl").unlink()
        write_timeline(day / "moved.jsonl", [*DIARY, ("2024-03-04 10:00", "I wake.")])
        write_video(day / "VID_20240304_080100.mp4", [("keys", 5)])
        opened.index(day, quick=True)
        assert (frames_of_keys(opened), len(opened.recordings())) == (0, 3)
        assert b"i nap" not in all_bytes(old_library)


def test_old_module_names_still_import():
    from egoscout.keeping.answers import Exchange
    from egoscout.keeping.forgetting import Loss
    from egoscout.models.roles import Models

    assert [each.__module__.rpartition(".")[2] for each in (Exchange, Loss, Models)] == [
        "conversation",
        "forgetting",
        "model_loader",
    ]
