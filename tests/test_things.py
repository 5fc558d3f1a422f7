"""Registering things, finding them and asking for them, on a scripted model."""

import io
import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from scripted import write_timeline
from scripted_things import ModelsWithThings, box_at, photo_of, write_room
from test_watching import until, watching

from egoscout import Memory, restore
from egoscout.config import load_settings
from egoscout.errors import InputError

MORNING, EVENING = "VID_20240304_080000.mp4", "VID_20240304_180000.mp4"
TABLES = ("regions", "thing_spots", "thing_leads", "thing_searches", "thing_examples", "thing_rejections")


@pytest.fixture
def rooms(tmp_path):
    """The keys are on the left from 08:00:10, and on the right from 18:00:10. The wallet is seen at 08:00:30."""
    (folder := tmp_path / "rooms").mkdir()
    gap = (None, "", 10)
    write_room(folder / MORNING, [gap, ("keys", "left", 6), (None, "", 14), ("wallet", "right", 6), gap])
    write_room(folder / EVENING, [gap, ("keys", "right", 6), gap])
    return folder


@pytest.fixture
def memory(tmp_path, rooms):
    settings = load_settings()
    with Memory(tmp_path / "library", settings, ModelsWithThings(settings)) as opened:
        opened.index(rooms, quick=True)
        yield opened


@pytest.fixture
def things(scout, memory, monkeypatch):
    monkeypatch.setattr("egoscout.memory.Models", ModelsWithThings)
    return lambda *arguments: scout("--library", memory.library.folder, "things", *arguments)


def seen(memory, name, **options):
    return [f"{moment.at:%d %H:%M}" for moment in memory.things.where(name, **options)]


def rows(memory, table, condition="1"):
    with closing(sqlite3.connect(memory.library.path)) as db:
        return db.execute(f"SELECT count(*) FROM {table} WHERE {condition}").fetchone()[0]


def id_of(memory, name):
    return next(each.id for each in memory.library.recordings.under(memory.library.folder.parent) if name in each.path)


def test_a_photo_finds_the_thing_in_past_footage_latest_first_with_its_box(memory):
    thing = memory.things.add("My  Keys", [photo_of("keys")])
    last, before = memory.things.where("the keys")
    assert (thing.name, thing.last_seen, thing.unsearched_seconds) == ("Keys", last, 0)
    assert (last.path[-23:], before.path[-23:]) == (EVENING, MORNING)
    assert 10 <= last.offset < 16
    assert last.box == pytest.approx(box_at("right"), abs=0.06)
    assert before.box == pytest.approx(box_at("left"), abs=0.06)
    assert seen(memory, "keys", before="2024-03-04 12:00") == seen(memory, "keys")[1:]
    assert seen(memory, "keys", limit=1) == ["04 18:00"]
    assert Image.open(io.BytesIO(memory.things.picture("keys"))).format == "JPEG"


def test_a_thing_that_is_not_there_is_not_claimed_until_it_comes(memory, rooms):
    assert memory.things.add("mug", photo_of("mug")).last_seen is None
    write_room(rooms / "VID_20240305_090000.mp4", [(None, "", 4), ("mug", "right", 6)])
    memory.index(rooms, quick=True)
    assert memory.things.get("mug").unsearched_seconds == 10
    memory.index(rooms)
    assert (seen(memory, "mug"), memory.things.get("mug").unsearched_seconds) == (["05 09:00"], 0)


def test_a_thing_far_back_in_a_long_library_is_found(memory, monkeypatch):
    monkeypatch.setattr("egoscout.ingest.thing_search.NEWEST_FRAMES", 6)
    monkeypatch.setattr("egoscout.ingest.thing_search.OLDER_FRAMES", 1)
    memory.things.add("wallet", photo_of("wallet"))
    assert seen(memory, "wallet") == ["04 08:00"]


