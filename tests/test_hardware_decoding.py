"""Video on a stand-in for decoding hardware, which fails in each way that FFmpeg's can."""

import errno
import math
from contextlib import contextmanager
from types import SimpleNamespace

import av
import numpy as np
import pytest
from scripted import write_video

from egoscout.errors import UnreadableFileError
from egoscout.media import container, video
from egoscout.media.video import frames_at, hardware_decoder, hardware_present, sample_frames

SCENES = [("apple", 7), ("frog", 7), ("keys", 7)]
FAILURES = {
    "external": av.ExternalError(-542398533, "Generic error in an external library"),
    "invalid": av.InvalidDataError(-1094995529, "Invalid data found when processing input"),
    "io": OSError(errno.EIO, "Input/output error"),
    "silent": None,
}


class StandIn:
    def __init__(self, real, **changes):
        self.__dict__.update(changes, real=real)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __setattr__(self, name, value):
        setattr(self.real, name, value)


def copied_back(frame):
    """As PyAV 17 and older give a hardware frame: its pixels and its time, and no tags."""
    bare = av.VideoFrame(frame.width, frame.height, frame.format.name.replace("yuvj", "yuv"))
    for source, target in zip(frame.planes, bare.planes, strict=True):
        rows, into = (np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in (source, target))
        width = min(rows.shape[1], into.shape[1])
        into[:, :width] = rows[:, :width]
    bare.pts = frame.pts
    return bare


class Hardware:
    good_packets, failure, opens, packets = math.inf, None, True, 0

    def decode(self, codec, packet):
        self.packets += 1
        frames = codec.decode(packet)
        if self.packets <= self.good_packets and not any(frame.is_corrupt for frame in frames):
            return [copied_back(frame) for frame in frames]
        if self.failure:
            raise self.failure
        return []


@pytest.fixture
def hardware(monkeypatch):
    if not (kinds := [each.device_type.name for each in av.Codec("h264").hardware_configs]):
        pytest.skip("this PyAV knows of no decoding hardware")
    hardware, open_media, seek, choose = Hardware(), container.open_media, container.seek, container.video_stream

    @contextmanager
    def opened(path, accelerator=None):
        with open_media(path) as real:
            if accelerator and not hardware.opens:
                raise FAILURES["external"]
            yield StandIn(real, demux=lambda stream: real.demux(stream.real)) if accelerator else real

    def video_stream(media):
        if not isinstance(media, StandIn):
            return choose(media)
        codec = (stream := choose(media)).codec_context
        return StandIn(stream, codec_context=StandIn(codec, decode=lambda packet: hardware.decode(codec, packet)))

    monkeypatch.setattr(container, "open_media", opened)
    monkeypatch.setattr(container, "video_stream", video_stream)
    monkeypatch.setattr(container, "seek", lambda media, stream, at: seek(media, getattr(stream, "real", stream), at))
    monkeypatch.setattr(video, "hardware_present", lambda: kinds[:1])
    monkeypatch.setattr(video, "_failed_on", {})
    return hardware


def sampled(path, hardware):
    frames = sample_frames(path, 1, 21, 1.5, longest_side=96, hardware=hardware)
    return [(frame.offset, frame.picture.tobytes()) for frame in frames]


@pytest.mark.parametrize("good_packets", [0, 25])
@pytest.mark.parametrize("failure", [*FAILURES, "opening"])
def test_failing_hardware_loses_and_repeats_no_frame(hardware, tmp_path, caplog, failure, good_packets):
    first, second = (write_video(tmp_path / name, SCENES) for name in ("a.mp4", "b.mp4"))
    hardware.good_packets, hardware.failure, hardware.opens = good_packets, FAILURES.get(failure), failure != "opening"
    expected = sampled(first, False)
    assert len(expected) == 14 and hardware_decoder(first)
    assert sampled(first, True) == expected and hardware_decoder(first) is None
    assert [frame.offset for frame in frames_at(second, [3, 9], longest_side=96, hardware=True)] == [3, 9]
    (warning,) = caplog.records
    assert warning.levelname == "WARNING" and "a.mp4" in warning.message


