"""Forgetting reaches every version of a file, by the clock that the owner sees, and nothing else."""

import json
import os
import shutil
import wave

import av
import numpy as np
import pytest
from scripted import write_timeline, write_video
from test_forgetting import DIARY, KEYS, frames_of_keys, stored_bytes

from egoscout.errors import InputError

ABROAD = {"com.apple.quicktime.creationdate": "2024-03-04T11:25:00+0300"}
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nZanzibar\n"


def write_noise(path, seconds, seed=0):
    with wave.open(str(path), "w") as out:
        out.setparams((1, 2, 16000, 0, "NONE", ""))
        out.writeframes(
            np.random.default_rng(seed).integers(-8000, 8000, 30 * 16000, "<i2")[: seconds * 16000].tobytes()
        )
    return path


def edit_tags(path, **tags):
    with av.open(str(path)) as source, av.open(str(edited := path.with_stem("edited")), "w") as out:
        out.metadata.update(source.metadata | tags)
        streams = {each: out.add_stream_from_template(each) for each in source.streams}
        for packet in (each for each in source.demux() if each.size):
            packet.stream = streams[packet.stream]
            out.mux(packet)
    edited.replace(path)


def text_of(memory):
    return [json.loads(line)["text"] for line in memory.timeline()]


def write_abroad(path, thing="keys"):
    return write_video(path, [(thing, 10)], metadata=ABROAD, muxing={"movflags": "use_metadata_tags"})


def test_every_recording_that_was_ever_at_a_path_goes(memory, tmp_path):
    (folder := tmp_path / "card").mkdir()
    for day, thing in ((4, "keys"), (5, "frog")):
        write_video(folder / "GOPR0001.mp4", [(thing, 5)], metadata={"creation_time": f"2024-03-0{day}T08:00:00Z"})
        memory.index(folder)
    for seconds in (3, 6, 9):
        memory.index(write_noise(folder / "memo.wav", seconds))
    memory.index(write_video(tmp_path / "VID_20240306_080000.mp4", [("apple", 5)]))
    assert len(memory.recordings()) == 4
    write_noise(folder / "memo.wav", 12)
    assert memory.forget_and_report(recordings=folder).unindexed == [str(folder / "memo.wav")]
    assert len(memory.index(folder).skipped) == 2
    assert [each.start.day for each in memory.recordings()] == [6]


def test_a_timeline_stays_forgotten_when_it_is_moved_and_grows(memory, tmp_path):
    memory.index(path := write_timeline(tmp_path / "diary.jsonl", DIARY))
    memory.forget(recordings=path)
    memory.index(write_timeline(tmp_path / "moved.jsonl", [*DIARY, ("2024-03-04 10:00", "I wake.")]))
    assert text_of(memory) == ["I wake."]


@pytest.mark.parametrize("name", ["walk.mp4", "VID_20240304_080000.mp4"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_tag_edit_brings_nothing_back(memory, tmp_path, name, moved):
    memory.index(path := write_video(tmp_path / name, [("keys", 5)]))
    memory.forget(recordings=path)
    edit_tags(path, title="A walk")
    os.utime(path, (1.6e9, 1.6e9))
    (tmp_path / "elsewhere").mkdir()
    assert len(memory.index(shutil.move(path, tmp_path / "elsewhere") if moved else path).skipped) == 1
    assert memory.recordings() == []


def test_a_tag_edit_keeps_one_recording_with_its_correction_and_its_gap(memory, day):
    memory.index(day)
    memory.forget(*KEYS)
    memory.retime(path := day / "VID_20240304_080000.mp4", by="+1h")
    edit_tags(path, title="Breakfast")
    memory.index(day)
    assert ([each.start.hour for each in memory.recordings()], frames_of_keys(memory)) == ([9, 18], 0)


def test_another_file_under_a_forgotten_name_is_indexed_with_its_subtitles(memory, tmp_path):
    memory.index(path := write_video(tmp_path / "GOPR0001.mp4", [("keys", 5)]))
    memory.forget(recordings=path)
    write_video(path, [("frog", 5)])
    path.with_suffix(".srt").write_text(SUBTITLES)
    assert len(memory.index([path.with_suffix(".srt"), path], quick=True).indexed) == 2
    assert text_of(memory) == ["Zanzibar"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_subtitles_that_come_later_are_forgotten_with_their_video(memory, tmp_path, is_deleted):
    memory.index(path := write_video(tmp_path / "walk.mp4", [("keys", 5)]))
    memory.forget(recordings=path)
    if is_deleted:
        path.unlink()
    (subtitles := tmp_path / "walk.en.srt").write_text(SUBTITLES)
    assert len(memory.index(subtitles).skipped) == 1


def test_a_typed_time_is_on_the_recordings_own_clock(memory, tmp_path):
    memory.index(write_abroad(tmp_path / "clip.mov"))
    shown, at_home = ("2024-03-04 11:00", "12:00"), ("2024-03-04 08:00", "09:00")
    assert [bool(memory.search("keys", *hours)) for hours in (shown, at_home)] == [True, False]
    assert [len(memory.recordings(*hours)) for hours in (shown, at_home)] == [1, 0]
    assert memory.frame("2024-03-04 11:25:03") == memory.frame("2024-03-04 08:25:03Z")
    assert memory.clip("2024-03-04 11:25:03").exists()
    spared = memory.forget_and_report(*at_home)
    assert (spared.losses, "clip.mov (11:25 UTC+03:00)" in spared.warnings[0]) == ([], True)
    assert [f"{loss.start:%H:%M %Z}" for loss in memory.forget(*shown)] == ["11:25 UTC+03:00"]
    assert memory.recordings() == []


def test_the_preview_names_the_clock_and_counts_the_answers(scout, tmp_path):
    scout("index", write_abroad(tmp_path / "clip.mov"))
    out = scout("forget", "--since", "2024-03-04 11:00", "--before", "12:00", "--dry-run")[1]
    assert all(said in out for said in ("to Mon 2024-03-04 12:00:00", "own clock", "UTC+03:00", "Saved answers: 0"))


def test_a_range_that_runs_on_is_announced_listed_and_can_be_lifted(scout, day, tmp_path):
    scout("index", day / "VID_20240304_080000.mp4")
    assert "ends in the future" in scout("forget", "--since", KEYS[0], "--before", "2100-01-01", "--yes")[1]
    write_video(day / "VID_20240304_080055.mp4", [("apple", 10)])
    assert "--lift" in scout("index", day)[2]
    state = json.loads(scout("status", "--json")[1])
    assert (sorted(state["skipped"].values()), len(state["forgotten_ahead"])) == (["7 s of it", "all of it"], 1)
    assert scout("forget", "--lift", "--since", "2024-03-04")[0] == 0
    scout("index", day)
    state = json.loads(scout("status", "--json")[1])
    assert (state["skipped"], state["forgotten_ahead"], state["footage_seconds"]) == ({}, [], 130)
    found = [json.loads(scout("ask", f"Where was the {thing}?", "--json")[1])["found"] for thing in ("frog", "keys")]
    assert found == [True, False]
    assert "No forgotten range" in scout("forget", "--lift", "--since", "2024-03-04")[2]


def test_forgetting_an_undated_chapter_spares_a_dated_file_from_its_guessed_time(memory, tmp_path):
    os.utime(undated := write_video(tmp_path / "walk.mp4", [("keys", 9)]), (1709539209.4567, 1709539209.4567))
    memory.index(undated)
    (chapter,) = memory.day("2024-03-04").chapters
    memory.forget(chapter.start, chapter.until, recording_ids=chapter.recording_ids)
    assert memory.recordings() == []
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("frog", 15)]))
    assert memory.day("2024-03-04").seconds == 15