def test_with_no_thing_the_model_is_never_used(memory, rooms):
    memory.index(rooms)
    memory.things.search()
    assert "things" not in vars(memory.models)
    assert rows(memory, "passes", "name = 'things'") == 0


def test_a_second_thing_needs_no_original(memory, rooms):
    memory.things.add("keys", photo_of("keys"))
    shutil.rmtree(rooms)
    assert memory.things.add("wallet", photo_of("wallet")).unsearched_seconds == 0
    assert seen(memory, "wallet") == ["04 08:00"]


def test_offline_footage_is_counted_as_unsearched(memory, rooms):
    (rooms / EVENING).unlink()
    os.utime(rooms / MORNING, (0, 0))  # A new date alone does not put it out of reach.
    assert memory.things.add("keys", photo_of("keys")).unsearched_seconds == 26
    assert "About 26 s of footage is not yet searched" in memory.ask("Where are my keys?").text


def test_a_box_on_a_frame_is_a_sighting_at_once_and_a_stopped_search_goes_on_newest_first(memory):
    thing = memory.things.add_from_frame("keys", id_of(memory, MORNING), 12, box_at("left"), wait=False)
    assert (thing.last_seen.offset, thing.last_seen.box, thing.unsearched_seconds) == (12, box_at("left"), 72)
    assert "things" not in vars(memory.models)
    memory.things.search(should_stop=lambda: True)
    assert rows(memory, "regions") == rows(memory, "regions", f"recording_id = {id_of(memory, EVENING)}") == 13
    memory.things.search()
    assert memory.models.things.embedded == 13 + 23 + 1
    assert seen(memory, "keys") == ["04 18:00", "04 08:00"]


def test_a_running_watcher_picks_up_a_new_thing_and_new_footage(memory, rooms):
    with watching(memory, rooms, models=ModelsWithThings):
        until(lambda: {each.state for each in memory.recordings()} == {"indexed"})
        memory.things.add("keys", photo_of("keys"), wait=False)
        until(lambda: not memory.things.get("keys").unsearched_seconds)
        write_room(rooms / "VID_20240305_090000.mp4", [("keys", "left", 6)])
        until(lambda: len(seen(memory, "keys")) == 3)
    assert "things" not in vars(memory.models)


def test_not_this_removes_a_sighting_and_others_that_look_the_same(memory, rooms):
    for day in (5, 6):
        write_room(rooms / f"VID_2024030{day}_090000.mp4", [(None, "", day), ("purse", "right", 6)])
    memory.index(rooms, quick=True)
    wrong = memory.things.add_from_frame("wallet", id_of(memory, MORNING), 32, box_at("right")).last_seen
    assert seen(memory, "wallet") == ["06 09:00", "05 09:00", "04 08:00"]
    memory.converse("Where is my wallet?")
    memory.things.not_this("wallet", wrong.recording_id, wrong.offset)
    assert (seen(memory, "wallet"), memory.answers()) == (["04 08:00"], [])
    with pytest.raises(InputError, match="no sighting there"):
        memory.things.not_this("wallet", wrong.recording_id, wrong.offset)


def test_not_this_spares_the_box_that_was_drawn_just_before(memory, rooms):
    write_room(rooms / "VID_20240305_090000.mp4", [("wallet", "left", 4), (None, "", 8), ("wallet", "right", 4)])
    memory.index(rooms, quick=True)
    wrong = memory.things.add_from_frame("wallet", id_of(memory, "0305"), 2, box_at("left")).last_seen
    thing = memory.things.not_this("wallet", wrong.recording_id, wrong.offset)
    assert (wrong.offset >= 12, thing.examples, thing.last_seen.offset) == (True, 1, 2)


def test_another_model_searches_anew_and_keeps_none_of_the_old_vectors(memory):
    memory.things.add("keys", photo_of("keys"))
    models = memory.settings.models.model_copy(update={"things": "facebook/dinov2-base"})
    settings = memory.settings.model_copy(update={"models": models})
    with Memory(memory.library.folder, settings, ModelsWithThings(settings)) as other:
        assert other.things.get("keys").unsearched_seconds == 72
        other.things.search()
        assert len(seen(other, "keys")) == 2
    assert rows(memory, "regions") == rows(memory, "regions", "model LIKE '%base'") == 36


