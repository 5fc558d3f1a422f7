"""A small library with known answers, and rollouts that are written out beforehand.

Run as a program, it takes one UPS-GRPO update in however many processes were launched, and saves what it saw.
"""

import json
import os
import sys
from datetime import datetime, timezone
from pathlib import Path

from scripted import ScriptedModels, write_timeline

from egoscout.agent.turns import Call, Turn, render
from egoscout.config import load_settings
from egoscout.evaluation.questions import Question
from egoscout.time import Span
from egoscout_training.environment import Environment
from egoscout_training.questions.tasks import Task
from egoscout_training.recipe import checked_recipe

LINES = [
    ("2024-03-04 08:00:00", "I open the door."),
    ("2024-03-04 09:00:00", "I put the keys in the bowl."),
    ("2024-03-04 09:00:20", "I sit down."),
    ("2024-03-04 11:00:00", "I look at the keys."),
    ("2024-03-04 13:00:00", "I put the mug in the sink."),
    ("2024-03-04 15:00:00", "I close the door."),
]
NINE = datetime(2024, 3, 4, 9, tzinfo=timezone.utc).timestamp()
EVENING = datetime(2024, 3, 4, 20, tzinfo=timezone.utc)
KEYS = Question(
    "keys", "Where did I put the keys?", ("In the sink", "In the bowl"), EVENING, "B", (Span(NINE, NINE),), "where"
)
ABSENT = Question("absent", "Where did I put the violin?", (), EVENING, None, (), "absent")

SEARCH = render(Turn("I search.", (Call("rag"),)))


def watch(handle):
    return render(Turn(f"I watch #{handle}.", (Call("video_seg", {"moment": f"#{handle}"}),)))


def answer(text):
    return render(Turn("That fits.", answer=text))


# Right at once; right after a wrong turn; wrong after a right turn; wrong throughout.
GROUP = [
    [SEARCH, watch(1), answer("#4")],
    [SEARCH, watch(3), watch(1), answer("#5")],
    [SEARCH, watch(1), answer("not found")],
    [SEARCH, watch(3), answer("not found")],
]


def environment():
    settings = load_settings()
    return Environment(settings, ScriptedModels(settings))


def keys_task(world, folder):
    world.memory(folder / "library").index(write_timeline(folder / "day.jsonl", LINES))
    return Task(KEYS, folder / "library")


def tiny_recipe(base, *overrides):
    rl = {
        "updates": 1,
        "group_size": 4,
        "candidates": 1,
        "learning_rate": 0.5,
        "trainer": {"optim": "sgd", "bf16": False},
    }
    return checked_recipe({"model": {"base": str(base), "lora_rank": 0}, "rl": rl}, overrides)


def scripted_trainer(world, task, recipe, folder, *draws):
    """Each of `draws` has the scripts of one group's rollouts. The last is played again and again."""
    from egoscout_training.rl import UpsGrpoTrainer
    from egoscout_training.sampling import Sample

    draws = list(draws or [GROUP])

    class Scripted(UpsGrpoTrainer):
        def _play(self, tasks):
            first, scripts = self.accelerator.process_index * len(tasks), draws.pop(0) if draws[1:] else draws[0]
            self.left = [list(script) for script in scripts[first : first + len(tasks)]]
            return super()._play(tasks)

        def _sample(self, prefixes):
            texts = [script.pop(0) for script in self.left if script] or ["idle"]
            written = ([*self.processing_class(text).input_ids, self._chat.end] for text in texts)
            return [Sample(ids, [-1.0] * len(ids)) for ids in written]

        def _generate_and_score_completions(self, inputs):
            self.batch = super()._generate_and_score_completions(inputs)
            return self.batch

    return Scripted(world, [task] * recipe.rl.updates * recipe.rl.draws, recipe, folder, None)


def advantages_by_turn(trainer):
    """For each rollout, the distinct advantages of each turn's tokens."""
    rows = zip(trainer.batch["advantages"].tolist(), trainer._turns_of_tokens, strict=True)
    return [
        [
            sorted({value for value, own in zip(row, turns, strict=False) if own == turn})
            for turn in range(max(turns) + 1)
        ]
        for row, turns in rows
    ]


if __name__ == "__main__":
    from egoscout_training import modelling

    base, library, out = map(Path, sys.argv[1:])
    recipe = tiny_recipe(base)
    trainer = scripted_trainer(environment(), Task(KEYS, library), recipe, out)
    modelling.train(trainer, recipe, out)
    (out / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(advantages_by_turn(trainer)))
