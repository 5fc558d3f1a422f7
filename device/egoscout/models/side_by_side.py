"""Running one graph on many inputs: one to a core on a CPU, and in batches on an accelerator.

Threads that share one input wait for each other at every operator, and spin against the decoder meanwhile.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.models.graphs import PROVIDERS, Graph, RuntimeGraph, graph_places
from egoscout.threads import Threads

Item = TypeVar("Item")
Feed = Mapping[str, Any]


class SideBySide:
    """`batch` is the most inputs that the graph takes at once."""

    def __init__(self, path: Path, settings: ModelSettings, example: Feed | None = None, batch: int = 1) -> None:
        self._cores, self._batch = settings.thread_count, batch
        self._graphs = graph_places(path, settings.model_copy(update={"threads": 1}), example)

    @property
    def runs_on(self) -> str:
        return self._graphs.model.runs_on

    def run_each(self, items: Sequence[Item], feed: Callable[[Item], Feed], *, give_way: bool = False) -> Floats:
        cores = Threads(self._cores, give_way=give_way)
        return np.concatenate(self._graphs.run(partial(self._run_each, items, feed, cores)))

    def _run_each(
        self, items: Sequence[Item], feed: Callable[[Item], Feed], cores: Threads, graph: Graph
    ) -> list[Floats]:
        # An int8 graph takes no batch: it scales activations by the batch, so a result would depend on its companions.
        if isinstance(graph, RuntimeGraph) and (self._batch == 1 or graph.runs_on.endswith(PROVIDERS["cpu"])):
            return list(cores.map(lambda item: graph.run(feed(item)), items))
        batches = (items[first : first + self._batch] for first in range(0, len(items), self._batch))
        return [graph.run(_joined(list(map(feed, batch)))) for batch in batches]


def _joined(feeds: Sequence[Feed]) -> Feed:
    return {name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]}
