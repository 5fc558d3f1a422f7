"""Names, folders, sidecars and rates are read whole, and a time that cannot be trusted says why."""

import json
import os
import struct
import wave
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest
from PIL import ExifTags, Image
from scripted import write_video

from egoscout.ingest.cards import import_card
from egoscout.media import time_lapse
from egoscout.media.container import open_media
from egoscout.media.gopro import Fix
from egoscout.media.probe import probe
from egoscout.media.start_time import start_time
from egoscout.time import is_uncertain

NEW_YORK = ZoneInfo("America/New_York")
START = datetime(2024, 6, 4, 14, 30, tzinfo=NEW_YORK)
EPOCH = int(START.timestamp())
APPLE, ANDROID = "com.apple.quicktime.creationdate", "com.android.version"
ANY_TAG = {"movflags": "use_metadata_tags"}


@pytest.fixture
def dated(tmp_path):
    """Dates a minute of footage with that name and those tags."""

    def date(name, written=None, **tags):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        if written:
            os.utime(path, (written, written))
        return start_time(path, tags, 60, NEW_YORK)

    return date


def write_sidecar(path, taken=EPOCH, **more):
    path.write_text(json.dumps({"photoTakenTime": {"timestamp": str(taken)}, **more}), encoding="utf-8")


@pytest.mark.parametrize(
    "name",
    [
        "GMT20240604-183000_Recording_640x360", "cam_20240604T183000Z", "Standup-20240604_183000UTC-Meeting Recording",
        "cam_2024-06-04T20-30-00+0200", "cam_2024-06-04T11-30-00-07-00", "cam_20240604T113000-0700",
        "cam 2024-06-04T18_30_00.123Z", "abc-defg-hij (2024-06-04 at 11_30 GMT-7)", "20240605_000000 UTC+5.30",
        "Standup - 2024_06_04 11_30 PDT - Recording", "20240604_183000000_iOS",
        "Screen Recording 2024-06-04 at 2.30.00\u202fPM", "Captura 2024-06-04 a la(s) 2.30.00 p. m.",
        "Bildschirmaufnahme 2024-06-04 um 14.30.00", "屏幕录制2024-06-04 下午2.30.00", "2024-06-04 14.30.00 Amsterdam",
        "WhatsApp Video 2024-06-04 at 2.30.00 PM (1)", "signal-2024-06-04-14-30-00-123",
        "Desktop 2024.06.04 - 14.30.00.02.DVR", "vlc-record-2024-06-04-14h30m00s-door", "2024_0604_143000_001F",
        "NO20240604-143000-000123F", "20240604_143000-0001", "20240604_1430-1500", "202406041430",
        "240604_143000_001_FH", "240604_1430", "Voice 001_240604_143000", "240604143000",
        "ScreenRecording_06-04-2024 14-30-00_1", "04.06.2024 14.30", "Memo Jun 4, 2024 at 2.30 PM", "4 June 2024 14.30",
        f"{EPOCH}", f"FB_IMG_{EPOCH}123", f"door-{EPOCH}.123456-abc",
        "walk_20240604_142000-00.10.00.000-00.10.02.000-seg1",
        "walk_20240604_132000-01.00.00.000-01.30.00.000-00.10.00.000-00.11.00.000",
    ],
)  # fmt: skip
def test_a_name_is_read_whole(dated, name):
    found = dated(f"{name}.mp4")
    assert (found.moment.isoformat(), found.source) == (START.isoformat(), "file_name")


def test_a_short_year_is_not_taken_for_a_long_one(dated):
    found = dated("200612_101500_001_FH.MP4")
    assert (f"{found.moment:%F %T}", found.source) == ("2020-06-12 10:15:00", "file_name")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("IMG_20240604_0001", "date_only"), ("2024-06-04_2024-06-05", "date_only"),
        ("2024-06-04 1920x1080", "date_only"),
        ("2024-06-04 part 1.10", "date_only"), ("2024-06-04/000123", "date_only"), ("2024-06-04/IMG_1430", "date_only"),
        ("240604_0112", "file_time"), (f"Snapchat-{EPOCH}", "file_time"), (f"video{EPOCH}", "file_time"),
        ("3a121108-1215-4bcd-8123-0123456789ab", "file_time"),
    ],
)  # fmt: skip
def test_other_numbers_are_not_a_time_of_day(dated, name, source):
    assert dated(f"{name}.mp4").source == source


