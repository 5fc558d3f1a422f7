from datetime import timezone

import av
import pytest

from egoscout.errors import NotARecordingError, UnreadableFileError
from egoscout.media.probe import probe
from egoscout.media.subtitles import (
    read_subtitles,
    remarks_on_subtitles,
    subtitled_file,
    subtitled_stems,
    subtitles_of,
)


def clock(seconds):
    return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}".replace(".", ",")


def write_srt(path, texts, start=0, seconds=2, encoding="utf-8"):
    """Back-to-back cues. A text may come with its own length, as (text, seconds)."""
    blocks = []
    for number, each in enumerate(texts, 1):
        text, length = each if isinstance(each, tuple) else (each, seconds)
        blocks.append(f"{number}\n{clock(start)} --> {clock(start + length)}\n{text}\n")
        start += length
    path.write_text("\n".join(blocks), encoding=encoding)
    return path


def said(path):
    return [f"{line.speaker}|{line.text}" if line.speaker else line.text for line in read_subtitles(path)]


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,500 --> 00:00:03,000\n<i>Fish &amp;</i>\nchips\n\n2\n00:01:00,000 --> 00:01:01,000\n42\n",
        "1\n00:00:01,500 --> 00:00:03,000\nFish &\n\nchips\n\n2\n00:01:00,000 --> 00:01:01,000\n42\n\n3\n00:01:0",
        "1\n00:00:01,500 --> 00:00:03,000\nFish &<br>\x1b[32mchips\x1b[0m\n2\n00:01:00,000 --> 00:01:01,000\n42\n\0\0",
        "1\r\r\n0:0:1,5 --> 0:0:3,0\r\r\nFish &\r\r\nchips\r\r\n\r\r\n2\r\r\n0:1:0,0 --> 0:1:1,0\r\r\n42\r\r\n",
        "1\n\n0:0:1,5 --> 0:0:3,0\n\nFish &\n\nchips\n\n\n\n2\n\n0:1:0,0 --> 0:1:1,0\n\n42\n\n",
        "2\r00:01:00,000 --> 00:01:01,000\r42\r\r\ufeff1\r00:00:01,500 --> 00:00:03,000\r{\\an8}Fish & chips\r",
        "WEBVTT\r\n\r\n01:00.000 --> 01:01.000\r\n42\r\n\r\n00:01.5 --> 00:03.000 align:start\r\nFish & chips",
        "WEBVTT\n\na-1\n00:01.5 --> 00:03.0\nFish &\n\nchips\n\nNOTE check\nthis\n\na-2\n01:00.0 --> 01:01.0\n42",
    ],
)
def test_every_row_of_a_cue_is_kept_and_nothing_else(tmp_path, text):
    (path := tmp_path / "a.srt").write_bytes(text.encode())
    lines = [(line.start, line.end, line.text) for line in read_subtitles(path)]
    assert lines == [(1.5, 3, "Fish & chips"), (60, 61, "42")]


def test_a_broken_time_names_its_line(tmp_path):
    (path := tmp_path / "a.srt").write_text("1\n0:0:1,0 --> 0:0:2,0\nHi\n\n2\n0:0:x,0 --> 0:0:4,0\nBye\n")
    with pytest.raises(UnreadableFileError, match="line 6"):
        read_subtitles(path)


