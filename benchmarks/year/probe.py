"""Times searches of a library that grow.py made, with the models loaded, and prints the figures as JSON.

Each search opens the library anew, as the page and the command line do, so that it reuses nothing but the models.
The searches run twice, since the first reading of a large file also measures the disk.
"""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path

import click

from egoscout import Memory
from egoscout.search.query import Query
from egoscout.time import Span

TOP = 10


def seconds_for_each(memory: Memory, texts: Sequence[str], work: Callable[[Memory, str], object]) -> list[float]:
    seconds = []
    for text in [texts[0], *texts]:
        began = time.perf_counter()
        with Memory(memory.library.folder, memory.settings, memory.models) as fresh:
            work(fresh, text)
        seconds.append(time.perf_counter() - began)
    return seconds[1:]


def kept(memory: Memory, space: str, tenths: dict[str, float]) -> float:
    """The share of the exact scan's best ten that the search also scores."""
    shares = []
    for text, tenth in tenths.items():
        query = Query(text, memory.models)
        vectors = query.text_vectors if space.startswith("text:") else query.image_vectors
        scores = memory.library.vectors.likely(space, vectors, Span()).vectors @ vectors.mean(axis=0)
        shares.append(min((scores >= tenth - 1e-6).sum() / TOP, 1))
    return statistics.fmean(shares)


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, path_type=Path))
@click.option("--ask", is_flag=True, help="Ask each query as a question too.")
def main(library: Path, ask: bool) -> None:
    exact = json.loads((library / "exact.json").read_text(encoding="utf-8"))
    texts = list(next(iter(exact.values())))
    with Memory.open(library) as memory:
        last = max(each.span.end for each in memory.library.recordings.within(Span()))
        end = datetime.fromtimestamp(last + 1, timezone.utc)
        first, searches = (
            seconds_for_each(memory, texts, lambda fresh, text: fresh.search(text, before=end)) for _ in range(2)
        )
        figures = {
            "median first search s": statistics.median(first),
            "median search s": statistics.median(searches),
            "slowest search s": max(searches),
        }
        figures |= {f"top ten kept, {space.partition(':')[0]}": kept(memory, space, exact[space]) for space in exact}
        if ask:
            questions = seconds_for_each(memory, texts, lambda fresh, text: fresh.ask(text, at=end))
            figures |= {"median question s": statistics.median(questions), "slowest question s": max(questions)}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    click.echo(json.dumps(figures | {"peak GB": peak / (1e9 if sys.platform == "darwin" else 1e6)}))


if __name__ == "__main__":
    main()