@pytest.mark.parametrize(
    "question",
    ["Where are my keys?", "where did I leave the KEYS", "Can you tell me where my keys are?", "I can't find my keys"],
)
def test_asking_gives_the_last_sighting_and_those_before(memory, question):
    memory.things.add("keys", photo_of("keys"))
    answer = memory.ask(question)
    assert (answer.outcome, answer.evidence) == ("shown", memory.things.where("keys"))
    assert "I last saw your keys on Monday 4 March 2024 at 18:00:1" in answer.text
    assert "may have been moved since" in answer.text


def test_asking_keeps_to_its_time_and_to_questions_about_the_place(memory):
    memory.things.add("keys", photo_of("keys"))
    memory.things.add("mug", photo_of("mug"))

    def boxed(question, at="2024-03-05 12:00"):
        return [moment.at.hour for moment in memory.ask(question, at).evidence if moment.box]

    assert boxed("Where did I last see my keys?", "2024-03-04 12:00") == [8]
    assert boxed("Where were my keys yesterday morning?") == [8]
    assert boxed("Where are my keys?", "2024-03-04 07:00") == []
    assert boxed("Where did I buy my keys?") == boxed("Where are my car keys?") == boxed("Where is my mug?") == []


@pytest.mark.parametrize(("said_at", "outcome"), [("19:00", "answered"), ("12:00", "shown")])
def test_words_win_only_where_they_are_later_and_are_never_lost(memory, tmp_path, said_at, outcome):
    memory.index(write_timeline(tmp_path / "t.jsonl", [(f"2024-03-04T{said_at}:00Z", "I put the keys in the drawer")]))
    memory.things.add("keys", photo_of("keys"))
    answer = memory.ask("Where are my keys?")
    assert answer.outcome == outcome
    assert "drawer" in answer.text.lower()
    assert "at 18:00:1" in answer.text
    assert (answer.evidence[0].box is None) == (outcome == "answered")


def test_a_saved_answer_keeps_its_box_and_goes_with_the_footage(memory):
    memory.things.add("keys", photo_of("keys"))
    asked = memory.converse("Where are my keys?")
    assert [each.box for each in memory.answers()[0].answer.evidence] == [each.box for each in asked.answer.evidence]
    memory.forget("2024-03-04 08:00:09", "2024-03-04 08:00:17")
    assert (memory.answers(), seen(memory, "keys")) == ([], ["04 18:00"])


def test_forgetting_footage_takes_every_row_and_the_box_drawn_there(memory, rooms):
    morning = id_of(memory, MORNING)
    memory.things.add_from_frame("wallet", morning, 32, box_at("right"))
    memory.things.add("keys", photo_of("keys"))
    memory.things.not_this("keys", morning, 14)
    memory.forget("2024-03-04 08:00:28", "2024-03-04 08:00:38")
    assert rows(memory, "regions", f"recording_id = {morning} AND at >= 28 AND at < 38") == 0
    assert (memory.things.get("wallet").examples, seen(memory, "wallet")) == (0, [])
    with pytest.raises(InputError, match="is forgotten"):
        memory.things.add_from_frame("wallet", morning, 32, box_at("right"))
    memory.forget(recordings=[rooms / MORNING])
    assert [rows(memory, table, f"recording_id = {morning}") for table in TABLES] == [0] * len(TABLES)


