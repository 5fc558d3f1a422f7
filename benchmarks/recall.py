"""Prints as JSON the place of each question's first hit in a search, or 0. It runs on any release."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from egoscout import Memory
from egoscout.time import Span

DEPTH, TOLERANCE_SECONDS = 10, 15


def place_of_first_hit(memory: Memory, question: dict[str, Any]) -> int:
    def seconds(time: str) -> float:
        return datetime.fromisoformat(time).replace(tzinfo=memory.settings.zone).timestamp()

    evidence = [Span(seconds(start), seconds(end)).widened(TOLERANCE_SECONDS) for start, end in question["evidence"]]
    for place, moment in enumerate(memory.search(question["question"], before=question["asked_at"], limit=DEPTH), 1):
        middle = (moment.start.timestamp() + moment.end.timestamp()) / 2
        if any(span.start <= middle <= span.end for span in evidence):
            return place
    return 0


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, path_type=Path))
@click.argument("questions", type=click.Path(exists=True, path_type=Path))
def main(library: Path, questions: Path) -> None:
    asked = map(json.loads, questions.read_text(encoding="utf-8").splitlines())
    with Memory.open(library) as memory:
        click.echo(json.dumps([place_of_first_hit(memory, each) for each in asked if each.get("evidence")]))


if __name__ == "__main__":
    main()