PLAIN = ["We set off early.", "It was cold.", "The road was empty.", "Nobody spoke.", "Then it rained.", "We stopped."]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["Dana Reyes: I will.", "Sam: me too", "Note: buy milk"],
            ["Dana Reyes|I will.", "Sam|me too", "Note: buy milk"],
        ),
        (["Dr. Lee: Sit down."], ["Dr. Lee|Sit down."]),
        (["jo b: Hi.", "Ana de Sá (she/her): At 10:30."], ["jo b|Hi.", "Ana de Sá (she/her)|At 10:30."]),
        (
            ["[Dana] Hello.", "[Music]", "[Sam]\nHi.", "[Sighs] Well."],
            ["Dana|Hello.", "[Music]", "Sam|Hi.", "[Sighs] Well."],
        ),
        (["[SPEAKER_00]: so it is", *PLAIN], ["SPEAKER_00|so it is", *PLAIN]),
        ([*PLAIN, "JOHN: Wait\nfor me."], [*PLAIN, "JOHN|Wait for me."]),
        (["ANNA: Ready? BEN: Yes.\nANNA: Go."], ["ANNA|Ready?", "BEN|Yes.", "ANNA|Go."]),
        (["&gt;&gt; Ann: Hello.", "Welcome. >> Thanks.", "Well."], ["Ann|Hello.", "Ann|Welcome.", "Thanks.", "Well."]),
        (["<v.loud Ann>Hi,\nyou.</v> <v Ben>Note: hi.</v>", "Bye."], ["Ann|Hi, you.", "Ben|Note: hi.", "Bye."]),
        (
            ["- Ready?\n-Yes, it is\n-5 outside.", "- Ann: Go. - No."],
            ["Ready?", "Yes, it is -5 outside.", "Ann|Go.", "No."],
        ),
        (["ANN: Hello.\nANN:"], ["ANN|Hello.", "ANN:"]),
        (["ANN: I left it", "in the shed.", "Where?"], ["ANN|I left it", "ANN|in the shed.", "Where?"]),
        (["王伟\uff1a你好", "李娜\uff1a再见"], ["王伟|你好", "李娜|再见"]),
    ],
)
def test_speakers(tmp_path, texts, expected):
    assert said(write_srt(tmp_path / "a.srt", texts)) == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["Note: buy milk"],
        ["WARNING: Hot surface", "Step 1: Sand it.", "Step 2: Paint it."],
        ["PIN: 1234", "Width: 30", "At 9: Lunch."],
        ["I TOLD HIM: GO.", "HE DID.", "IT WAS LATE."],
        ["Einkauf: noch Milch holen"],
        ["10:30 is fine.", "At 10:30: we leave.", "Meet at 9: Sam knows.", "See https://example.org"],
        ["The thing is: I forgot.", "Here is the plan: We wait."],
        [*PLAIN, "Paris: A city of light."],
        ["[Musik]", "[Musik] Hallo.", "[Musik] Danke.", "[door slams] Who is it?", "(laughs) Me."],
        ["Write to <ann@example.org> about cards&notes <inaudible>", "Wait. - I think so."],
    ],
)
def test_text_that_only_looks_like_a_speaker_or_markup_stays(tmp_path, texts):
    assert said(write_srt(tmp_path / "a.srt", texts)) == texts


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            [
                " \nwe<00:00:00.600><c> sand</c>",
                ("we sand\n ", 0.01),
                "we sand\nno",
                ("no\n ", 0.01),
                "no\nno",
                ("no", 0.01),
            ],
            ["we sand", "no", "no"],
        ),
        (["A B", "A B\nC D", "A B\nC D\nE", "C D\nE\nE", "E\nE\nF"], ["A B", "C D", "E", "E", "F"]),
        (["we", "we sand", "we sand it", "we sand it\nthen", "we sand it\nthen paint"], ["we sand it", "then paint"]),
        (["we sand it", "sand it and then", "and then we paint"], ["we sand it", "and then", "we paint"]),
        (["<u>we</u> sand it", "we <u>sand</u> it", "we sand <u>it</u>"], ["we sand it"]),
        ([">> ANN: HELLO", ">> ANN: HELLO\nALL.", "ALL.\n>> BEN: HI."], ["ANN|HELLO", "ANN|ALL.", "BEN|HI."]),
        (["one", "one\ntwo", "two\nthree", "Go!", "Go!"], ["one", "two", "three", "Go!", "Go!"]),
        (["No.", "No.", "No.", "Wait", "Wait for me"], ["No.", "No.", "No.", "Wait", "Wait for me"]),
        (["Row\nthe boat", "the boat\nashore", *PLAIN], ["Row the boat", "the boat ashore", *PLAIN]),
    ],
)
def test_rolling_captions_say_each_phrase_once_and_true_repeats_stay(tmp_path, texts, expected):
    assert said(write_srt(tmp_path / "a.srt", texts)) == expected


def test_a_rolling_phrase_has_the_time_at_which_it_first_shows(tmp_path):
    lines = read_subtitles(write_srt(tmp_path / "a.srt", ["one", "one\ntwo", "two\nthree"]))
    assert [(line.start, line.end) for line in lines] == [(0, 2), (2, 4), (4, 6)]


@pytest.mark.parametrize(
    "texts",
    [
        ["F/2.8, SS 141.87, ISO 110, EV 0, GPS (8.1234, 47.5678, 18), D 24.26m, H 6.00m"],
        ["rssi=71 volt=15.9 amp=12 sats=9"],
        ["$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A"],
        ["04/06/2024 14:00:00", "04/06/2024 14:00:01"],
        ["Waiting for a fix", *(f"{speed} km/h" for speed in range(30, 40))],
    ],
)
def test_a_cameras_readings_are_skipped(tmp_path, texts):
    with pytest.raises(NotARecordingError, match="readings"):
        read_subtitles(write_srt(tmp_path / "a.srt", texts, seconds=1))


