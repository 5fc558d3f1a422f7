"""Search speed, fidelity and memory, and the time of a question, over a week and over a year.

The earliest release indexes DATA's week and footage, and grows the libraries from them. The present one then upgrades a
copy of each. OUT needs 20 GB, and keeps what has been grown for a later run.
"""

import json
import random
import shutil
from datetime import timezone
from pathlib import Path

import click
from measure import machine
from releases import PRESENT, Release, beside_option

from egoscout.evaluation.questions import read_questions

WEEK_HOURS, QUERIES_EACH = 52, 10
STEPS = Path(__file__).with_name("year")


def grown(release: Release, data: Path, out: Path, hours: int) -> Path:
    if (library := out / f"grown-{hours}").joinpath("exact.json").exists():
        return library
    shutil.rmtree(library, ignore_errors=True)
    release.scout("--library", out / "week", "index", data / "egolife/timeline")
    release.scout("--library", out / "footage", "index", data / "footage/recordings")
    asked = [read_questions(data / name / "questions.jsonl", timezone.utc) for name in ("egolife", "footage")]
    queries = [question.text for own in asked for question in random.Random(0).sample(own, QUERIES_EACH)]
    release.python(STEPS / "grow.py", out / "week", out / "footage", library, hours // WEEK_HOURS, *queries)
    return library


def upgraded(library: Path, out: Path) -> tuple[Path, dict[str, float]]:
    """Indexing anything brings the search index up to date."""
    shutil.rmtree(copy := out / "upgraded", ignore_errors=True)
    shutil.copytree(library, copy)
    (line := out / "line.jsonl").write_text(json.dumps({"start": "2024-01-07 12:00", "text": "I sit down."}))
    cost = PRESENT.scout("--library", copy, "index", line)
    return copy, {"s to build the index": cost.seconds, "its peak GB": cost.peak_gb}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--hours", multiple=True, type=int, default=(52, 3016))
@beside_option
def main(data: Path, out: Path, hours: tuple[int, ...], releases: list[Release]) -> None:
    click.echo(machine())
    for size in sorted(hours):
        source = grown(releases[0], data, out, size)
        present = upgraded(source, out)
        for release in releases:
            library, figures = present if release == PRESENT else (source, {})
            figures["GB on disk"] = (library / "library.db").stat().st_size / 1e9
            figures |= json.loads(release.python(STEPS / "probe.py", library, *["--ask"] * (release == PRESENT)))
            click.echo(f"{release.name}, {size} hours: {json.dumps({k: round(v, 3) for k, v in figures.items()})}")


if __name__ == "__main__":
    main()
