"""Nothing in a video, sound file or photo is dropped in silence."""

import io
import struct
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from scripted import thing_in, write_video

from egoscout.errors import UnreadableFileError
from egoscout.ingest.doubled_speech import said_once
from egoscout.media import container
from egoscout.media.audio import read_sound, read_tracks
from egoscout.media.pictures import read_photo
from egoscout.media.tracks import length_of, remarks_on
from egoscout.media.video import frames_at, sample_frames
from egoscout.models.interfaces import Utterance

RATE = 16000
FAST = {"aac_coder": "fast"}


def noise(seconds, *loud, seed=0):
    """Silence, but for the given seconds."""
    samples = np.random.default_rng(seed).uniform(-0.3, 0.3, (seconds, RATE)).astype(np.float32)
    return (samples * np.isin(np.arange(seconds), loud)[:, None]).ravel()


def loud_seconds(sound):
    return np.flatnonzero(np.abs(sound).reshape(-1, RATE).mean(axis=1) > 0.02).tolist()


def write(path, *tracks, codec="pcm_s16le", pictures=0, seconds=0, options=None, muxing=None):
    """Mono sound tracks and noisy picture tracks, a second at a time."""
    with av.open(str(path), "w", options=muxing or {}) as out:
        videos = [out.add_stream("mpeg4", 5, {"g": "5"}, width=64, height=48) for _ in range(pictures)]
        sounds = [out.add_stream(codec, RATE, options or {}, layout="mono") for _ in tracks]
        for second in range(seconds or len(tracks[0]) // RATE):
            for stream, number in ((stream, 5 * second + step) for stream in videos for step in range(5)):
                pixels = np.random.default_rng(number).integers(0, 255, (48, 64, 3), np.uint8)
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = number, Fraction(1, 5)
                out.mux(stream.encode(frame))
            for stream, track in zip(sounds, tracks, strict=True):
                frame = av.AudioFrame.from_ndarray(track[None, second * RATE :][:, :RATE].copy(), "flt", "mono")
                frame.sample_rate, frame.pts = RATE, second * RATE
                out.mux(stream.encode(frame))
        for stream in videos + sounds:
            out.mux(stream.encode(None))
    return path


def write_channels(path, *channels):
    with wave.open(str(path), "w") as out:
        out.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        out.writeframes((np.stack(channels, axis=1) * 32767).astype("<i2").tobytes())
    return path


def patch(path, after, skip, new):
    data = bytearray(path.read_bytes())
    at = data.rindex(after) + skip
    data[at : at + len(new)] = new
    path.write_bytes(data)
    return path


def indexed(memory, path):
    """The seconds at which speech was heard, and the remarks."""
    assert not memory.index(path, quick=True).failed
    recording, remarks = memory.library.recordings.get(1), memory.library.recordings.remarks()
    lines = memory.library.texts.within(recording.span)
    return [round(line.start - recording.start) for line in lines], [text for _, text in remarks]


@pytest.mark.parametrize("loud", [(0, 1, 2, 3, 4, 5, 28), (20, 21, 22, 23, 24, 25, 28)], ids=["longer", "shorter"])
@pytest.mark.parametrize(
    ("name", "codec", "options", "muxing"),
    [
        ("a.mp3", "libmp3lame", {"flags": "+qscale", "global_quality": "236"}, {"write_xing": "0"}),
        ("a.aac", "aac", FAST, {}),
    ],
)
def test_a_length_guessed_from_the_bit_rate_is_not_believed(tmp_path, name, codec, options, muxing, loud):
    path = write(tmp_path / name, noise(30, *loud), codec=codec, options=options, muxing=muxing)
    with av.open(str(path)) as media:
        assert abs(media.duration / av.time_base - 30) > 3
    assert length_of(path) == pytest.approx(30, abs=0.2) and not remarks_on(path)
    assert loud_seconds(read_sound(path, 27, 30)) == [1]


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.opus", "libopus"), ("a.aac", "aac")])
def test_sound_files_that_were_joined_are_read_through(tmp_path, name, codec):
    parts = [write(tmp_path / name, sound, codec=codec).read_bytes() for sound in (noise(6, 1), noise(4, 2))]
    (path := tmp_path / name).write_bytes(b"".join(parts))
    assert length_of(path) == pytest.approx(10, abs=0.3)
    assert np.abs(read_sound(path, 7, 10)).reshape(3, -1).mean(axis=1).argmax() == 1
    assert loud_seconds(read_sound(path, 8.4, 9.4)) == [0] and not loud_seconds(read_sound(path, 6, 8))


def test_a_tag_in_the_middle_of_raw_aac_does_not_shift_later_sound(tmp_path):
    parts = [
        write(tmp_path / "a.aac", sound, codec="aac", options=FAST).read_bytes()
        for sound in (noise(2, 0, 1), noise(6, 0, 1, 2, 4))
    ]
    (path := tmp_path / "a.aac").write_bytes((b"ID3\x04\0\0\0\0\x1f\0" + bytes(31 * 128)).join(parts))
    assert length_of(path) == pytest.approx(8.2, abs=0.1) and not remarks_on(path)
    assert np.abs(read_sound(path, 5.2, 8.2)).reshape(3, -1).mean(axis=1) == pytest.approx([0, 0.13, 0], abs=0.03)


@pytest.mark.parametrize("stated", [0, 2 * RATE])
def test_a_wav_whose_header_was_never_finished_is_heard_to_its_end(tmp_path, memory, stated):
    path = patch(write_channels(tmp_path / "a.wav", noise(6, 0, 4)), b"data", 4, struct.pack("<I", stated))
    assert length_of(path) == 6 and loud_seconds(read_sound(path, 3, 6)) == [1]
    assert indexed(memory, path) == ([0, 4], [])


@pytest.mark.parametrize("tag", [b"id3 " + struct.pack("<I", 50_000), b"ID3\x03\0\0\0\0"])
def test_a_tag_after_a_wavs_sound_is_not_sound(tmp_path, tag):
    path = write_channels(tmp_path / "a.wav", noise(2, 0))
    path.write_bytes(path.read_bytes() + tag + b"x" * 50_000)
    assert length_of(path) == 2


def test_an_unfinished_aiff_is_named(tmp_path):
    path = write(tmp_path / "a.aiff", noise(3, 1, 2), codec="pcm_s16be")
    assert not remarks_on(path)
    path.write_bytes(path.read_bytes() + bytes(range(256)) * 100)
    assert "never finished" in remarks_on(path)[0]


def test_only_the_end_of_an_intact_video_is_read_for_its_length(tmp_path, monkeypatch):
    path, packets, read = write_video(tmp_path / "a.mp4", [("wall", 40)]), container.packets, []
    monkeypatch.setattr(container, "packets", lambda *given: (read.append(each) or each for each in packets(*given)))
    assert length_of(path) == 40 and 0 < len(read) < 30


def test_a_video_that_is_cut_short_is_named(tmp_path):
    path = write(tmp_path / "a.mkv", pictures=1, seconds=10)
    assert not remarks_on(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut short" in remarks_on(path)[0] and length_of(path) == 10


def test_a_matroska_file_that_was_never_closed_has_its_true_length(tmp_path):
    path = write(tmp_path / "a.mkv", noise(6, 5), pictures=1, muxing={"live": "1"})
    assert length_of(path) == pytest.approx(6, abs=0.01) and not remarks_on(path)


def test_transport_streams_that_were_joined_are_named(tmp_path):
    path = write_video(tmp_path / "a.ts", [("wall", 10)])
    assert not remarks_on(path)
    path.write_bytes(path.read_bytes() * 2)
    assert "clock starts again" in remarks_on(path)[0]


def test_channels_that_cancel_are_heard(tmp_path):
    voice, flipped = noise(4, 0, 2), np.repeat([1, 1, -0.9, -0.9], RATE)
    sound = read_sound(write_channels(tmp_path / "a.wav", voice, voice * flipped), 0, 4)
    assert loud_seconds(sound) == [0, 2] and np.corrcoef(sound, voice)[0, 1] > 0.99


@pytest.mark.parametrize("count", [6, 9])
def test_every_channel_of_a_field_recorder_is_heard(tmp_path, count):
    path = write_channels(tmp_path / "a.wav", *(noise(count, second) for second in range(count)))
    assert loud_seconds(read_sound(path, 0, count)) == list(range(count))


def test_every_sound_track_is_heard_and_shared_words_come_once(tmp_path, memory):
    path = write(tmp_path / "a.mkv", noise(6), noise(6, 1, 3), noise(6, 3, 5, seed=1))
    assert indexed(memory, path) == ([1, 3, 5], [])
    assert loud_seconds(read_sound(path, 0, 6)) == [1, 3, 5]


def test_a_track_that_repeats_another_is_not_transcribed(tmp_path):
    voice = noise(4, 1, 2)
    tracks = voice, -0.5 * np.roll(voice, 700), voice + noise(4, 3, seed=1)
    assert [loud_seconds(each) for each in read_tracks(write(tmp_path / "a.mkv", *tracks), 0, 4)] == [[1, 2], [1, 2, 3]]


def test_a_sentence_is_taken_from_the_nearest_microphone():
    far = [
        Utterance(0, 4, "The spare key is under the map. I will tell Ana."),
        Utterance(5, 6, "The car is in the yard."),
    ]
    near = [Utterance(0, 2, "The spare key is under the mat."), Utterance(5, 6, "The key is in the bowl.")]
    lines = said_once([0.2 * noise(6, *range(6)), noise(6, 0, 1, 5)], [far, near])
    assert [line.text for line in lines] == [near[0].text, "I will tell Ana.", near[1].text, far[1].text]


@pytest.mark.parametrize(
    ("tracks", "tag", "remark"),
    [(1, b"apac", "only sound track (apac)"), (2, b"apac", ""), (2, b"zzzz", "track 2 (zzzz)")],
)
def test_sound_that_cannot_be_decoded_is_named(tmp_path, memory, tracks, tag, remark):
    path = patch(write(tmp_path / "a.mov", *[noise(2, 1)] * tracks, pictures=1), b"sowt", 0, tag)
    heard, remarks = indexed(memory, path)
    assert heard == [1] * (tracks - 1) and [remark in each for each in remarks] == [True] * bool(remark)


def test_a_second_lens_is_named(tmp_path, memory):
    (folder := tmp_path / "card").mkdir()
    write(tmp_path / "a.mp4", pictures=2, seconds=1).rename(folder / "VID_20240604_143000_00_001.insv")
    (remark,) = indexed(memory, folder)[1]
    assert "picture track 2 is not indexed" in remark


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.aac", "aac"), ("a.mp3", "libmp3lame"), ("a.mka", "flac"), ("a.ts", "mp2")]
)
def test_sound_after_damage_is_heard_and_the_damage_is_named(tmp_path, memory, name, codec):
    path = write(tmp_path / name, noise(16, *range(16)), codec=codec, options=FAST)
    heard, remarks = indexed(memory, damaged(path))
    assert heard[-1] >= 11 and len(remarks) == 1 and "sound is damaged" in remarks[0]


def damaged(path):
    data = bytearray(path.read_bytes())
    start, end = len(data) * 3 // 10, len(data) // 2
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_pictures_after_damage_are_seen_and_the_damage_is_named(tmp_path, memory, name):
    path, damage = write(tmp_path / name, pictures=1, seconds=40), []
    assert len(list(sample_frames(path, 0, 40, 4, longest_side=32, on_damage=damage.append))) == 10 and not damage
    (remark,) = indexed(memory, damaged(path))[1]
    assert "picture is damaged" in remark
    assert list(sample_frames(path, 36, 40, 4, longest_side=32))


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [((1, 0, 0, 1), lambda x: x), ((-1, 0, 0, 1), np.fliplr), ((1, 0, 0, -1), np.flipud),
     ((-1, 0, 0, -1), lambda x: np.rot90(x, 2)), ((0, -1, 1, 0), np.rot90), ((0, 1, -1, 0), lambda x: np.rot90(x, -1)),
     ((0, 1, 1, 0), lambda x: np.flipud(np.rot90(x))), ((0, -1, -1, 0), lambda x: np.fliplr(np.rot90(x)))],
)  # fmt: skip
def test_all_eight_orientations(tmp_path, matrix, shown):
    (stored,) = frames_at(path := write(tmp_path / "a.mp4", pictures=1, seconds=1), [0], longest_side=64)
    patch(path, b"tkhd", 44, (np.array([*matrix[:2], 0, *matrix[2:]]) << 16).astype(">i4").tobytes())
    assert np.array_equal(frames_at(path, [0], longest_side=64)[0].picture, shown(stored.picture))


