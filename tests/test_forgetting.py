import json
import shutil
import sqlite3
from contextlib import closing

import av
import pytest
from scripted import ScriptedModels, thing_in, write_timeline, write_tone, write_video

from egoscout import Memory, ask_video
from egoscout.config import load_settings
from egoscout.control.retention import expire
from egoscout.errors import InputError
from egoscout.media.pictures import from_thumbnail
from egoscout.search.footage import Footage
from egoscout.search.searcher import Searcher
from egoscout.store.library import Library
from egoscout.store.vector_records import from_blob
from egoscout.time import Span

KEYS = ("2024-03-04 08:00:58", "2024-03-04 08:01:12")
DIARY = [
    ("2024-03-04 08:00:55", "I boil an egg."),
    ("2024-03-04 08:00:59", "Zanzibar xylophone."),
    ("2024-03-04 09:00", "I nap."),
]


def stored_bytes(memory):
    return b"".join(path.read_bytes() for path in memory.library.folder.iterdir()).lower()


def frames_of_keys(memory):
    searcher = Searcher(memory.library, memory.models)
    vectors = memory.library.vectors.within(searcher.image_space, Span()).vectors
    with closing(sqlite3.connect(memory.library.path)) as db:
        thumbnails = [thing_in(from_thumbnail(image)) for (image,) in db.execute("SELECT image FROM thumbnails")]
    return int((vectors[:, 2] > 0.5).sum()) + thumbnails.count("keys")


def test_nothing_of_a_range_is_left_in_any_file_and_the_rest_is(memory, day):
    write_timeline(day / "diary.jsonl", DIARY)
    memory.index(day)
    (memory.library.folder / "evaluations.db").write_text("zanzibar")
    recording = memory.library.recordings.within(Span())[0]
    thumbnail = memory.library.thumbnails.nearest(recording.id, 64, Span(60, 70))[1].lower()
    assert frames_of_keys(memory) and b"zanzibar" in stored_bytes(memory) and thumbnail[30:] in stored_bytes(memory)
    with closing(Library(memory.library.folder)):  # As a watcher's would, this keeps the write-ahead log alive.
        memory.forget(*KEYS)
        assert not any(trace in stored_bytes(memory) for trace in (b"zanzibar", b"xylophon", thumbnail[30:]))
    assert frames_of_keys(memory) == 0
    assert not memory.ask("Where are my keys?").found
    assert memory.ask("Where was the apple?").found
    assert memory.search("egg")[0].text.count("I boil an egg.") == 1
    assert memory.library.backlog.with_new_text() == []


def test_the_pooled_vectors_forget_too(memory, day):
    memory.index(day)
    memory.forget(*KEYS)
    with closing(sqlite3.connect(memory.library.path)) as db:
        pooled = [
            from_blob(blob)["values"] for (blob,) in db.execute("SELECT data FROM pooled WHERE space GLOB 'image:*'")
        ]
    assert pooled and not any(values[:, 2].any() for values in pooled)


def test_no_tool_or_result_reaches_into_it(memory, day):
    memory.index(day)
    memory.forget(*KEYS)
    hidden = memory.library.ranges.on_clock(0)[0]
    footage = Footage(Searcher(memory.library, memory.models), float("inf"))
    recording = memory.library.recordings.within(hidden)[0]
    shots = footage.shots([(recording.id, recording.start + tenth / 10) for tenth in range(550, 750)], 96)
    assert {thing_in(shot.picture) for shot in shots} == {"wall"}
    assert not len(footage.survey(Span(hidden.start + 0.1, hidden.end - 0.1), 16).starts)
    assert not any(
        hidden.overlaps(Span(m.start.timestamp(), m.end.timestamp())) for m in memory.search("wall", limit=50)
    )
    assert "forgotten" in memory.ask("Where were my keys on 4 March 2024?").text
    settings = memory.settings.model_copy(update={"library": str(memory.library.folder)})
    assert not ask_video(recording.path, "Where are my keys?", settings=settings, models=memory.models).found
    with av.open(str(memory.clip("2024-03-04 08:01:05"))) as clip:
        assert {thing_in(frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0)} == {"wall"}


def test_it_stays_forgotten_when_seen_again_retimed_or_read_by_another_model(memory, day, tmp_path, monkeypatch):
    write_timeline(day / "diary.jsonl", DIARY)
    memory.index(day)
    memory.forget(*KEYS)
    memory.retime(day, by="+3h")
    write_timeline(day / "diary.jsonl", [*DIARY, ("2024-03-04 10:00", "I wake.")])
    (day / "VID_20240304_080000.srt").write_text(
        "1\n00:01:01,000 --> 00:01:02,000\nZanzibar\n\n2\n00:00:01,000 --> 00:00:02,000\nHi\n"
    )
    monkeypatch.setenv("SCOUT_MODELS__IMAGE", "other/siglip")
    with Memory(memory.library.folder, load_settings(), ScriptedModels(load_settings())) as other:
        other.index(day)
        other.index(shutil.copytree(day, tmp_path / "copy"))
        assert frames_of_keys(other) == 0
        assert other.search("wake")[0].start.hour in (12, 13)
        assert "keys" not in other.models.vision.shown
    assert b"zanzibar" not in stored_bytes(memory)


