"""The first pass's speed, memory and recall on DATA's footage and kitchens, beside the plain pipeline.

The libraries stay in OUT, for `scout eval`. With --all-passes, the footage is then indexed to the end.
"""

import json
import shutil
import time
from pathlib import Path

import click
import cv2
from measure import machine
from releases import PRESENT, Release, beside_option

from egoscout.config import ModelSettings
from egoscout.media.tracks import length_of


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


def videos_of(wearer: Path) -> list[Path]:
    return sorted((wearer / "recordings").rglob("*.mp4"))


def recall(release: Release, libraries: dict[Path, Path]) -> str:
    script = Path(__file__).with_name("recall.py")
    found = (release.python(script, library, wearer / "questions.jsonl") for wearer, library in libraries.items())
    places = [place for own in found for place in json.loads(own)]
    hits = {depth: sum(0 < place <= depth for place in places) for depth in (1, 5, 10)}
    return ", ".join(f"recall@{depth} {n} of {len(places)} ({n / len(places):.1%})" for depth, n in hits.items())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--plain-seconds", default=10, help="How much of each video the plain pipeline is timed on.")
@click.option("--all-passes", is_flag=True)
@beside_option
def main(data: Path, out: Path, plain_seconds: int, all_passes: bool, releases: list[Release]) -> None:
    if out.exists():
        raise click.UsageError(f"{out} exists, and finished work would not be timed. Name a new folder.")
    click.echo(machine())
    footage, kitchens = data / "footage", sorted(path.parent for path in data.glob("kitchens/*/questions.jsonl"))
    plain = plain_speed(videos_of(footage), plain_seconds)
    click.echo(f"plain pipeline: {plain:.2f}x real time")
    for release in releases:
        release.scout("models", "prepare", "image", "text")
        for name, wearers in (("footage", [footage]), ("kitchens", kitchens)):
            libraries = {wearer: out / release.name / wearer.name for wearer in wearers}
            costs = [release.scout("--library", libraries[w], "index", "--quick", w / "recordings") for w in wearers]
            length = sum(length_of(video) for wearer in wearers for video in videos_of(wearer))
            speed, peak = length / sum(cost.seconds for cost in costs), max(cost.peak_gb for cost in costs)
            click.echo(f"{release.name}, {name}: {speed:.1f}x real time, {speed / plain:.1f}x plain, {peak:.2f} GB")
            click.echo(f"  {recall(release, libraries)}")
            if all_passes and release == PRESENT and name == "footage":
                shutil.copytree(libraries[footage], finished := out / "finished")
                later = release.scout("--library", finished, "index", footage / "recordings")
                size = (finished / "library.db").stat().st_size / 1e6 / (length / 3600)
                speed = length / (costs[0].seconds + later.seconds)
                click.echo(f"  all passes: {speed:.2f}x real time, {later.peak_gb:.2f} GB, {size:.1f} MB an hour")
                click.echo(f"  {recall(release, {footage: finished})}")


if __name__ == "__main__":
    main()
