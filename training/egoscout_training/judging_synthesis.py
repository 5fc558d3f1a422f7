"""RA-CoTT for turn format 2: trajectories through real near misses, in which checking pays.

Departure from the paper: its three stages are one walk by a teacher that sees the evidence. Two quotas shape the set.
The right moment is often not the first result, and staying on a result is as common as leaving one.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tqdm import tqdm

from egoscout.agent import decisions
from egoscout.agent.ask import SCOUT_TURNS, is_left_to_the_planner
from egoscout.models.interfaces import Generator, Message
from egoscout_training import rewards
from egoscout_training.environment import Environment
from egoscout_training.episode import Episode
from egoscout_training.evidence_teacher import EvidenceTeacher, Lesson
from egoscout_training.journal import Journal
from egoscout_training.questions.tasks import Task
from egoscout_training.recipe import Recipe
from egoscout_training.synthesis import Synthesis
from egoscout_training.teachers import teachers_prompt

FIRST, NOT_FIRST = "answerable: the right moment is first", "answerable: the right moment is not first"
# How far stays and leaves may drift apart: this share of both together, or a few while there are few.
IMBALANCE, LEAST_IMBALANCE = 0.05, 10
# The quota of hard questions may be this many behind, or a set could never begin with an easy one.
HEAD_START = 10
THOUGHT_TOKENS = 40


def synthesise(
    environment: Environment, writer: Generator | None, tasks: Sequence[Task], recipe: Recipe, journal: Journal
) -> Synthesis:
    """Takes the questions in a seeded order until there are enough trajectories. `writer` words the thoughts.

    `tries` has, for each question that is kept, the most results that a trajectory read.
    """
    made, data = Synthesis(), recipe.data
    setup = recipe.seed, recipe.model.style, data.recoveries, data.teacher
    waiting = random.Random(recipe.seed).sample(list(tasks), len(tasks))
    with tqdm(total=data.trajectories, desc="Trajectories", mininterval=10) as bar:
        for task in waiting:
            if len(made.trajectories) >= data.trajectories:
                break
            begin = partial(_begin, environment, task)
            if is_left_to_the_planner(environment.toolbox(task, "judging"), "judging"):
                made.counts["rejected: a list or a count"] += 1
                continue
            sort = _sort_of(task, begin())
            if sort == FIRST and _has_enough_easy_ones(made.counts, data.not_first_share):
                made.counts["rejected: too many have the right moment first"] += 1
                continue
            walks = journal.once((setup, task.question), partial(_walks, begin, task, recipe, writer))
            if kept := _keep_balanced(made, walks):
                made.counts[sort] += 1
                made.tries[task.question.id] = max(walk["counts"].get("switches", 0) + 1 for walk in kept)
            bar.update(len(kept))
    return made


def _begin(environment: Environment, task: Task) -> Episode:
    return Episode(environment.toolbox(task, "judging"), "judging", SCOUT_TURNS)


def _sort_of(task: Task, episode: Episode) -> str:
    if task.question.is_absent:
        return "unanswerable"
    first = episode.toolbox.case.get(1)
    return FIRST if first and task.question.is_hit(first.hit.span.middle) else NOT_FIRST


def _has_enough_easy_ones(counts: Counter[str], least_share: float) -> bool:
    answerable = counts[FIRST] + counts[NOT_FIRST] + 1
    return answerable > HEAD_START and counts[NOT_FIRST] < least_share * answerable


def _keep_balanced(made: Synthesis, walks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for walk in walks:
        before, after = made.counts, made.counts + Counter(walk["counts"])
        gap = abs(after["stays"] - after["leaves"])
        allowed = max(IMBALANCE * (after["stays"] + after["leaves"]), LEAST_IMBALANCE)
        if not walk["trajectory"]:
            made.counts["rejected: no answer within the turns"] += 1
        elif gap > allowed and gap > abs(before["stays"] - before["leaves"]):
            made.counts["rejected: stays and leaves out of balance"] += 1
        else:
            made.counts.update(walk["counts"])
            made.trajectories.append(walk["trajectory"])
            kept.append(walk)
    return kept


def _walks(begin: "partial[Episode]", task: Task, recipe: Recipe, writer: Generator | None) -> list[dict[str, Any]]:
    """One, and one more for each of `data.recoveries`. Walks that come out the same are kept too, or the questions
    with one obvious way would weigh less than the others."""
    chance, walks = random.Random(f"{recipe.seed} {task.question.id}"), []
    for number in range(1, recipe.data.recoveries + 2):
        (teacher := EvidenceTeacher(begin, task.question, chance)).play()
        episode, trajectory = teacher.episode, None
        if all(lesson.taught == "nothing" for lesson in teacher.lessons):
            continue
        if episode.said is not None and all(map(rewards.could_be_made, episode.exchanges)):
            trajectory = {"id": f"{task.question.id}/{number}", "messages": _messages(episode, teacher.lessons, writer)}
        moves = Counter(f"move: {lesson.decision.verb}" for lesson in teacher.lessons)
        walks.append({"trajectory": trajectory, "counts": dict(teacher.counts + moves)})
    return walks


def _messages(episode: Episode, lessons: Sequence[Lesson], writer: Generator | None) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    left = iter(lessons)
    for message in episode.messages:
        if message.role != "assistant":
            records.append({"role": message.role, "content": message.content})
            continue
        decision = (lesson := next(left)).decision
        if writer:
            decision = replace(decision, thought=_thought(writer, records, decision.move) or decision.thought)
        records.append({"role": "assistant", "content": (text := decisions.render(decision))})
        if lesson.taught != "all":
            openings = {"verb": text.rpartition(" #")[0], "thought": text.partition(":")[0] + ":", "nothing": ""}
            records[-1] |= {"mistake": True, "taught": openings[lesson.taught]}
    return records


def _thought(writer: Generator, records: Sequence[dict[str, Any]], move: str) -> str:
    """The writer is shown what the student sees and the move, and so has nothing else to give away."""
    seen = "\n\n".join(record["content"] for record in records[1:])
    asked = teachers_prompt("explain", seen=seen, move=move)
    return " ".join(writer.generate([Message("user", asked)], THOUGHT_TOKENS).split())[: decisions.THOUGHT_CHARACTERS]