def test_a_chapter_takes_its_last_line_and_nothing_of_the_next(memory, tmp_path):
    times = [f"2024-03-04 {8 + minutes // 60:02}:{minutes % 60:02}" for minutes in range(30, 95, 5)]
    memory.index(write_timeline(tmp_path / "diary.jsonl", [(time, time) for time in times]))
    first, second = memory.day("2024-03-04").chapters
    memory.forget(first.start, first.until)
    assert text_of(memory) == times[6:]
    memory.forget(second.start, second.until)
    assert text_of(memory) == []


def test_a_day_marks_just_what_was_forgotten_even_at_its_ends(memory, day):
    memory.index([day, write_video(day / "VID_20240304_103300.mp4", [("wall", 89)])])
    for since, before in (("08:00", "08:01:20"), ("10:33", "10:34:29"), ("18:00:30", "18:00:40")):
        memory.forget(f"2024-03-04 {since}", before)
    gaps = [
        (f"{gap.start:%H:%M:%S}", (gap.end - gap.start).seconds)
        for gap in memory.day("2024-03-04").gaps
        if gap.forgotten
    ]
    assert gaps == [("08:00:00", 80), ("10:33:00", 89), ("18:00:30", 10)]


@pytest.mark.parametrize("command", [["forget", "--since", "10 minutes ago", "--yes"], ["backup", "copy"]])
def test_a_library_that_does_not_exist_is_an_error(scout, tmp_path, command):
    status, _, err = scout("--library", tmp_path / "missing", *command)
    assert (status, "no library" in err, (tmp_path / "missing").exists()) == (1, True, False)


def test_a_folder_is_forgotten_through_a_link_and_a_link_to_itself_is_refused(memory, day, tmp_path):
    (tmp_path / "link").symlink_to(day)
    (tmp_path / "loop").symlink_to("loop")
    memory.index(tmp_path / "link")
    with pytest.raises(InputError, match="no recording from"):
        memory.forget(recordings=tmp_path / "loop")
    assert len(memory.forget(recordings=day)) == 2
    assert b"vid_2024" not in stored_bytes(memory)


def test_subtitles_that_count_from_one_hour_lose_what_their_late_video_loses(memory, tmp_path):
    cues = "1\n01:00:01,000 --> 01:00:02,000\nZanzibar\n\n2\n01:00:07,000 --> 01:00:08,000\nHello\n"
    (tmp_path / "VID_20240304_080000.srt").write_text(cues)
    memory.index(tmp_path / "VID_20240304_080000.srt")
    write_video(tmp_path / "VID_20240304_080000.mp4", [("wall", 10)])
    memory.index(tmp_path, quick=True)
    memory.forget("2024-03-04 08:00", "08:00:04")
    assert (text_of(memory), b"zanzibar" in stored_bytes(memory)) == (["Hello"], False)


def test_a_file_that_was_set_aside_is_forgotten_without_being_decoded(memory, day, monkeypatch):
    memory.index(day, quick=True)
    crashing = write_video(day / "crashing.mp4", [("keys", 2)])
    with memory.library.transaction():
        memory.library.recordings.set_aside(crashing, "it crashed the decoder", crashing.stat())
    monkeypatch.setattr("egoscout.ingest.recognition.probe", lambda *_: 1 / 0)
    memory.forget(recordings=day)
    assert (len(memory.index(day).skipped), b"crashing" in stored_bytes(memory)) == (3, False)
