from datetime import timezone

import av
import numpy as np
import pytest
from scripted import thing_in, write_video

from egoscout.errors import NotARecordingError
from egoscout.media import pictures
from egoscout.media.audio import read_sound
from egoscout.media.probe import probe
from egoscout.media.video import frames_at, sample_frames

UTC = timezone.utc
SCENES = [("apple", 7), ("frog", 7), ("keys", 7)]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mp4", "libx264", {}), ("a.mkv", "libx265", {"x265-params": "log-level=0"}), ("a.ts", "libx264", {}),
     ("a.mp4", "libx264", {"x264-params": "open-gop=1"})],
)  # fmt: skip
def test_skipping_packets_gives_the_same_frames_as_decoding_all(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, SCENES, keyframe_every=40, codec=codec, options=options)
    with av.open(str(path)) as container:
        every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    wanted = [0, 3.1, 7.9, 8.0, 15.9, 20.9]
    frames = frames_at(path, wanted, longest_side=96)
    assert [round(frame.offset * 5) for frame in frames] == [int(offset * 5) for offset in wanted]
    for frame in frames:
        assert np.abs(frame.picture.astype(int) - every[round(frame.offset * 5)]).mean() < 2


def test_sampling_does_not_depend_on_keyframes(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES, keyframe_every=1000)
    frames = list(sample_frames(path, 0, 21, 7, longest_side=96))
    assert [thing_in(frame.picture) for frame in frames] == ["apple", "frog", "keys"]


def test_a_covered_lens_is_blank_and_exposure_is_no_change():
    scene = np.random.default_rng(0).integers(40, 200, (8, 8, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    assert pictures.is_blank(scene // 16)
    assert not pictures.is_blank(scene)
    assert pictures.change(scene, scene + 30) == 0
    assert pictures.change(scene, scene[::-1].copy()) > 0.3


def test_every_real_camera_file_gives_a_picture_or_sound(shared):
    for path in (shared / "cameras").iterdir():
        if path.suffix == ".srt":
            with pytest.raises(NotARecordingError, match="flight data"):
                probe(path, UTC)
        elif path.suffix != ".txt" and (found := probe(path, UTC)).kind == "video":
            assert frames_at(path, [found.duration / 2], longest_side=64)[0].picture.std() > 0, path.name


def test_sound_is_read_from_the_middle_of_a_cameras_avi(shared):
    path = shared / "cameras" / "camera_mjpeg.AVI"
    whole, part = read_sound(path, 0, 2), read_sound(path, 1, 2)
    assert np.corrcoef(whole[-len(part) :], part)[0, 1] > 0.99
