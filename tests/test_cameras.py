"""True start times, and pictures as each camera meant them."""

import os
import struct
from datetime import datetime, timezone
from fractions import Fraction
from zoneinfo import ZoneInfo

import av
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from scripted import THINGS, thing_in, write_tone, write_video

from egoscout.media import pictures
from egoscout.media.avchd import recorded_time
from egoscout.media.gopro import gps_time
from egoscout.media.probe import probe
from egoscout.media.start_time import start_time
from egoscout.media.video import frames_at, sample_frames
from egoscout.time import at_offset, is_uncertain

PARIS = ZoneInfo("Europe/Paris")
APPLE, SAMSUNG = "com.apple.quicktime.creationdate", "com.samsung.android.utc_offset"
ANY_TAG = {"movflags": "use_metadata_tags"}


def began(path):
    found = probe(path, PARIS)
    return at_offset(found.start, found.utc_offset).isoformat(timespec="seconds"), found.time_source


def created(time, **more):
    return {"creation_time": f"2024-03-04T{time}Z", **more}


@pytest.mark.parametrize(
    ("name", "tags", "start", "source"),
    [
        ("IMG_1234.MOV", created("08:21:00", **{APPLE: "2024-03-04T17:15:00+0900"}), "17:15:00+09:00", "tag"),
        ("video-297_singular_display.mov", {APPLE: "2024-03-04T07:15:00Z"}, "08:15:00+01:00", "tag"),
        ("GX010042.MP4", created("08:15:00", firmware="H19.03.02.00.00"), "08:15:00+01:00", "creation_time"),
        ("GOPR0042.MP4", created("08:15:00"), "08:15:00+01:00", "creation_time"),
        ("GX010042.MP4", created("08:15:00", firmware="H23.01.02.10.00"), "09:15:00+01:00", "creation_time"),
        ("GX020042.MP4", created("08:15:00"), "08:16:00+01:00", "lone_chapter"),
        ("PXL_20240304_081500123.mp4", created("08:16:00"), "09:15:00+01:00", "file_name"),
        ("20240304_081500.mp4", {SAMSUNG: "-0500"}, "08:15:00-05:00", "file_name"),
        ("VID_20240304_081500.mp4", created("02:46:01"), "08:15:00+05:30", "file_name"),
        ("VID_20240304_081500.mp4", created("11:22:33"), "08:15:00+01:00", "file_name"),
        ("renamed.mp4", created("07:16:00", **{"com.android.version": "14"}), "08:15:00+01:00", "creation_time"),
        ("DJI_20240304081500_0001_D.MP4", created("00:15:00"), "08:15:00+08:00", "file_name"),
        ("VID_20240304_081500_00_001.mp4", created("08:16:00"), "08:15:00+01:00", "file_name"),
        ("Axon_Body_3_Video_2024-03-04_0815_X60AE180D.mp4", {}, "08:15:00+01:00", "file_name"),
        ("2024-03-04 08.15.00 PM.mp4", {}, "20:15:00+01:00", "file_name"),
        ("DAY64_A1_JAKE_08150010.mp4", {}, "08:15:00+01:00", "day_number"),
        ("clip.mp4", created("07:15:00"), "08:15:00+01:00", "creation_time"),
        ("VID-20240304-WA0001.mp4", {}, "00:00:00+01:00", "date_only"),
    ],
)  # fmt: skip
def test_each_makers_rule(tmp_path, name, tags, start, source):
    (tmp_path / name).touch()
    found = start_time(tmp_path / name, tags, 60, PARIS)
    assert (found.moment.isoformat(timespec="seconds"), found.source) == (f"2024-03-04T{start}", source)