def test_a_forgotten_thing_leaves_no_trace_and_no_restore_brings_it_back(memory, tmp_path):
    memory.things.add("xylophone", photo_of("wallet"))
    memory.things.add("keys", photo_of("keys"))
    memory.converse("Where is my xylophone?")
    kept = memory.things.get("keys")
    memory.backup(tmp_path / "backup")
    memory.things.forget("Xylophone")
    memory.close()
    for _ in range(2):
        assert not any(b"xylophone" in file.read_bytes() for file in memory.library.folder.glob("*.*"))
        with Memory(memory.library.folder, memory.settings, memory.models) as reopened:
            assert (reopened.things.list(), reopened.answers()) == ([kept], [])
        restore(tmp_path / "backup", memory.library.folder)


def test_sightings_follow_a_corrected_clock_and_a_longer_version_of_the_file(memory, rooms):
    memory.things.add_from_frame("wallet", id_of(memory, MORNING), 32, box_at("right"))
    scenes = [(None, "", 30), ("wallet", "right", 6), (None, "", 60), ("wallet", "left", 6)]
    write_room(rooms / MORNING, scenes)
    memory.index(rooms)
    memory.retime(rooms / MORNING, by="+1h")
    assert (memory.things.get("wallet").examples, seen(memory, "wallet")) == (1, ["04 09:01", "04 09:00"])


def test_the_commands(things, rooms, tmp_path):
    assert "No thing is registered" in things()[1]
    (photo := tmp_path / "keys.jpg").write_bytes(photo_of("keys", "JPEG"))
    assert "'keys' was last seen on Mon 2024-03-04 18:00:1" in things("add", "my keys", photo)[1]
    box = ",".join(map(str, box_at("right")))
    assert things("add", "wallet", "--recording", rooms / MORNING, "--offset", 32, "--box", box)[0] == 0
    assert [each["name"] for each in json.loads(things("--json")[1])] == ["keys", "wallet"]
    assert things()[1] == things("list")[1] == things("search")[1]
    assert [len(each["box"]) for each in json.loads(things("where", "KEYS", "--json")[1])] == [4, 4]
    assert "may have been moved since" in things("where", "keys")[1]
    assert things("not-this", "keys", "--no-wait")[0] == 0
    _, out, err = things("where", "keys", "--json")
    assert (len(json.loads(out)), "72 s of footage is still to search" in err) == (1, True)
    assert things("forget", "the keys")[1] == "Forgot 'keys'.\n"
    assert "No thing is called 'keys'" in things("where", "keys")[2]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["keys", "absent.jpg"], "There is no file absent.jpg"),
        (["keys", "text.jpg"], "not a readable photo"),
        (["keys", "dot.png"], "under 8 pixels"),
        (["keys", "black.png"], "it is blank"),
        ([" ", "keys.png"], "The name is empty"),
        (["k" * 81, "keys.png"], "over 80 characters"),
        (["keys", *["keys.png"] * 21], "from 1 to 20 photos"),
        (["keys"], "Give either PHOTOS"),
        (["keys", "--recording", "absent.mp4", "--box", "0,0,1,1"], "not a video or photo in the library"),
        (["keys", "--recording", f"rooms/{MORNING}", "--box", "10,10,90,90"], "fractions of the frame"),
        (["keys", "--recording", f"rooms/{MORNING}", "--box", "0,0,nan"], "fractions of the frame"),
        (["keys", "--recording", f"rooms/{MORNING}", "--box", "0,0,0.001,0.001"], "only a few pixels"),
        (["keys", "--recording", f"rooms/{MORNING}", "--box", "0,0,1,1", "--offset", "99"], "lasts 46.0 s"),
    ],
)
def test_bad_input_gets_one_line_and_registers_nothing(things, memory, tmp_path, arguments, complaint):
    (tmp_path / "keys.png").write_bytes(photo_of("keys"))
    (tmp_path / "text.jpg").write_text("no picture")
    Image.new("RGB", (3, 40)).save(tmp_path / "dot.png")
    Image.fromarray(np.zeros((40, 40, 3), np.uint8)).save(tmp_path / "black.png")
    status, _, err = things("add", *arguments)
    assert (status > 0, complaint in err, memory.things.list()) == (True, True, [])
