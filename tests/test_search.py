from datetime import timedelta

import numpy as np
import pytest
from scripted import write_timeline

from egoscout.arrays import unit
from egoscout.errors import InputError
from egoscout.time import Span, parse_time


@pytest.fixture
def week(memory, tmp_path):
    lines = [
        ("2024-03-04 09:00", "I water the fern."),
        ("2024-03-05 15:00", "I water the fern."),
        ("2024-03-06 09:00", "I water the fern."),
        ("2024-03-06 10:00", "我们明天去超市买水果", "Mei"),
        ("2024-03-06 11:00", "I sit in the café."),
    ]
    memory.index(write_timeline(tmp_path / "week.jsonl", lines))
    return memory


def test_moments_are_short_aware_and_inside_the_range(memory, day):
    memory.index(day)
    since, before = (parse_time(f"2024-03-04 {time}", memory.settings.zone) for time in ("08:00:22", "08:01:05"))
    moments = memory.search("keys", since, before)
    assert moments[0].offset >= 60
    assert all(since <= m.start and m.end <= before and m.end - m.start <= timedelta(seconds=30) for m in moments)
    assert [m.score for m in moments] == sorted((m.score for m in moments), reverse=True)


@pytest.mark.parametrize(
    ("text", "day"), [("watering ferns", 6), ("fern yesterday afternoon", 5), ("fern on Monday", 4)]
)
def test_recent_matches_lead_unless_a_time_is_named(week, text, day):
    assert week.search(text, before="2024-03-06 20:00")[0].start.day == day


@pytest.mark.parametrize(("text", "said"), [("超市", "水果"), ("CAFE", "café"), ("Mei", "水果")])
def test_other_scripts_accents_and_speakers_are_found(week, text, said):
    assert said in week.search(text)[0].text


@pytest.mark.parametrize(
    "text", ['fern" OR "', "fern NEAR(*", "fern'; DROP TABLE keys; --", "fern \0 \udc80", "text:fern^"]
)
def test_query_syntax_is_only_text(week, text):
    assert week.search(text)[0].text == "I water the fern."


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((" ",), "empty"),
        (("x" * 3000,), "Shorten"),
        (("fern", "2024-03-05", "2024-03-04"), "Swap"),
        (("fern", None, None, 0), "limit"),
    ],
)
def test_bad_arguments_are_refused(week, arguments, said):
    with pytest.raises(InputError, match=said):
        week.search(*arguments)


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("我把钥匙放在厨房了", "钥匙"),
        ("我把鑰匙放在廚房了", "钥匙在哪里"),
        ("我把钥匙放在厨房了", "廚房"),
        ("鍵は台所にあります", "台所"),
        ("열쇠는 부엌에 있어요", "열쇠"),
        ("กุญแจอยู่ในครัว", "กุญแจ"),
        ("चाबी रसोई में है", "चाबी"),
        ("சாவி சமையலறையில் உள்ளது", "சாவி"),
        ("المفتاح في المطبخ", "المفتاح"),
        ("Ключи лежат на кухне", "ключи"),
        ("La clé est dans la cuisine", "CLE"),
    ],
)
def test_words_of_any_script_are_found(memory, tmp_path, said, asked):
    others = ["今天天气很好", "आज मौसम अच्छा है", "வானிலை நன்றாக உள்ளது", "อากาศดี", "Nice weather"]
    lines = [(f"2024-03-04 {9 + hour}:00", text, "Ann") for hour, text in enumerate([said, *others])]
    memory.index(write_timeline(tmp_path / "day.jsonl", lines))
    assert said in memory.search(asked)[0].text


def test_a_glimpse_is_shortlisted_although_other_slots_have_a_better_mean(week, monkeypatch):
    monkeypatch.setattr("egoscout.store.vectors.SHORTLIST_SLOTS", 3)
    likeness = np.zeros((400, 10))
    likeness[:20] = 0.3
    likeness[70, 4] = 0.9
    frames = unit(np.stack([likeness.ravel(), np.sqrt(1 - likeness.ravel() ** 2)], axis=1))
    offsets, recording = np.arange(len(frames)) * 3.0, week.library.recordings.within(Span())[0]
    with week.library.transaction():
        week.library.vectors.add(recording.id, "image:test", offsets, offsets, frames)
    named = recording.start + 300 * 30 + 1
    found = week.library.vectors.likely("image:test", np.array([[1, 0]], np.float32), Span(), [named])
    assert sorted(set((found.starts - recording.start) // 30)) == [0, 70, 300]
