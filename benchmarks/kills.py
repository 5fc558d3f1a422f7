"""Kills `scout index` at random moments, and compares what it ends with to one clean run on the same PATHS."""

import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
from measure import machine, scout

from egoscout import Memory
from egoscout.store.vectors import text_space
from egoscout.time import Span

# Int8 activations are scaled a batch at a time, so a text's vector depends a little on what it was embedded beside.
LEAST_TEXT_COSINE = 0.98
ROWS = (
    "* FROM recordings",
    "* FROM files",
    "* FROM passes",
    "* FROM thumbnails",
    "* FROM vectors WHERE space GLOB 'image:*'",
    "* FROM pooled WHERE space GLOB 'image:*'",
    "recording_id, start, end, kind, text, coalesce(speaker, '') FROM lines",
    "recording_id, start, end, kind, text, model FROM keys",
)


def rows(folder: Path) -> list[list[Any]]:
    with closing(sqlite3.connect(folder / "library.db")) as db:
        db.execute("INSERT INTO keys_fts(keys_fts, rank) VALUES ('integrity-check', 1)")
        if (verdict := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            sys.exit(f"The integrity check says: {verdict}")
        return [sorted(db.execute(f"SELECT {query}")) for query in ROWS]


def compare(clean: Path, killed: Path) -> float:
    """Exits on a difference. Returns the least cosine between two vectors of one text."""
    for query, expected, found in zip(ROWS, rows(clean), rows(killed), strict=True):
        if expected != found:
            sys.exit(f"These differ: {query}")
    with Memory.open(clean) as first, Memory.open(killed) as second:
        space = text_space(first.models.identity("text"))
        ours, theirs = (each.library.vectors.within(space, Span()).vectors for each in (first, second))
    if ours.shape != theirs.shape or (least := float((ours * theirs).sum(axis=1).min(initial=1))) < LEAST_TEXT_COSINE:
        sys.exit("The text vectors differ.")
    return least


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--kills", default=100)
@click.option("--seed", default=0)
def main(paths: tuple[str, ...], kills: int, seed: int) -> None:
    click.echo(machine())
    chance, done = random.Random(seed), 0
    cosines: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        scout("--library", clean := Path(folder, "clean"), "index", *paths)
        while done < kills:
            library = Path(folder, f"round-{len(cosines)}")
            command = [sys.executable, "-m", "egoscout", "--library", str(library), "index", *paths]
            while True:
                # Mostly early, but with a long tail, so that the slowest unit is finished now and then.
                seconds = 0.4 + chance.expovariate(1 / 3) if done < kills else None
                with suppress(subprocess.TimeoutExpired):
                    subprocess.run(command, timeout=seconds, capture_output=True, check=True)
                    break
                done += 1
            cosines.append(compare(clean, library))
    click.echo(f"{done} kills over {len(cosines)} libraries: all equal the clean one; text cosine {min(cosines):.4f}")


if __name__ == "__main__":
    main()