@pytest.mark.parametrize(
    "name",
    [
        "2024-06-04/18/door/30.00", "2024-06/04/14/door/30.00", "2024/06/04/14-30-00", "20240604/porch/143000",
        "2024-06-04/001/dav/14/14.30.00-14.35.00[M][0@0][0]", f"2024-06-04 14.30.00 Standup/video{EPOCH - 10**8}",
    ],
)  # fmt: skip
def test_dated_folders(dated, name):
    found = dated(f"{name}.mp4")
    assert (found.moment.isoformat(), found.source) == (START.isoformat(), "folder")


@pytest.mark.parametrize(
    ("days_later", "start", "source"),
    [(0, "06-04 14:30", "date_only"), (90, "06-04 00:00", "date_only"), (-2, "06-02 14:30", "file_time")],
)
def test_a_folder_with_only_a_date_cannot_be_older_than_it_says(dated, days_later, start, source):
    found = dated("2024-06-04 zoo/clip.mp4", written=EPOCH + 60 + days_later * 86400)
    assert (f"{found.moment:%m-%d %H:%M}", found.source) == (start, source)


@pytest.mark.parametrize(
    ("name", "tags", "start", "why"),
    [
        ("VID_20990604_143000", {}, "2099-06-04 14:30", "future"),
        ("clip", {"creation_time": "2099-06-04T18:30:00Z"}, "2099-06-04 14:30", "future"),
        ("20150101_000012_NF", {}, "2015-01-01 00:00", "never set"),
        ("GOPR0001", {"creation_time": "2016-01-01T00:03:00Z"}, "2016-01-01 00:03", "never set"),
        ("IMG_20240604_143000", {"exif": "2012:01:01 00:00:07"}, "2024-06-04 14:30", "never set"),
        ("19700101_000012_NF", {}, "2024-06-04 14:30", "never set"),
        ("VID_20240231_143000", {}, "2024-06-04 14:30", "impossible"),
        ("VID_20240310_023000", {}, "2024-03-10 03:30", "went forward"),
        ("VID_20241103_013000", {}, "2024-11-03 01:30", "went back"),
        ("cam_20240604_143000", {"creation_time": "2023-02-01T10:00:00Z"}, "2024-06-04 14:30", "says 2023-02-01 10:00"),
        ("cam_20240604_143000", {"creation_time": "2024-06-05T18:30:00Z"}, "2024-06-04 14:30", "says 2024-06-05 18:30"),
        ("cam_20240604T183000Z", {"creation_time": "2024-06-04T16:30:00Z"}, "2024-06-04 14:30", "creation tag says"),
        ("IMG_20240604_143000", {"exif": "2019:03:02 10:00:00"}, "2019-03-02 10:00", "name says 2024-06-04 14:30"),
        ("zoo 2024-06-04", {"creation_time": "2025-04-07T12:00:00Z"}, "2025-04-07 08:00", "name says 2024-06-04"),
        ("04-06-2024 14-30-00", {}, "2024-06-04 14:30", "day or the month"),
        ("040624_143000", {}, "2024-06-04 14:30", "first or last"),
        (f"cam_{EPOCH}", {}, "2024-06-04 14:30", "may not be a time"),
        ("2024-06-04 14.30.00/clip", {}, "2024-06-04 14:30", "only its folder"),
        ("VID_20240604_143000_Trim", {}, "2024-06-04 14:30", "cut from another"),
        ("a-00.10.00.000-00.11.00.000", {"creation_time": "2024-06-04T18:21:00Z", ANDROID: "14"}, "2024-06-04 14:30",
         "cut from another"),
    ],
)  # fmt: skip
def test_a_time_that_cannot_be_trusted_is_uncertain_and_says_why(dated, name, tags, start, why):
    found = dated(f"{name}.mp4", written=EPOCH + 60, **tags)
    assert (f"{found.moment:%F %H:%M}", is_uncertain(found.source)) == (start, True)
    assert why in found.doubt