def test_sound_hardware_decodes_alone_and_says_nothing(hardware, tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", SCENES)
    assert sampled(path, True) == sampled(path, False) and hardware.packets > 25
    assert hardware_decoder(path) and not caplog.records


def test_a_codec_that_no_hardware_knows_is_no_failure(hardware, tmp_path, caplog):
    path = write_video(tmp_path / "a.avi", SCENES, codec="msmpeg4v2", options={"sc_threshold": "1000000000"})
    assert sampled(path, True) == sampled(path, False) and not hardware.packets and not caplog.records


@pytest.mark.parametrize("damage", [slice(0, 4), slice(-40, None)], ids=["refused", "concealed"])
def test_damage_is_not_blamed_on_the_hardware(hardware, tmp_path, caplog, damage):
    path, hardware.failure = write_video(tmp_path / "a.mp4", SCENES), FAILURES["external"]
    whole, data = sampled(path, False), bytearray(path.read_bytes())
    with av.open(str(path)) as media:
        keyframe = next(packet for packet in media.demux() if packet.is_keyframe and packet.pts)
        for at in range(keyframe.pos, keyframe.pos + keyframe.size)[damage]:
            data[at] = 0xFF if damage.stop else 0
    path.write_bytes(data)
    assert sampled(path, True) == sampled(path, False) != whole
    path.write_bytes(data[:300])
    with pytest.raises(UnreadableFileError, match="damaged"):
        sampled(path, True)
    assert hardware.packets and not video._failed_on and not caplog.records


def assert_shown_alike(path, hardware):
    (there,), (here,) = (frames_at(path, [0.1], longest_side=128, hardware=each) for each in (True, False))
    assert hardware.packets and not video._failed_on and there.picture.shape == here.picture.shape
    assert np.abs(there.picture.astype(int) - here.picture).mean() < 0.5
    return there.picture


@pytest.mark.parametrize(
    "tags", ["fullrange=on", "colormatrix=bt709", "transfer=smpte2084:colormatrix=bt2020nc", "transfer=arib-std-b67"]
)
def test_colours_survive_the_hardware(hardware, tmp_path, tags):
    assert_shown_alike(write_video(tmp_path / "a.mp4", SCENES, options={"x264-params": tags}), hardware)


def test_hdr_is_tone_mapped_on_any_pyav(tmp_path):
    plain, hdr = (
        frames_at(write_video(tmp_path / "a.mp4", SCENES, options=options), [0], longest_side=96)[0].picture
        for options in ({}, {"x264-params": "transfer=smpte2084"})
    )
    assert np.abs(plain.astype(int) - hdr).mean() > 10


def test_a_turned_camera_is_upright_on_the_hardware(hardware, tmp_path):
    data = bytearray((path := write_video(tmp_path / "a.mp4", SCENES)).read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    path.write_bytes(data)
    assert assert_shown_alike(path, hardware).shape == (96, 64, 3)


@pytest.mark.parametrize("name", ["android_hevc.mp4", "hdr10_pq.mp4", "iphone14pro_dolbyvision.MOV", "gopro_max.mp4"])
def test_real_cameras_look_the_same_on_the_hardware(hardware, shared, name):
    assert_shown_alike(shared / "cameras" / name, hardware)


@pytest.mark.parametrize("failure", ["external", "invalid", "silent", "none"])
def test_only_hardware_that_decodes_is_reported(monkeypatch, caplog, failure):
    hardware, codec = Hardware(), av.CodecContext.create("h264", "r")
    hardware.good_packets, hardware.failure = math.inf if failure == "none" else 0, FAILURES.get(failure)
    opened = StandIn(codec, is_hwaccel=True, decode=lambda packet: hardware.decode(codec, packet))
    monkeypatch.setattr(video, "hwdevices_available", lambda: ["cuda", "drm"])
    monkeypatch.setattr(av, "CodecContext", SimpleNamespace(create=lambda *_: opened))
    assert (hardware_present.__wrapped__(), len(caplog.records)) == ((["cuda"], 0) if failure == "none" else ([], 1))
