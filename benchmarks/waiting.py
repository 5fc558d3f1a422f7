"""What a user waits for at the shell: one more line in a day's timeline, a search and a question.

TIMELINE is a day's .jsonl file. LIBRARY has frames and text, and the earliest release can open it. Neither is changed.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from measure import machine
from releases import PRESENT, Release, beside_option

from egoscout.resident.notes import socket_of

QUESTIONS = (
    "Who bought the eggs?",
    "Where did I leave the scissors?",
    "What colour was the ball?",
    "When did we water the flowers?",
    "Which app did I shop with?",
)


def one_more_line(release: Release, timeline: Path, folder: Path) -> str:
    *lines, last = timeline.read_text(encoding="utf-8").splitlines(keepends=True)
    (day := folder / "day.jsonl").write_text("".join(lines), encoding="utf-8")
    whole = release.scout("--library", folder / "day", "index", day).seconds
    day.write_text("".join([*lines, last]), encoding="utf-8")
    more = release.scout("--library", folder / "day", "index", day).seconds
    return f"{len(lines)} lines in {whole:.1f} s, and one more in {more:.1f} s ({more / whole:.0%})"


def medians(release: Release, library: Path) -> str:
    seconds = {
        command: round(statistics.median(release.scout("--library", library, command, q).seconds for q in QUESTIONS), 2)
        for command in (("search", "ask") if release == PRESENT else ("search",))
    }
    return json.dumps(seconds)


@click.command(help=__doc__)
@click.argument("timeline", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("library", type=click.Path(exists=True, file_okay=False, path_type=Path))
@beside_option
def main(timeline: Path, library: Path, releases: list[Release]) -> None:
    click.echo(machine())
    for release in releases:
        with tempfile.TemporaryDirectory() as folder:
            click.echo(f"{release.name}: {one_more_line(release, timeline, Path(folder))}")
            shutil.copytree(library, copy := Path(folder, "library"))
            click.echo(f"{release.name}, from a cold start: {medians(release, copy)}")
            if release != PRESENT:
                continue
            (empty := Path(folder, "empty")).mkdir()
            command = [sys.executable, "-m", "egoscout", "watch", "--library", str(copy), str(empty)]
            with subprocess.Popen(command, env=release.environment, stderr=subprocess.DEVNULL) as watcher:
                while watcher.poll() is None and not socket_of(copy, "watcher"):
                    time.sleep(0.2)
                click.echo(f"{release.name}, with a watcher running: {medians(release, copy)}")
                watcher.terminate()


if __name__ == "__main__":
    main()