@pytest.mark.parametrize(
    ("name", "tags", "start"),
    [
        ("cam_20240604_143000", {"creation_time": "2024-06-04T18:31:00Z"}, "06-04T14:30:00-04:00"),
        ("20240604_143000_NF", {"creation_time": "2024-06-04T14:30:00Z"}, "06-04T14:30:00-04:00"),
        ("cam_20240604T183000Z", {"creation_time": "2024-06-04T14:30:00Z"}, "06-04T14:30:00-04:00"),
        ("cam_20240604_143000", {"creation_time": "2024-06-04T05:30:01Z"}, "06-04T14:30:00+09:00"),
        ("cam_20240604_143000", {"creation_time": "1970-01-01T00:00:00Z"}, "06-04T14:30:00-04:00"),
        ("cam_20241103_013000", {"creation_time": "2024-11-03T06:30:00Z"}, "11-03T01:30:00-05:00"),
        ("cam_20241103_013000", {"creation_time": "2024-11-03T05:30:00Z"}, "11-03T01:30:00-04:00"),
        ("06-04-2024 14-30-00", {"creation_time": "2024-06-04T18:30:00Z"}, "06-04T14:30:00-04:00"),
        ("signal-2024-06-09-100000", {"creation_time": "2024-06-04T18:30:00Z"}, "06-04T14:30:00-04:00"),
        ("signal-2024-06-09-100000", {"exif": "2024:06:04 14:30:00"}, "06-04T14:30:00-04:00"),
        ("2024-06-04 14.29.00/clip", {"creation_time": "2024-06-04T18:30:00Z"}, "06-04T14:30:00-04:00"),
        ("PXL_20240604_053000123", {"exif": "2024:06:04 14:30:00"}, "06-04T14:30:00+09:00"),
        ("IMG_1", {APPLE: "2024-06-04T14:30:00-0400", "creation_time": "2025-04-07T12:00:00Z"}, "06-04T14:30:00-04:00"),
        ("IMG_1", {APPLE: "2024-01-01T00:00:30-0500"}, "01-01T00:00:30-05:00"),
        ("VID_20240604_142000-00.10.00.000-00.11.00.000", {"creation_time": "2024-06-04T18:51:00Z"},
         "06-04T14:30:00-04:00"),
        ("IMG_1-00.10.00.000-00.11.00.000", {APPLE: "2024-06-04T14:20:00-0400"}, "06-04T14:30:00-04:00"),
    ],
)  # fmt: skip
def test_sources_that_can_be_reconciled_leave_no_doubt(dated, name, tags, start):
    found = dated(f"{name}.mp4", **tags)
    assert (found.moment.isoformat(), is_uncertain(found.source), found.doubt) == (f"2024-{start}", False, "")


def test_a_doubt_is_listed_by_status(memory, tmp_path):
    tags = {"creation_time": "2023-02-01T10:00:00Z"}
    memory.index(path := write_video(tmp_path / "cam_20240604_143000.mp4", [("wall", 1)], metadata=tags), quick=True)
    assert memory.recordings()[0].uncertain
    assert "its creation tag says 2023-02-01 10:00 UTC" in memory.status().remarks[str(path)][0]


LONG = "A walk with the children along the river in the early evening"


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"), ("a.jpg", "a.json"), ("a.JPG", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.supplemental-me.json"), ("a.jpg", "a.jpg.s.json"), ("a.jpg", "a.jpg..json"),
        ("a(1).jpg", "a.jpg(1).json"), ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a(1).jpg.json"), ("a-edited(1).jpg", "a.jpg(1).json"),
        ("a-edited.jpg", "a.jpg.suppl.json"), ("a-modifie\u0301.jpg", "a.jpg.json"),
        ("a(1)-edited.jpg", "a.jpg(1).json"), ("a.MP4", "a.HEIC.supplemental-metadata.json"),
        (f"{LONG[:47]}.jpg", f"{LONG[:46]}.json"), (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json"),
        (f"{LONG[:44]}.jpg", f"{LONG[:44]}.j.json"),
    ],
)  # fmt: skip
def test_each_name_of_a_takeout_sidecar(dated, tmp_path, name, sidecar):
    write_sidecar(tmp_path / sidecar)
    found = dated(name)
    assert (found.moment.isoformat(), found.source) == (START.isoformat(), "sidecar")


def test_each_file_takes_its_own_sidecar(dated, tmp_path):
    write_sidecar(tmp_path / "a.jpg.json")
    write_sidecar(tmp_path / f"{LONG[:46]}.json", EPOCH + 1, title=f"{LONG} 1.jpg")
    write_sidecar(tmp_path / f"{LONG[:46]}(1).json", EPOCH + 2, title=f"{LONG} 2.jpg")
    assert [dated(f"{LONG} {number}.jpg").moment.second for number in (1, 2)] == [1, 2]
    assert {dated(name).source for name in ("a(1).jpg", "a-beach.jpg", "a.png", f"{LONG} 3.jpg")} == {"file_time"}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"photoTakenTime": {"timestamp": "0"}}', '{"photoTakenTime": {"timestamp": 1e99}}']
)
def test_a_sidecar_without_a_time_is_passed_over(dated, tmp_path, text):
    (tmp_path / "a.jpg.json").write_text(text, encoding="utf-8")
    assert dated("a.jpg").source == "file_time"


def test_a_sidecar_is_weighed_against_the_file(dated, tmp_path):
    write_sidecar(tmp_path / "a.jpg.json")
    assert dated("a.jpg", exif="2024:06:04 20:30:00").moment.isoformat() == "2024-06-04T20:30:00+02:00"
    assert "sidecar says 2024-06-04 18:30 UTC" in dated("a.jpg", exif="2021:02:03 08:00:00").doubt
    write_sidecar(tmp_path / "b.jpg.json", creationTime={"timestamp": str(EPOCH)})
    assert "uploaded" in dated("b.jpg").doubt


