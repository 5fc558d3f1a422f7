"""Retiming, backups, exports, clips, offline originals and the library's format."""

import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import av
import pytest
from scripted import ScriptedModels, thing_in, write_timeline, write_tone, write_video
from sqlite_utils import Database

from egoscout import Memory
from egoscout.config import load_settings
from egoscout.errors import InputError
from egoscout.store.schema import migrations
from egoscout.time import Span

SUBTITLES = "1\n00:00:05,000 --> 00:00:07,000\nThe plumber comes at nine.\n"


def starts(memory):
    return [f"{each.start:%d %H:%M}" for each in memory.recordings()]


def test_a_file_a_folder_or_a_camera_is_retimed_with_no_new_indexing(memory, day):
    write_video(day / "DJI_20240304120000_0001_D.mp4", [("wall", 5)])
    memory.index(day)
    embedded = memory.models.image.embedded
    memory.retime(day / "VID_20240304_180000.mp4", by="-30m")
    assert starts(memory) == ["04 08:00", "04 12:00", "04 17:30"]
    memory.retime(camera="dji", by="+1h")
    assert starts(memory) == ["04 08:00", "04 13:00", "04 17:30"]
    memory.retime(day, to="2024-03-05 09:00+09:00")
    memory.index(day)
    assert starts(memory) == ["05 09:00", "05 14:00", "05 18:30"]
    assert (memory.search("frog")[0].start.hour, memory.search("frog")[0].time_source) == (18, "user")
    assert memory.models.image.embedded == embedded


def test_a_correction_that_comes_twice_applies_once_and_a_bare_clock_keeps_the_day(memory, day):
    memory.index(day, quick=True)

    def correct(_):
        with memory.reopened() as own:
            own.retime(day / "VID_20240304_080000.mp4", to="2024-03-02 07:00")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(correct, range(4)))
    memory.retime(day / "VID_20240304_180000.mp4", to="08:15")
    assert starts(memory) == ["02 07:00", "04 08:15"]


def test_a_timeline_shows_each_line_on_the_clock_that_it_was_written_by(memory, tmp_path):
    times = ["2024-03-30T12:00:00+01:00", "2024-04-01T00:30:00+02:00"]
    memory.index(write_timeline(tmp_path / "diary.jsonl", zip(times, ["I boil an egg.", "I nap."], strict=True)))
    assert [json.loads(line)["start"] for line in memory.timeline()] == times
    assert (memory.search("nap")[0].at.isoformat(), len(memory.day("2024-04-01").chapters)) == (times[1], 1)


@pytest.mark.parametrize("order", ["subtitles video retime", "video retime subtitles", "video subtitles retime"])
def test_subtitles_keep_to_their_videos_clock(memory, tmp_path, order):
    for step in order.split():
        if step == "subtitles":
            (tmp_path / "walk.srt").write_text(SUBTITLES)
            memory.index(tmp_path / "walk.srt")
        elif step == "video":
            memory.index(write_video(tmp_path / "walk.mp4", [("wall", 10)]))
        else:
            memory.retime(tmp_path / "walk.mp4", to="2024-03-04 08:00")
    said = memory.search("plumber")[0]
    assert (starts(memory), said.path, said.offset) == (["04 08:00"] * 2, str(tmp_path / "walk.mp4"), 5)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["retime", "--by", "1h"], "Say what"),
        (["retime", "day"], "--by"),
        (["retime", "day", "--by", "90"], "no unit"),
        (["retime", "day", "--by", "-5000w"], "outside the years"),
        (["retime", "--camera", "Leica", "--by", "1h"], "Android"),
        (["clip", "2020-01-01 08:00"], "No video or sound"),
        (["clip", "2024-03-04 08:00", "--seconds", "9999"], "at most 600"),
        (["clip", "2024-03-04 08:00", "--out", "day/VID_20240304_080000.mp4"], "left as it is"),
        (["export", "notes.txt"], ".jsonl"),
        (["import", "nowhere", "there"], "Insert the card"),
        (["import", "day"], "watch.folders"),
        (["import", "day", "day/inner"], "on the card"),
        (["watch"], "watch.folders"),
        (["record", "file:///etc/hosts", "there"], "not a camera"),
    ],
)
def test_bad_input_gets_one_line(scout, day, arguments, said):
    scout("index", "--quick", day)
    status, out, err = scout(*arguments)
    assert (status, out, len(err.splitlines()), said in err) == (1, "", 1, True), err


def test_a_backup_made_during_indexing_opens_and_resumes(memory, day, tmp_path, monkeypatch):
    advance, copies = type(memory.library.recordings).advance, []

    def back_up():
        with Memory(memory.library.folder, memory.settings, memory.models) as other:
            copies.append(other.backup(tmp_path / f"backup{len(copies)}"))

    def advance_and_back_up(*arguments):
        advance(*arguments)
        (thread := threading.Thread(target=back_up)).start()  # In the middle of a transaction.
        thread.join()

    with monkeypatch.context() as patch:
        patch.setattr(type(memory.library.recordings), "advance", advance_and_back_up)
        memory.index(day, quick=True)
    with Memory(copies[1], memory.settings, memory.models) as copy:
        assert [each.state for each in copy.recordings()] == ["pending", "searchable"]
        copy.index(day, quick=True)
        assert copy.search("keys") == memory.search("keys")
    with pytest.raises(InputError, match="--replace"):
        memory.backup(copies[1])
    memory.backup(copies[1], replace=True)


