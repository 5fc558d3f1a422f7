"""How often a policy's exports give the same answer as a reference, on a training run's test questions.

Usage: python benchmarks/exports.py RUN REFERENCE EXPORT...
Two answers are the same if their text, their choice and their first citation are.
"""

import sys
from pathlib import Path

from egoscout.agent.ask import Method, policy_of, pursue, style_of
from egoscout.config import load_settings
from egoscout_training.environment import Environment
from egoscout_training.evaluation import sampled
from egoscout_training.questions.tasks import Task, read_tasks

QUESTIONS_A_GROUP = 30


def answer(environment: Environment, policy: str, task: Task) -> tuple[object, ...]:
    generator, method = environment.models.generator(policy), Method.configured(environment.settings, policy)
    style = style_of(generator, policy)
    found = pursue(policy_of(generator, style), environment.toolbox(task, style, method), method)
    return found.text, found.choice, [moment.start for moment in found.evidence[:1]]


def main(run: str, reference: str, *exports: str) -> None:
    environment = Environment(settings := load_settings())
    tasks = sampled(read_tasks(Path(run, "test.jsonl"), settings.zone, for_training=False), QUESTIONS_A_GROUP, 0)
    expected = [answer(environment, reference, task) for task in tasks]
    for export in exports:
        same = sum(answer(environment, export, task) == own for task, own in zip(tasks, expected, strict=True))
        print(f"{export}: {same} of {len(tasks)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
