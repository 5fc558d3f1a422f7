"""Speed, memory and library size of indexing a folder, beside the plain pipeline.

Leaves the library as it was after the first pass in OUT/first and finished in OUT/all, for `scout eval`.
"""

import shutil
import time
from pathlib import Path

import click
import cv2
from measure import machine, scout

from egoscout import Memory
from egoscout.config import ModelSettings


def plain_speed(videos: list[Path], seconds_each: int) -> float:
    """Times real time when OpenCV reads every frame and transformers embeds one a second. Loading is not counted."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    name = ModelSettings().image
    model = transformers.SiglipVisionModel.from_pretrained(name).eval()
    processor = transformers.SiglipImageProcessorPil.from_pretrained(name)
    covered, began = 0.0, time.perf_counter()
    for video in videos:
        capture = cv2.VideoCapture(str(video))
        rate = capture.get(cv2.CAP_PROP_FPS)
        for number in range(round(seconds_each * rate)):
            has_frame, frame = capture.read()
            if not has_frame:
                break
            covered += 1 / rate
            if number % round(rate) == 0:
                with torch.no_grad():
                    model(**processor(images=[cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)], return_tensors="pt"))
    return covered / (time.perf_counter() - began)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--plain-seconds", default=10, help="How much of each video the plain pipeline is timed on.")
def main(folder: Path, out: Path, plain_seconds: int) -> None:
    if out.exists():
        raise click.UsageError(f"{out} exists, and finished work would not be timed. Name a new folder.")
    click.echo(machine())
    scout("models", "prepare")
    click.echo(f"scout --help: {sorted(scout('--help').seconds for _ in range(5))[2]:.2f} s")
    first = scout("--library", out / "first", "index", "--quick", folder)
    with Memory.open(out / "first") as memory:
        recordings = memory.recordings()
    length = sum((each.end - each.start).total_seconds() for each in recordings)
    click.echo(f"first pass: {length / 60:.1f} min at {length / first.seconds:.1f}x real time, {first.peak_gb:.2f} GB")
    shutil.copytree(out / "first", out / "all")
    later = scout("--library", out / "all", "index", folder)
    click.echo(f"all passes: {length / (first.seconds + later.seconds):.2f}x real time, {later.peak_gb:.2f} GB")
    click.echo(f"library: {(out / 'all/library.db').stat().st_size / 1e6 / (length / 3600):.1f} MB an hour")
    plain = plain_speed([Path(each.path) for each in recordings if each.kind == "video"], plain_seconds)
    click.echo(
        f"plain pipeline: {plain:.2f}x real time; the first pass is {length / first.seconds / plain:.1f} times that"
    )


if __name__ == "__main__":
    main()