@pytest.mark.parametrize("unset", ["1904-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "0000-00-00 00:00:00", ""])
def test_an_unset_clock_counts_as_missing_and_arrival_is_never_certain(tmp_path, unset):
    (path := tmp_path / "clip.mp4").touch()
    os.utime(path, (1_700_000_060, 1_700_000_060))
    found = start_time(path, {"creation_time": unset}, 60, PARIS)
    assert (found.moment.timestamp(), is_uncertain(found.source)) == (1_700_000_000, True)


def test_an_uncertain_time_is_marked_wherever_it_is_shown(scout, tmp_path):
    scout("index", write_video(tmp_path / "clip.mp4", [("keys", 10)]))
    for command in (["recordings"], ["search", "keys"], ["ask", "Where are my keys?"], ["status"]):
        assert "uncertain" in scout(*command)[1], command


def test_footage_shot_abroad_stays_on_its_own_day(memory, tmp_path):
    tags = {APPLE: "2024-03-05T07:00:00+0900"}
    memory.index(write_video(tmp_path / "IMG_1.MOV", [("frog", 5)], metadata=tags, muxing=ANY_TAG))
    assert memory.search("frog")[0].start.isoformat() == "2024-03-05T07:00:00+09:00"
    assert list(memory.status().hours_by_day) == ["2024-03-05"]


def field(key, kind, value):
    return struct.pack(">4scBH", key, kind, 1, len(value)) + value + bytes(-len(value) % 4)


def test_gps_time_needs_a_fix():
    def packet(*fields):
        return field(b"DEVC", b"\0", field(b"STRM", b"\0", b"".join(fields)))

    time, moment = field(b"GPSU", b"U", b"240304071500.500"), datetime(2024, 3, 4, 7, 15, 0, 500000, timezone.utc)
    assert gps_time(packet(field(b"GPSF", b"L", b"\0\0\0\3"), time)) == moment
    assert gps_time(packet(field(b"GPSF", b"L", bytes(4)), time)) is None
    assert gps_time(packet(field(b"GPS9", b"?", struct.pack(">7l2H", *[0] * 5, 8829, 26_100_500, 100, 3)))) == moment
    assert gps_time(packet(time)[:20]) is None


@pytest.mark.parametrize(
    ("clock", "start"), [("2024-03-04T02:15:10Z", "02:15:10-05:00"), ("2016-01-01T00:00:00Z", "08:15:00+01:00")]
)
def test_gps_gives_the_zone_of_a_good_clock_and_overrules_a_bad_one(tmp_path, clock, start):
    gps = datetime(2024, 3, 4, 7, 15, tzinfo=timezone.utc)
    found = start_time(tmp_path / "GX010001.MP4", {"creation_time": clock}, 60, PARIS, gps)
    assert (found.moment.isoformat(), found.source) == (f"2024-03-04T{start}", "gps")


@pytest.mark.parametrize("names", [("GX010042", "GX020042", "GX030042"), ("GOPR0042", "GP010042", "GP020042")])
def test_chapters_follow_each_other_in_whatever_order_they_arrive(memory, tmp_path, names):
    for name, seconds in reversed(list(zip(names, (7, 5, 3), strict=True))):
        memory.index(
            write_video(tmp_path / f"{name}.MP4", [("wall", seconds)], metadata=created("08:00:00")), quick=True
        )
    assert [(each.start.second, each.uncertain) for each in memory.recordings()] == [
        (0, False),
        (7, False),
        (12, False),
    ]


def test_the_time_inside_an_avchd_stream():
    mark = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
    # The encoder puts a 3 after two zero bytes.
    assert recorded_time(mark + bytes.fromhex("02 182b202403 190400000301")).isoformat() == "2024-03-04T00:00:01-05:30"
    assert recorded_time(mark + b"\xff\x18") is None


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("gopro_max.mp4", "2019-11-18T15:45:32-08:00"),
        ("gopro_hero5_karma.mp4", "2017-04-17T21:27:57+02:00"),
        ("iphone14pro_dolbyvision.MOV", "2023-05-09T12:41:46+01:00"),
        ("iphone6_h264.mov", "2019-07-24T11:25:40+03:00"),
        ("android_hevc.mp4", "2023-04-28T19:52:17+02:00"),
        ("hdr10_pq.mp4", "2021-11-11T14:14:03+01:00"),
        ("sony_a7m3_avchd.mts", "2019-04-24T22:24:00+02:00"),
        ("iphone4.jpg", "2011-01-13T14:33:39+01:00"),
        ("camera_mjpeg.AVI", "2020-08-28"),
        ("pixel7_no_time.mp4", ""),
        ("audio_only_alac.m4a", ""),
    ],
)
def test_real_camera_files(shared, name, start):
    found, source = began(shared / "cameras" / name)
    assert found.startswith(start)
    assert is_uncertain(source) == ("T" not in start)


