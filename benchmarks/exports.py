"""Each GGUF export of a run's policy against its source: agreement, size, speed, and whole answers.

Usage: python benchmarks/exports.py RUN [--questions 20]
"""

import argparse
import dataclasses
import json
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from egoscout.agent.asking import pursue
from egoscout.agent.model_policy import ModelPolicy
from egoscout.config import load_settings
from egoscout.models.interfaces import Generator, Message
from egoscout.models.llama import LlamaGenerator
from egoscout_export import parity
from egoscout_export.gguf_files import QUANTS, write_language_model
from egoscout_export.prepare import policy_checkpoint
from egoscout_training.environment import Environment
from egoscout_training.evaluation import sampled
from egoscout_training.questions.tasks import Task, read_tasks


class Source:
    """The source's own greedy turns, with no grammar. An export's turn is only its first guess."""

    runs_on = "transformers"

    def __init__(self, original: parity.Original, guesser: LlamaGenerator) -> None:
        self._original, self._guesser = original, guesser
        self.conversation: list[Message] = []

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        text = self._original.reply(
            self._guesser.engine.chat_tokens(messages), self._guesser.generate(messages, max_tokens)
        )
        self.conversation = [*messages, Message("assistant", text)]
        return text


def answer(environment: Environment, task: Task, generator: Generator) -> object:
    policy = ModelPolicy(generator, small=True, trained=True)
    result = pursue(policy, environment.toolbox(task, "compact"), environment.method(task))
    return result.found, result.choice, result.evidence[:1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--questions", type=int, default=20, help="From each group of the run's test questions.")
    options, settings = parser.parse_args(), load_settings()
    tasks = sampled(read_tasks(options.run / "test.jsonl", settings.zone, for_training=False), options.questions, 0)
    with tempfile.TemporaryDirectory() as folder, closing(Environment(settings)) as environment:
        checkpoint = policy_checkpoint(str(options.run / "rl" / "final"), Path(folder))
        original, exports = parity.Original(checkpoint), {quant: Path(folder) / f"{quant}.gguf" for quant in QUANTS}
        for quant, file in exports.items():
            write_language_model(checkpoint, file, quant)
        source = Source(original, LlamaGenerator(exports["q8_0"], settings.models))
        played = [(answer(environment, task, source), source.conversation) for task in tasks]
        for quant, file in exports.items():
            row = dataclasses.asdict(parity.compare(file, original, [talk for _, talk in played[::4]]))
            if quant in ("q8_0", "q4_k_m"):
                generator = LlamaGenerator(file, settings.models)
                same = [
                    answer(environment, task, generator) == own for task, (own, _) in zip(tasks, played, strict=True)
                ]
                row["same_answers"] = f"{sum(same)} of {len(same)}"
            print(json.dumps({"quant": quant} | row), flush=True)


if __name__ == "__main__":
    main()
