"""A policy exported as an ONNX graph with a KV cache.

llama.cpp still tokenises and applies the grammar, from a GGUF file that holds the vocabulary alone. So a turn is the
same on every runtime.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.models import files
from egoscout.models.graphs import STEP_TOKENS, open_graph, step_feed
from egoscout.models.llama import ChatEngine, ChatGenerator, log_softmax

__all__ = ["STEP_TOKENS", "GraphEngine", "GraphGenerator", "step_feed"]


class GraphEngine(ChatEngine):
    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        with redirect_stderr(io.StringIO()):  # llama.cpp warns that a file with no weights has no context.
            super().__init__(folder / files.VOCABULARY, vocab_only=True)
        self.context_tokens = files.read_manifest(folder, "context_tokens")["context_tokens"]
        self._graph = open_graph(folder / files.POLICY_GRAPH, settings, step_feed([0], 0))

    @property
    def runs_on(self) -> str:
        return self._graph.runs_on

    def read(self, tokens: Sequence[int], position: int, *, outputs: int = 1) -> Floats:
        self.require_room(position + len(tokens))
        self._graph.rewind(position)
        rows = []
        for first in range(0, len(tokens), STEP_TOKENS):
            logits = self._graph.run(step_feed(tokens[first : first + STEP_TOKENS], position + first))[0]
            rows += [log_softmax(row.astype(np.float32)) for row in logits[max(len(tokens) - outputs - first, 0) :]]
        return np.array(rows, np.float32)


class GraphGenerator(ChatGenerator):
    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        super().__init__(GraphEngine(folder, settings))