def test_every_file_is_readable_by_its_owner_alone(memory, day, tmp_path):
    memory.index(day)
    memory.search("keys")
    memory.export(tmp_path / "text.jsonl")
    made = [
        memory.backup(tmp_path / "backup"),
        memory.library.folder,
        tmp_path / "text.jsonl",
        memory.clip("2024-03-04 08:00"),
    ]
    assert [path for place in made for path in (place, *place.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_an_export_indexes_back_and_a_models_caption_stays_a_guess(memory, day, tmp_path):
    write_timeline(day / "diary.jsonl", [("2024-03-04T09:00:00.250+09:00", '钥匙 "here"\u2028now', "Ann")])
    memory.index(day)
    assert memory.export(tmp_path / "text.jsonl") == len(memory.library.texts.within(Span())) > 1
    with Memory(tmp_path / "other", memory.settings, memory.models) as other:
        other.index(tmp_path / "text.jsonl")
        before, after = (
            [(round(line.start, 3), line.kind, line.text, line.speaker) for line in each.library.texts.within(Span())]
            for each in (memory, other)
        )
    assert before == after and {"scene", "speech"} == {line[1] for line in after}


def test_adjacent_files_read_as_one_stretch_in_a_clip(memory, tmp_path):
    memory.index(
        [
            write_video(tmp_path / f"VID_20240304_0800{at}.mp4", [(thing, 10)])
            for at, thing in ((10, "apple"), (20, "frog"))
        ]
    )
    with av.open(str(memory.clip("2024-03-04 08:00:21", seconds=8))) as clip:
        seen = [(frame.time, thing_in(frame.to_ndarray(format="rgb24"))) for frame in clip.decode(video=0)]
    assert [thing for _, thing in seen] == ["apple"] * 15 + ["frog"] * 25
    assert seen[-1][0] == pytest.approx(7.8)


def test_a_cited_moment_of_sound_is_clipped(memory, tmp_path):
    memory.index(write_tone(tmp_path / "20240304_080000.wav", 9))
    with av.open(str(memory.clip(memory.search("remark4")[0], seconds=4))) as clip:
        assert (len(clip.streams.video), clip.duration / 1e6) == (0, pytest.approx(4, abs=0.1))


@pytest.mark.parametrize("proxy_side", [0, 512])
def test_a_missing_disk_means_offline_not_deleted(tmp_path, day, monkeypatch, proxy_side):
    monkeypatch.setenv("SCOUT_INDEX__PROXY_SIDE", str(proxy_side))
    with Memory(tmp_path / "library", load_settings(), ScriptedModels(load_settings())) as memory:
        memory.index(day)
        shutil.rmtree(day)
        answer = memory.ask("Where are my keys?")
        assert (answer.reply, "is offline" in answer.text) == ("In the bowl", True)
        assert [each.offline for each in memory.recordings()] == [True, True]
        assert memory.library.thumbnails.count(1, Span()) == (80 if proxy_side else 16)
        with pytest.raises(InputError, match="offline"):
            memory.clip(answer.evidence[0])


def test_status_counts_the_backlog_and_estimates_it_once_timed(scout, day, tmp_path):
    scout("index", "--quick", day)
    assert "Backlog: not timed yet" in scout("status")[1]
    scout("index", write_video(tmp_path / "VID_20240304_235955.mp4", [("frog", 9)]))
    state = json.loads(scout("status", "--json")[1])
    assert [(each["footage_seconds"], each["work_seconds"] > 0) for each in state["backlog"]] == [(120, True)] * 3
    assert state["hours_by_day"] == pytest.approx({"2024-03-04": 125 / 3600, "2024-03-05": 4 / 3600})


def test_a_library_in_the_first_format_opens_whole(memory, day, tmp_path):
    (day / "VID_20240304_180000.srt").write_text(SUBTITLES)
    memory.index(day)
    (old := tmp_path / "old").mkdir()
    with closing(Database(old / "library.db")) as db:
        migrations.apply(db, stop_before="0002_clocks_and_forgetting")
        db.attach("new", memory.library.path)
        tables = ("recordings", "files", "passes", "thumbnails", "lines", "keys", "vectors", "pooled")
        with db.atomic():
            for table in tables:
                db.execute(f"INSERT INTO {table} SELECT {', '.join(db.table(table).columns_dict)} FROM new.{table}")
        assert "camera" not in db.table("recordings").columns_dict
    with Memory(old, memory.settings, memory.models) as opened:
        assert [opened.search(text) for text in ("keys", "plumber")] == [
            memory.search(text) for text in ("keys", "plumber")
        ]
        assert opened.index(day).indexed == []
        assert {each.start.hour for each in opened.retime("VID_20240304_180000.mp4", by="1h")} == {19}
        assert opened.search("plumber")[0].start.hour == 19
    with closing(sqlite3.connect(old / "library.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_sidecar_that_comes_later_dates_its_video(memory, tmp_path):
    memory.index(path := write_video(tmp_path / "walk.mp4", [("wall", 2)]), quick=True)
    (tmp_path / "walk.mp4.json").write_text('{"title": "walk.mp4", "photoTakenTime": {"timestamp": "1709539200"}}')
    memory.index(path, quick=True)
    assert starts(memory) == ["04 08:00"]


def test_a_doubt_about_a_time_goes_once_it_is_corrected(memory, tmp_path):
    memory.index(path := write_video(tmp_path / "VID_20990304_080000.mp4", [("wall", 2)]), quick=True)
    assert list(memory.status().remarks) == [str(path)]
    memory.retime(path, to="2024-03-04 08:00")
    assert memory.status().remarks == {}