def test_a_heic_photo_is_dated_and_found(memory, tmp_path):
    pillow_heif.register_heif_opener()
    photo, exif = Image.new("RGB", (64, 64), THINGS["frog"]), Image.Exif()
    photo.paste("white", (0, 0, 8, 64))
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Apple", "iPhone 15"
    exif.get_ifd(ExifTags.IFD.Exif).update({0x9003: "2024:03:04 08:15:00", 0x9011: "+09:00"})
    photo.save(tmp_path / "IMG_1.HEIC", "HEIF", exif=exif.tobytes())
    memory.index(tmp_path / "IMG_1.HEIC")
    assert memory.search("frog")[0].start.isoformat() == "2024-03-04T08:15:00+09:00"
    assert memory.recordings()[0].camera == "Apple iPhone 15"


def test_a_rotated_video_is_turned_upright(tmp_path):
    data = bytearray(write_video(tmp_path / "a.mp4", [("wall", 1)]).read_bytes())
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "a.mp4").write_bytes(data)
    picture = frames_at(tmp_path / "a.mp4", [0], longest_side=96)[0].picture
    # A quarter turn clockwise takes the bar from the left edge to the top.
    assert (picture.shape[:2], picture[:6].min() > 200) == ((96, 64), True)


@pytest.mark.parametrize(("transfer", "white"), [(16, 148), (18, 191)])
def test_hdr_white_is_bright_and_its_shadows_dark(transfer, white):
    mapped = pictures.tone_map(np.array([[[white] * 3, [25] * 3]], np.uint8), transfer)
    assert mapped[0, 0].min() > 215
    assert mapped[0, 1].max() < 40


def test_variable_frame_rate_with_the_video_track_second(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as out:
        sound, stream = out.add_stream("flac", 8000, layout="mono"), out.add_stream("libx264", 10, width=96, height=64)
        for tenth in [*range(20), 100, 200, 201]:
            frame = av.VideoFrame.from_ndarray(
                np.full((64, 96, 3), THINGS["frog" if tenth == 100 else "apple"], np.uint8)
            )
            frame.pts, frame.time_base = tenth, Fraction(1, 10)
            out.mux(stream.encode(frame))
        out.mux([*stream.encode(None), *sound.encode(None)])
    frames = sample_frames(path, 0, 21, 2, longest_side=96)
    assert [frame.offset for frame in frames if thing_in(frame.picture) == "frog"] == [10]


def test_two_cameras_at_once_are_both_searchable_and_counted_once(memory, tmp_path):
    for name, thing in (("VID_20240304_080000", "apple"), ("DJI_20240304080000_0001_D", "frog")):
        memory.index(write_video(tmp_path / f"{name}.mp4", [(thing, 36)]))
    assert "VID_" in memory.ask("Where was the apple?").text
    assert "DJI_" in memory.ask("Where was the frog?").text
    assert memory.status().hours_by_day == {"2024-03-04": pytest.approx(0.01)}


def test_audio_alone_is_searchable(memory, tmp_path):
    memory.index(write_tone(tmp_path / "20240304_080000.wav", 3))
    assert "remark2" in memory.search("remark2")[0].text