@pytest.mark.parametrize(
    ("ratio", "side", "shape"), [("4/3", 200, (64, 128)), ("4/3", 64, (32, 64)), ("2/3", 200, (64, 64))]
)
def test_pixels_that_are_not_square_are_made_so(tmp_path, ratio, side, shape):
    path = write_video(tmp_path / "a.mp4", [("frog", 1)], options={"x264-params": f"sar={ratio}"})
    (frame,) = frames_at(path, [0], longest_side=side)
    assert frame.picture.shape[:2] == shape and thing_in(frame.picture) == "frog"


def test_a_png_over_the_limit_is_refused(tmp_path, memory):
    Image.new("1", (9000, 9000)).save(path := tmp_path / "a.png", compress_level=1)
    assert list(memory.index(path).failed.values()) == ["it is over 67 megapixels. Scale it down"]


def test_a_phones_200_megapixel_jpeg_is_decoded_small():
    def claiming(width, height):
        Image.new("L", (16, 16), 128).save(encoded := io.BytesIO(), "JPEG")
        return encoded.getvalue().replace(b"\x08\0\x10\0\x10", struct.pack(">BHH", 8, height, width))

    assert read_photo(claiming(16320, 12240), 384, most_pixels=4e6).shape == (288, 384, 3)
    with pytest.raises(UnreadableFileError):
        read_photo(claiming(40000, 40000), 384)