def test_a_sidecar_that_is_used_is_not_reported_as_skipped_but_is_imported(memory, tmp_path):
    (folder := tmp_path / "Takeout").mkdir()
    Image.new("RGB", (64, 64), "green").save(folder / "a.jpg")
    write_sidecar(folder / "a.jpg.supplemental-metadata.json")
    (folder / "a.json").write_text("{}", encoding="utf-8")
    assert list(memory.index(folder, quick=True).skipped) == [str(folder / "a.json")]
    assert memory.recordings()[0].start == START
    assert len(import_card(folder, tmp_path / "copy").copied) == 3


def test_exif_with_a_blank_offset(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({0x9003: "2024:06:04 14:30:00", 0x9011: "   :  "})
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert probe(tmp_path / "a.jpg", NEW_YORK).start == EPOCH


@pytest.mark.parametrize("stamp", [b"2024-06-0414:30:00", b"2024:06:0414-30-00"])
def test_broadcast_wav(tmp_path, stamp):
    with wave.open(str(path := tmp_path / "ZOOM0001.WAV"), "w") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(bytes(16000))
    chunks = b"WAVE" + struct.pack("<4sI320x18s264x", b"bext", 602, stamp) + path.read_bytes()[12:]
    path.write_bytes(struct.pack("<4sI", b"RIFF", len(chunks)) + chunks)
    found = probe(path, NEW_YORK)
    assert (found.start, found.time_source) == (EPOCH, "broadcast_wav")


def android_video(path, captured, seconds):
    """Two seconds at five frames a second, tagged with the end of the real `seconds`."""
    end = datetime.fromtimestamp(EPOCH + seconds, timezone.utc)
    tags = {ANDROID: "14", "com.android.capture.fps": captured, "creation_time": f"{end:%FT%TZ}"}
    return write_video(path, [("wall", 2)], metadata=tags, muxing=ANY_TAG)


@pytest.mark.parametrize(
    ("captured", "seconds"), [("0.25", 40), ("100", 0.1), ("5", 2), ("30", 2), ("0", 2), ("nan", 2), ("fast", 2)]
)
def test_android_states_the_rate_of_a_time_lapse_or_slow_motion(tmp_path, captured, seconds):
    found = probe(android_video(tmp_path / "clip.mp4", captured, seconds), NEW_YORK)
    assert (found.start, found.remarks) == (EPOCH, ())
    assert (found.duration, found.speed) == pytest.approx((seconds, seconds / 2))


def test_a_time_lapse_with_sound_or_subtitles_is_remarked_on(tmp_path):
    path = android_video(tmp_path / "clip.mp4", "0.25", 40)
    (subtitles := tmp_path / "clip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n", encoding="utf-8")
    assert "not at their true times" in probe(subtitles, NEW_YORK).remarks[-1]
    with av.open(str(path)) as silent, av.open(str(tmp_path / "loud.mp4"), "w", options=ANY_TAG) as out:
        out.metadata.update(silent.metadata)
        video, sound = out.add_stream_from_template(silent.streams.video[0]), out.add_stream("aac", 8000, layout="mono")
        for packet in (each for each in silent.demux() if each.size):
            packet.stream = video
            out.mux(packet)
        hush = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        hush.sample_rate, hush.pts = 8000, 0
        out.mux([*sound.encode(hush), *sound.encode(None)])
    found = probe(tmp_path / "loud.mp4", NEW_YORK)
    assert (found.start, found.speed, round(found.duration)) == (EPOCH, 1, 2)
    assert found.remarks == ("it is a time-lapse that covers 40 s, but is timed as it plays",)


@pytest.mark.parametrize(
    ("seconds", "speed", "varies"),
    [([-2, 10, 20, 30, 40], 10, False), ([0, 1, 20, 21, 22], 1, False), ([0, 5, 10, 110, 155], 50, True)],
)
def test_a_gopro_timewarp_is_timed_by_its_gps(tmp_path, monkeypatch, seconds, speed, varies):
    fixes = [Fix(offset, START + timedelta(seconds=each)) for offset, each in enumerate(seconds)]
    monkeypatch.setattr(time_lapse, "gps_fixes", lambda _: iter(fixes))
    with open_media(write_video(tmp_path / "GX010001.MP4", [("wall", 1)])) as container:
        pace = time_lapse.pace_of(container, {})
    assert (pace.speed, bool(pace.remarks)) == (speed, varies)
