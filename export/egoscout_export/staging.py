"""Files and folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egoscout.outputs import sync


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder beside `out`, which is gone afterwards."""
    stage = out.with_name(out.name + ".partial")
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def publish(made: Path, out: Path) -> None:
    # Flushed first, or a power cut could leave the final name on files that never reached the disk.
    for path in made.rglob("*") if made.is_dir() else [made]:
        sync(path)
    made.replace(out)
