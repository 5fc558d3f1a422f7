import io
from datetime import date

import numpy as np
import pytest
from PIL import Image
from scripted import THINGS, thing_in, write_timeline, write_video

from egoscout.errors import InputError
from egoscout.media.pictures import from_thumbnail, read_photo
from egoscout.search.excerpts import excerpt


def photo(thing, kind, mode="RGB"):
    encoded = io.BytesIO()
    Image.new("RGB", (80, 60), THINGS[thing]).convert(mode).save(encoded, kind)
    return encoded.getvalue()


def clock(times):
    return [f"{time:%H:%M:%S}" for time in times]


def test_a_day_has_chapters_gaps_and_summaries(memory, day):
    lines = [(f"2024-03-04 {hour}:{minute:02}", "I sit.") for hour in (10, 11) for minute in range(0, 60, 5)]
    lines += [("2024-03-04 10:31", "I repot the orchid."), ("2024-03-04 11:31", "Tea is ready.", "Maria")]
    write_timeline(day / "diary.jsonl", lines)
    memory.index(day, quick=True)
    found = memory.day("4 March 2024")
    assert clock(each.start for each in found.chapters) == ["08:00:00", "10:00:00", "11:00:00", "18:00:00"]
    assert clock(gap.start for gap in found.gaps) == ["08:01:20", "11:55:00"]
    morning, ten, eleven, _ = found.chapters
    assert (morning.summary, len(morning.frames), ten.frames) == (None, 12, [])
    assert "orchid" in ten.summary.text
    assert (ten.spoken_lines, eleven.spoken_lines, eleven.speakers) == (0, 1, ["Maria"])
    assert found.highlights == [ten.summary, eleven.summary]
    assert memory.day(date(2024, 3, 5)).chapters == memory.day("last Tuesday").chapters == []
    with pytest.raises(InputError, match="day or the month first"):
        memory.day("03/04/2024")


def test_a_day_abroad_is_on_the_wearers_clock(memory, tmp_path):
    tag = {"com.apple.quicktime.creationdate": "2024-03-04T23:59:50+0900"}
    muxing = {"movflags": "use_metadata_tags"}
    memory.index(write_video(tmp_path / "tokyo.mov", [("apple", 20)], metadata=tag, muxing=muxing))
    before, after = (memory.day(day).chapters[0] for day in ("2024-03-04", "2024-03-05"))
    assert (before.start.isoformat(), before.seconds) == ("2024-03-04T23:59:50+09:00", 10)
    assert (after.start.isoformat(), after.seconds) == ("2024-03-05T00:00:00+09:00", 10)


def test_a_forgotten_time_is_a_gap_with_no_picture(memory, day):
    memory.index(day)
    assert thing_in(from_thumbnail(memory.frame("2024-03-04 08:01:05").content)) == "keys"
    memory.forget("2024-03-04 08:00:58", "2024-03-04 08:01:12")
    found = memory.day("2024-03-04")
    assert [gap.forgotten for gap in found.gaps] == [True, False]
    stills = [memory.frame(each, longest_side=side) for each in found.chapters[0].frames for side in (320, 640)]
    assert {thing_in(from_thumbnail(still.content)) for still in stills} == {"wall", "apple"}
    with pytest.raises(InputError, match="No picture"):
        memory.frame("2024-03-04 08:01:05")


def test_a_thumbnail_stands_in_for_an_offline_original(memory, day):
    memory.index(day)
    (day / "VID_20240304_180000.mp4").unlink()
    assert thing_in(from_thumbnail(memory.frame("2024-03-04 18:00:25").content)) == "frog"


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "P"), ("WEBP", "RGBA")])
def test_a_photo_finds_its_thing(memory, day, kind, mode):
    memory.index(day, quick=True)
    best = memory.search_by_photo(photo("frog", kind, mode))[0]
    assert (best.path.endswith("180000.mp4"), 20 <= best.offset < 30) == (True, True)
    assert all(each.end.hour == 8 for each in memory.search_by_photo(photo("frog", kind), before="2024-03-04 12:00"))


def test_cut_outs_and_deep_greys_keep_their_look(tmp_path):
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save(tmp_path / "cut-out.png")
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert [read_photo(tmp_path / name, 8).mean() for name in ("cut-out.png", "deep.png")] == [255, 128]


def test_what_is_not_a_photo_is_refused(memory, monkeypatch):
    for content in (b"", b"<svg/>", photo("frog", "JPEG")[:300]):
        with pytest.raises(InputError, match="not a readable photo") as refusal:
            memory.search_by_photo(content)
        assert "BytesIO" not in str(refusal.value)
    monkeypatch.setattr("egoscout.memory.MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="megapixels"):
        memory.search_by_photo(photo("frog", "PNG"))


def test_an_excerpt_starts_at_the_best_sentence():
    text = 'I walk along the corridor for a while. Maria: "Mind the step." I hang the keys up. I sit.'
    assert excerpt(text, "my key") == [("… I hang the ", False), ("keys", True), (" up. I sit.", False)]
    assert excerpt(text, "violin") == [(text, False)]
    assert excerpt("", "violin") == []


def test_a_forgotten_instant_leaves_its_mark(memory, tmp_path):
    memory.index(write_timeline(tmp_path / "diary.jsonl", [("2024-03-04 08:00", "I nap.")]))
    (chapter,) = memory.day("2024-03-04").chapters
    memory.forget(chapter.start, chapter.until)
    assert [(gap.start.hour, gap.forgotten) for gap in memory.day("2024-03-04").gaps] == [(8, True)]