def test_files_that_arrive_later_lose_the_range_too(memory, day):
    write_tone(day / "20240304_080055.wav", 20)
    write_video(day / "VID_20240304_080100.mp4", [("keys", 5)])
    memory.forget(*KEYS)
    report = memory.index(day)
    assert report.skipped == {str(day / "VID_20240304_080100.mp4"): "it has been forgotten"}
    assert frames_of_keys(memory) == 0
    said = [line.text for line in memory.library.texts.within(Span()) if line.kind == "speech"]
    assert said == [f"remark{second}" for second in (0, 1, 2, 17, 18, 19)]


def test_a_recording_is_forgotten_with_its_name_and_subtitles_and_another_camera_stays(memory, day):
    (day / "VID_20240304_180000.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nZanzibar\n")
    write_video(day / "DJI_20240304180005_0001_D.mp4", [("apple", 5)])
    memory.index(day)
    assert [loss.whole for loss in memory.forget(recordings="VID_20240304_180000.mp4")] == [True, True]
    (day / "VID_20240304_180000.de.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nSansibar\n")
    assert len(memory.index(day).skipped) == 3
    assert len(memory.recordings()) == 2
    assert not any(trace in stored_bytes(memory) for trace in (b"ibar", b"vid_20240304_180000"))


def test_forgetting_during_a_unit_keeps_that_unit_out(memory, day, monkeypatch):
    embed = memory.models.image.embed_pictures

    def forget_first(pictures):
        if "keys" in map(thing_in, pictures):
            with Memory(memory.library.folder, memory.settings, memory.models) as owner:
                owner.forget(*KEYS)
        return embed(pictures)

    monkeypatch.setattr(memory.models.image, "embed_pictures", forget_first)
    memory.index(day, quick=True)
    assert frames_of_keys(memory) == 0


def test_an_interrupted_forgetting_is_finished_later(memory, tmp_path, monkeypatch):
    memory.index(diary := write_timeline(tmp_path / "diary.jsonl", DIARY))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Library, "scrub", lambda _: 1 / 0)
        memory.forget(*KEYS)
    assert memory.status().needs_scrubbing
    memory.index(diary)
    assert not memory.status().needs_scrubbing and b"zanzibar" not in stored_bytes(memory)


def test_retiming_into_a_forgotten_range_needs_consent(memory, day):
    memory.index(day)
    memory.forget("2024-03-04 09:00:58", "2024-03-04 09:01:12")
    with pytest.raises(InputError, match="erase-overlap"):
        memory.retime(day, by="1h")
    assert [each.start.hour for each in memory.recordings()] == [8, 18]
    memory.retime(day, by="1h", erase_overlap=True)
    assert frames_of_keys(memory) == 0


def test_the_command_previews_and_erases_only_when_told(scout, day):
    scout("index", day)
    arguments = ("forget", "--since", KEYS[0], "--before", KEYS[1])
    status, out, err = scout(*arguments)
    assert (status, "14 s of" in out, "--yes" in err) == (1, True, True)
    assert json.loads(scout("ask", "Where are my keys?", "--json")[1])["found"]
    status, out, _ = scout(*arguments, "--yes")
    assert (status, "original files remain" in out, "backups" in out) == (0, True, True)
    assert not json.loads(scout("ask", "Where are my keys?", "--json")[1])["found"]


@pytest.mark.parametrize("arguments", [[], [""], ["nowhere.mp4"], ["--since", "2024-03-04", "--before", "2024-03-04"]])
def test_an_unclear_request_erases_nothing(scout, day, arguments):
    scout("index", day)
    status, _, err = scout("forget", "--yes", *arguments)
    assert (status, len(err.splitlines()), len(json.loads(scout("recordings", "--json")[1]))) == (1, 1, 2)


def test_retention_is_off_by_default_is_announced_and_can_be_undone(memory, day, monkeypatch):
    memory.index(day)
    expire(memory.library, memory.settings.index.kept_since)
    assert (len(memory.recordings()), memory.status().expiring) == (2, 0)
    monkeypatch.setenv("SCOUT_INDEX__KEEP_DAYS", "30")
    with Memory(memory.library.folder, load_settings(), memory.models) as brief:
        assert brief.status().expiring == 2
        expire(brief.library, brief.settings.index.kept_since)
        assert (len(brief.index(day).skipped), brief.recordings()) == (2, [])
    assert len(memory.index(day).indexed) == 2
