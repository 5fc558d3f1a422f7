"""Indexing speed on video as cameras write it, and peak memory against the length of a recording.

Clips are made from SOURCE: enlarged, given sensor noise, encoded at 30 frames a second with a keyframe each second,
and given speech from espeak-ng for 15% of their length.
"""

import subprocess
import tempfile
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, product
from pathlib import Path

import av
import click
import cv2
import numpy as np
from measure import Cost, machine
from releases import Release, beside_option

from egoscout.arrays import Floats
from egoscout.media.audio import SAMPLE_RATE, read_sound

RATE, RUNS, REPEATS, PIECE_SECONDS = 30, 3, 5, 15
SPEECH_SHARE, SPEECH_EVERY_SECONDS = 0.15, 30
# They differ, as people's do: Whisper passes over a sentence that it has just heard, which then costs a second hearing.
SPEECH = (
    "I will put the spare key in the top drawer, and then we can walk to the station and buy some bread.",
    "The plumber said that he would come on Thursday morning, so somebody has to stay at home until noon.",
    "Could you remind me to send the parcel to my sister before the post office closes this evening?",
    "We should take the blue umbrella, because the forecast says that it will rain all through the afternoon.",
    "My glasses were on the kitchen table a moment ago, next to the newspaper and the bowl of oranges.",
    "If the meeting ends early, let us have lunch at the little place behind the library on the corner.",
)


@dataclass(frozen=True)
class Format:
    encoder: str
    size: tuple[int, int]
    megabits: int
    seconds: int


FORMATS = {
    "1080p-h264": Format("libx264", (1920, 1080), 16, 120),
    "1080p-hevc": Format("libx265", (1920, 1080), 12, 120),
    "4k-hevc": Format("libx265", (3840, 2160), 45, 30),
}


def soundtrack(seconds: int) -> Floats:
    sound = np.random.default_rng(0).normal(0, 0.003, seconds * SAMPLE_RATE).astype(np.float32)
    length = round(SPEECH_SHARE * SPEECH_EVERY_SECONDS * SAMPLE_RATE)
    starts = range(5 * SAMPLE_RATE, len(sound) - length, SPEECH_EVERY_SECONDS * SAMPLE_RATE)
    for start, sentence in zip(starts, cycle(SPEECH)):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["espeak-ng", "-w", f"{folder}/said.wav", sentence], check=True)
            sound[start : start + length] += read_sound(Path(folder, "said.wav"), 0, length / SAMPLE_RATE)
    return sound


def make_clip(source: Path, form: Format, path: Path) -> None:
    width, height = form.size
    noise = np.random.default_rng(0).integers(0, 5, (7, height, width), np.uint8)
    with av.open(source) as original, av.open(path.with_suffix(".part"), "w", format="mp4") as out:
        preset = "superfast" if form.encoder == "libx264" else "ultrafast"
        video = out.add_stream(form.encoder, RATE, {"preset": preset, "g": str(RATE), "x265-params": "log-level=0"})
        assert isinstance(video, av.VideoStream)
        video.width, video.height, video.bit_rate, video.thread_type = width, height, form.megabits * 10**6, "AUTO"
        audio = out.add_stream("aac", SAMPLE_RATE, layout="mono")
        sound, frames = soundtrack(form.seconds), original.decode(video=0)
        shown = next(frames)
        for number in range(form.seconds * RATE):
            while shown.time < number / RATE:
                shown = next(frames)
            planes = shown.reformat(width, height, "yuv420p").to_ndarray()
            planes[:height] = cv2.add(planes[:height], noise[number % len(noise)])
            frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            out.mux(video.encode(frame))
            if number % RATE == 0:
                first = number // RATE * SAMPLE_RATE
                second = av.AudioFrame.from_ndarray(sound[None, first : first + SAMPLE_RATE], "flt", "mono")
                second.sample_rate, second.pts = SAMPLE_RATE, first
                out.mux(audio.encode(second))
        out.mux([*video.encode(None), *audio.encode(None)])
    path.with_suffix(".part").rename(path)


def repeat_clip(clip: Path, seconds: int, times: int, path: Path) -> None:
    with av.open(path, "w") as out:
        for turn in range(times):
            with av.open(clip) as source:
                if turn == 0:
                    streams = [out.add_stream_from_template(stream) for stream in source.streams]
                for packet in source.demux():
                    if packet.dts is not None and packet.pts is not None and packet.time_base:
                        # The extra second keeps each copy clear of the sound that trails the one before.
                        shift = int(turn * (seconds + 1) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        out.mux(packet)


def split_clip(clip: Path, seconds: int, folder: Path) -> None:
    """Into files of this length, without encoding again."""
    options = {"segment_time": str(seconds), "reset_timestamps": "1"}
    with av.open(clip) as source, av.open(str(folder / "VID_20240304_08%02d00.mp4"), "w", "segment", options) as out:
        streams = [out.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = streams[packet.stream.index]
                out.mux(packet)


def report(releases: list[Release], name: str, path: Path, seconds: int, *, all_passes: bool = False) -> None:
    """The first pass is the median of three runs, in which the releases take turns."""
    firsts: dict[Release, list[Cost]] = {release: [] for release in releases}
    for turn, release in product(range(RUNS), releases):
        with tempfile.TemporaryDirectory() as library:
            firsts[release].append(release.scout("--library", library, "index", "--quick", path))
            if turn < RUNS - 1:
                continue
            first = sorted(firsts[release], key=lambda cost: cost.seconds)[RUNS // 2]
            line = f"{release.name}, {name}: first pass {seconds / first.seconds:.1f}x, {first.peak_gb:.2f} GB"
            if all_passes:
                later = release.scout("--library", library, "index", path)
                line += f"; all passes {seconds / (first.seconds + later.seconds):.2f}x, {later.peak_gb:.2f} GB"
            click.echo(line)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("clips", type=click.Path(file_okay=False, path_type=Path))
@beside_option
def main(source: Path, clips: Path, releases: list[Release]) -> None:
    click.echo(machine())
    clips.mkdir(parents=True, exist_ok=True)
    for release in releases:
        release.scout("models", "prepare", "image", "text", "speech", "vision")
    for name, form in FORMATS.items():
        if not (clip := clips / f"{name}.mp4").exists():
            make_clip(source, form, clip)
        report(releases, f"{name}, {form.seconds} s", clip, form.seconds, all_passes=True)
    seconds = FORMATS["1080p-h264"].seconds
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as pieces:
        repeat_clip(clips / "1080p-h264.mp4", seconds, REPEATS, long := Path(folder, "long.mp4"))
        report(releases, f"1080p-h264 repeated {REPEATS} times", long, REPEATS * seconds)
        split_clip(long, PIECE_SECONDS, Path(pieces))
        report(releases[-1:], f"the same in files of {PIECE_SECONDS} s", Path(pieces), REPEATS * seconds)


if __name__ == "__main__":
    main()
