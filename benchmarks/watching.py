"""The watcher on real models: its cost while idle, how soon a clip is searchable, and a soak of arriving files.

The clips are cut from SOURCE. The soak runs first passes alone, so that it measures the watcher and not the captions.
"""

import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import av
import click
import psutil
from cameras import Format, make_clip
from measure import machine, scout

from egoscout import Memory

IDLE_SECONDS = 60
SEARCH_EVERY_SECONDS, ASK_EVERY_SECONDS = 2, 60
LATER_PASSES = ("DENSE_FRAMES", "CAPTIONS", "READINGS")


@contextmanager
def watcher(library: Path, folder: Path, environment: dict[str, str]) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "egoscout", "watch", "--library", str(library), str(folder)]
    with (
        (library.parent / "log").open("w") as log,
        subprocess.Popen(command, stderr=log, env=os.environ | environment) as child,
    ):
        try:
            yield psutil.Process(child.pid)
        finally:
            child.terminate()
    if child.returncode:
        sys.exit(f"The watcher ended with status {child.returncode}.")


def wait_for(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.5)


def megabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6
    return 0


def report_idle(process: psutil.Process, files: int) -> None:
    wait_for(lambda: not any(child.nice() for child in process.children()))
    began = sum(process.cpu_times()[:4])
    time.sleep(IDLE_SECONDS)
    share = (sum(process.cpu_times()[:4]) - began) / IDLE_SECONDS
    click.echo(f"idle over {files} files: {share:.2%} of a core, {megabytes(process):.0f} MB")


def arrival(source: Path, root: Path) -> None:
    make_clip(source, Format("libx264", (1920, 1080), 16, 30), clip := root / "VID_20240304_080000.mp4")
    (folder := root / "in").mkdir()
    with Memory.open(root / "library") as memory, watcher(root / "library", folder, {}) as process:
        wait_for(lambda: memory.status().watcher == "waiting for footage")
        wait_for(lambda: not any(child.nice() for child in process.children()))
        shutil.copy(clip, folder)
        began = time.perf_counter()
        wait_for(
            lambda: (
                any(each.state != "pending" for each in memory.recordings())
                and not memory.library.backlog.with_new_text()
            )
        )
        click.echo(
            f"a 30 s 1080p clip with speech, models not loaded: searchable in {time.perf_counter() - began:.1f} s"
        )


def small_clips(source: Path, count: int) -> Iterator[bytes]:
    with av.open(source) as original:
        frames = [frame.reformat(180, 240, "yuv420p") for frame in islice(original.decode(video=0), count + 1)]
    for number in range(count):
        with av.open(data := io.BytesIO(), "w", format="mp4") as out:
            out.metadata["comment"] = str(number)
            stream = out.add_stream("mpeg4", 1, width=180, height=240)
            for second in range(2):
                frame = av.VideoFrame.from_ndarray(frames[(number + second) % len(frames)].to_ndarray(), "yuv420p")
                out.mux(stream.encode(frame))
            out.mux(stream.encode(None))
        yield data.getvalue()


def deliver(clips: list[bytes], folder: Path, good: list[datetime], truncated: list[Path]) -> None:
    """One file in twenty each is copied slowly, renamed, duplicated or truncated."""
    chance, late = random.Random(0), []
    for number, data in enumerate(clips):
        start = datetime(2024, 3, 4) + timedelta(minutes=number)  # noqa: DTZ001
        path, fate = folder / f"{start:%d}" / f"VID_{start:%Y%m%d_%H%M%S}.mp4", chance.randrange(20)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data[: len(data) // 2] if fate < 2 else data)
        finishes: dict[int, Callable[[], object]] = {
            1: partial(path.write_bytes, data),
            2: partial(path.rename, path.with_stem(f"{path.stem} trip")),
            3: partial(shutil.copy, path, path.with_stem(f"{path.stem} copy")),
        }
        if fate in finishes:
            late.append(threading.Timer(chance.uniform(0, 20), finishes[fate]))
            late[-1].start()
        if fate:
            good.append(start)
        else:
            truncated.append(path)
        time.sleep(0.1)
    for timer in late:
        timer.join()


def soak(source: Path, root: Path, count: int) -> None:
    (folder := root / "in").mkdir()
    good: list[datetime] = []
    truncated: list[Path] = []
    sender = threading.Thread(target=deliver, args=(list(small_clips(source, count)), folder, good, truncated))
    environment = {f"SCOUT_INDEX__{name}_PER_MINUTE": "0" for name in LATER_PASSES}
    with Memory.open(root / "library") as memory, watcher(root / "library", folder, environment) as process:
        sender.start()
        began, asked, sizes, quiet = time.perf_counter(), 0, [], 0
        while quiet < 5:
            time.sleep(SEARCH_EVERY_SECONDS)
            memory.search("a kitchen")
            if time.perf_counter() - began > (asked + 1) * ASK_EVERY_SECONDS:
                memory.ask("Where was the bowl?")
                asked += 1
            sizes.append(megabytes(process))
            quiet = quiet + 1 if not sender.is_alive() and memory.status().watcher == "waiting for footage" else 0
        seconds = time.perf_counter() - began
        report_idle(process, count)
        recordings, log = memory.recordings(), (root / "log").read_text()
        indexed = [each.start.replace(tzinfo=None) for each in recordings if each.state == "indexed"]
        set_aside = set(memory.status().set_aside)
    quarters = [f"{max(sizes[len(sizes) * part // 4 : len(sizes) * (part + 1) // 4]):.0f}" for part in range(4)]
    click.echo(
        f"soak: {count} files in {seconds:.0f} s beside {len(sizes)} searches and {asked} questions; "
        f"{len(indexed)} of {len(good)} good files indexed, in {len(recordings)} recordings, with "
        f"{log.count('Searchable:')} first passes; {len(set_aside)} of {len(truncated)} truncated ones set aside; "
        f"peak MB by quarter: {', '.join(quarters)}"
    )
    if indexed != good or len(recordings) != len(good) or set_aside != set(map(str, truncated)) or "locked" in log:
        sys.exit("The library does not hold each good file once and each bad one set aside, or a lock failed.")


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--files", default=2000)
def main(source: Path, files: int) -> None:
    click.echo(machine())
    scout("models", "prepare")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        arrival(source, Path(first))
        soak(source, Path(second), files)


if __name__ == "__main__":
    main()
