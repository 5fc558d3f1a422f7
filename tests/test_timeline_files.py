import json
from datetime import timezone
from zoneinfo import ZoneInfo

import pytest

from egoscout.errors import UnreadableFileError
from egoscout.media.timeline import read_timeline
from egoscout.time import at_offset

UTC, HOME = timezone.utc, ZoneInfo("America/New_York")


def write(path, *records, encoding="utf-8"):
    path.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records), encoding=encoding)
    return path


def shown(folder, *starts):
    lines, _ = read_timeline(write(folder / "a.jsonl", *({"start": start, "text": "Hi"} for start in starts)), HOME)
    return [at_offset(line.start, line.utc_offset).isoformat() for line in lines]


def test_a_timeline_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean, messy = tmp_path / "clean.jsonl", tmp_path / "messy.jsonl"
    clean.write_text('{"start": "2024-03-14T08:00:00", "end": "2024-03-14T08:00:02", "kind": "speech", "text": "Hi"}\n')
    messy.write_text(
        '\ufeff\r\n{"Start": "14/03/2024 8:00", "END": "14 March 2024 08:00:02", '
        '"Kind": " Speech", "Text": " Hi "}\r\n\r\n'
    )
    assert read_timeline(messy, UTC) == read_timeline(clean, UTC)


def test_a_broken_timeline_names_its_line(tmp_path):
    (path := tmp_path / "day.jsonl").write_text('{"start": "2024-03-14 08:00", "text": "Hi"}\n{"text": "no time"}\n')
    with pytest.raises(UnreadableFileError, match=r"line 2.*start"):
        read_timeline(path, UTC)


@pytest.mark.parametrize(
    "start",
    [1717509600, 1717509600.0, "1717509600", 1717509600000, 1717509600 * 10**6, 1717509600 * 10**9, 202406041000,
     "20240604100000", "2024-06-04T14:00:00Z", "2024-06-04T14:00:00.000z", "2024-06-04 14:00 UTC",
     "Tue, 04 Jun 2024 14:00:00 GMT"],
)  # fmt: skip
def test_a_time_that_names_no_place_shows_on_the_home_clock(tmp_path, start):
    assert shown(tmp_path, start) == ["2024-06-04T10:00:00-04:00"]


@pytest.mark.parametrize(
    ("written", "offset"), [("+00:00", "+00:00"), ("+03:00", "+03:00"), (" UTC+2", "+02:00"), (" GMT+0", "+00:00")]
)
def test_an_explicit_offset_is_kept(tmp_path, written, offset):
    assert shown(tmp_path, f"2024-06-04 14:00:00{written}") == [f"2024-06-04T14:00:00{offset}"]


@pytest.mark.parametrize(
    "starts",
    [
        ("04/06/2024 14:00", "13/06/2024 14:00"),
        ("6/4/2024, 2:00:00 PM", "6/13/2024, 2:00:00 PM"),
        ("04.06.24 14:00", "13.06.24 14:00"),
        ("Tue 04-06-2024 14:00", "14:00 13/06/2024"),
        ("14:00 06/04/2024", "06/13/2024T14:00"),
    ],
)
def test_another_line_settles_the_order_of_day_and_month(tmp_path, starts):
    assert shown(tmp_path, *starts) == ["2024-06-04T14:00:00-04:00", "2024-06-13T14:00:00-04:00"]


@pytest.mark.parametrize(
    ("starts", "cause"),
    [
        (("04/06/2024 14:00", "05/06/2024 14:00"), "line 1.*day or the month first, and no other line"),
        (("13/06/2024 14:00", "06/14/2024 14:00", "04/06/2024 14:00"), "line 3.*both orders"),
        ((12.5,), "12.5 gives no date"),
    ],
)
def test_a_time_in_doubt_names_the_cause(tmp_path, starts, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        shown(tmp_path, *starts)


def test_a_line_may_last_while_the_clocks_go_back(tmp_path):
    record = {"start": "2024-11-03 01:59:58", "end": "2024-11-03 01:00:02", "text": "Hi"}
    (line,), _ = read_timeline(write(tmp_path / "a.jsonl", record), HOME)
    assert line.end - line.start == 4


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_timeline_saved_on_windows(tmp_path, encoding):
    path = write(tmp_path / "a.jsonl", {"start": 1717509600, "text": "Zoë\u2019s café"}, encoding=encoding)
    assert read_timeline(path, HOME)[0][0].text == "Zoë\u2019s café"


def test_the_longest_text_is_exported_to_a_file_that_reads_back(memory, tmp_path):
    text = "a\x7f" * 50_000
    memory.index(write(tmp_path / "a.jsonl", {"start": 1717509600, "text": text}))
    memory.export(tmp_path / "out.jsonl")
    assert [line.text for line in read_timeline(tmp_path / "out.jsonl", HOME)[0]] == [text]
    with pytest.raises(UnreadableFileError, match=r"line 1.*over 100,000 characters"):
        read_timeline(write(tmp_path / "b.jsonl", {"start": 1717509600, "text": text + "a"}), HOME)