@pytest.mark.parametrize(
    "texts",
    [
        ["Set it to [iso : 100] and check the GPS (12 satellites) before FrameCnt runs out."],
        ["We are at 40.7128, -74.0060"],
        ["3", "2", "1"],
        ["Rep 1", "Rep 2", "Rep 3"],
        ["Call 555 123 4567", "120 over 80", "It was 3.5, 4.2 and 6.1."],
        ["We are doing 37 km/h now.", "We are doing 38 km/h now."],
    ],
)
def test_speech_with_numbers_is_no_telemetry(tmp_path, texts):
    assert said(write_srt(tmp_path / "a.srt", texts, seconds=1)) == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["€5", "Så är det", "Zoë\u2019s café"])
def test_short_files_in_each_encoding(tmp_path, encoding, text):
    path = write_srt(tmp_path / "a.srt", [text], encoding=encoding)
    assert said(path) == [text]
    assert any("Windows-1252" in remark for remark in remarks_on_subtitles(path, None)) == (encoding == "cp1252")


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16-le", "byte order mark"), ("cp932", "not UTF-8")])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_subtitles(write_srt(tmp_path / "a.srt", ["こんにちは、元気ですか。"], encoding=encoding))


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        *((f"ride.{tag}.srt", "ride.mp4") for tag in
          ["en", "pt-BR", "ger", "zh-Hans", "es-419", "en-orig", "English", "Deutsch", "English (SDH)", "en.forced.sdh",
           "Brazilian Portuguese", "transcript", "mp4"]),
        *((f"ride.{tag}.srt", None) for tag in ["part3", "old", "new", "2", "final", "en-route", "part3.en"]),
        ("RIDE.SRT", "ride.mp4"),
        ("ride.m4a.srt", "ride.m4a"),
        ("ride.part2.srt", "ride.part2.mp4"),
        ("ride.part2.en.vtt", "ride.part2.mp4"),
        ("ride.fr.srt", "ride.fr.mov"),
    ],
)  # fmt: skip
def test_subtitles_go_with_the_right_recording(tmp_path, name, owner):
    recordings = ["ride.mp4", "ride.m4a", "ride.part2.mp4", "ride.fr.mov"]
    for each in recordings:
        (tmp_path / each).touch()
    path = write_srt(tmp_path / name, ["Hi"])
    assert subtitled_file(path) == (owner and tmp_path / owner)
    assert [each for each in recordings if subtitles_of(tmp_path / each)] == ([owner] if owner else [])
    assert any("not paired" in remark for remark in remarks_on_subtitles(path, None)) == (not owner)


def test_the_stems_of_a_recording_that_is_gone(tmp_path):
    stems = subtitled_stems(tmp_path / "ride.part2.English.sdh.srt")
    assert [stem.name for stem in stems] == ["ride.part2.English.sdh", "ride.part2.English", "ride.part2"]


def write_edit(path, seconds, timecode):
    with av.open(str(path), "w") as container:
        if timecode:
            container.metadata["timecode"] = timecode
        stream = container.add_stream("mpeg4", rate=25)
        stream.width = stream.height = 16
        for pts in (0, seconds * 25 - 1):
            frame = av.VideoFrame(16, 16, "yuv420p")
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize(
    ("name", "seconds", "timecode", "first_cue", "start", "remark"),
    [
        ("a.mov", 5, "01:00:00:00", 3601, 1, ""),
        ("a.mkv", 5, "14:30:10:10", 52212.4, 2, ""),
        ("a.mkv", 5, "02:00:00:0", 7201, 1, ""),
        ("a.mkv", 20, "00:59:50:00", 3601, 11, ""),
        ("a.mkv", 5, "01:00:00:00", 1, 1, ""),
        ("a.mkv", 20, "00:00:05:00", 6, 6, ""),
        ("a.mkv", 5, None, 3601, 1, "count from 1 h"),
        ("a.mkv", 4000, None, 3601, 3601, ""),
        ("a.mkv", 4000, "01:00:00:00", 3601, 3601, "may count"),
        ("a.mkv", 5, None, 900, 900, "after the end"),
        ("other.mkv", 5, None, 3601, 3601, "taken as written"),
    ],
)
def test_times_count_from_the_videos_timecode(tmp_path, name, seconds, timecode, first_cue, start, remark):
    write_edit(tmp_path / name, seconds, timecode)
    path = write_srt(tmp_path / "a.srt", ["Hi"], start=first_cue)
    assert read_subtitles(path)[0].start == pytest.approx(start)
    assert [remark in each for each in probe(path, timezone.utc).remarks] == ([True] if remark else [])
