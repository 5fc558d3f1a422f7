"""Scores the large reader's path on replies that a large model wrote, each from one recorded request alone.

    python benchmarks/large_reader.py DATA WORK REQUESTS [--each-kitchen N] [--footage N]

WORK is the folder of benchmarks/fit_verifier.py, which must have run. The product asks an endpoint on loopback. A new
request is written to a folder in REQUESTS, as prompt.txt and its pictures, and its question waits. Have a model write
reply.txt in each folder that is listed, and run this again until none is.

The footage's questions have no accepted phrases. Their replies are listed in REQUESTS/grades.json, where a model turns
each null into true or false. The result is a ceiling for this path, and not the score of any model that it picks.
"""

import argparse
import json
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timezone
from functools import partial
from pathlib import Path
from string import ascii_uppercase

from verifier.asking import SETTINGS
from verifier.folds import load_fold
from verifier.remembered import RememberedModels
from verifier.replaying import Replay, WaitingError
from verifier.wearers import Wearer, all_wearers

from egoscout import Answer, Memory
from egoscout.agent.answer.self_test import probes
from egoscout.agent.answer.verifier import Verifier
from egoscout.agent.ask import Method, equip, pursue
from egoscout.agent.policies.planner import Planner, Strategy
from egoscout.agent.tools.toolset import Tools
from egoscout.errors import ModelError
from egoscout.evaluation.questions import Question
from egoscout.evaluation.replies import grade
from egoscout.evaluation.report import figure_of
from egoscout.models.endpoint import Endpoint
from egoscout.models.interfaces import LargeReader
from egoscout.models.reader_table import ENDPOINT_SIGHT
from egoscout.search.searcher import Searcher

STRATEGIES: tuple[Strategy, ...] = ("once", "recover")


@dataclass(frozen=True)
class Asked:
    group: str
    question: Question
    answers: dict[Strategy, Answer]


def sampled(wearer: Wearer, count: int) -> list[Question]:
    questions = [question for question in wearer.questions if not question.choices]
    return random.Random(0).sample(questions, len(questions))[:count]


def record_the_self_test(replay: Replay) -> None:
    """All at once, since the product stops at the first probe that gets no reply."""
    reader = LargeReader("replayed", ENDPOINT_SIGHT, Endpoint(replay.url, SETTINGS.models).look)
    for number, probe in enumerate(probes(ENDPOINT_SIGHT)):
        replay.topic = f"probe {number}"
        try:
            probe.put_to(reader)
        except ModelError:
            continue


def ask_all(work: Path, wearer: Wearer, count: int, models: RememberedModels, replay: Replay) -> Iterator[Asked]:
    """Only the question's text and time reach the agent, and its weights were fitted without this wearer."""
    make_tools = partial(Tools, make_verifier=partial(Verifier, load_fold(work, wearer.fold)))
    method, replay.topic = Method.configured(SETTINGS), wearer.name
    with Memory(work / wearer.group / wearer.name, SETTINGS, models) as memory:
        for question in sampled(wearer, count):
            answers = {}
            try:
                for strategy in STRATEGIES:
                    searcher, now = Searcher(memory.library, models), question.asked_at.astimezone(timezone.utc)
                    toolbox = equip(searcher, question.text, (), now, method, make_tools=make_tools)
                    answers[strategy] = pursue(Planner(strategy), toolbox, method, lambda _: replay.stop_if_waiting())
                    replay.stop_if_waiting()
                    if not toolbox.tools.examiner.reader and toolbox.tools.examiner.notes:
                        raise SystemExit(f"{question.id}: {toolbox.tools.examiner.notes[0]}")
            except WaitingError:
                continue
            yield Asked(wearer.group, question, answers)


class Grades:
    def __init__(self, file: Path, wearers: list[Wearer]) -> None:
        self._file, self._given = file, json.loads(file.read_bytes()) if file.exists() else {}
        with_choices = (each for wearer in wearers for each in wearer.questions if each.choices and each.answer)
        self._truths = {each.text: each.choices[ascii_uppercase.index(each.answer or "A")] for each in with_choices}

    def of(self, question: Question, reply: str) -> str:
        if question.answers is not None or question.is_absent:
            return grade(question, reply)
        if not reply:
            return "declined"
        key = f"{question.text} | true: {self._truths[question.text]} | reply: {reply}"
        return {True: "right", False: "wrong", None: "ungraded"}[self._given.setdefault(key, None)]

    def save(self) -> int:
        """Returns how many are still to be graded."""
        self._file.write_text(json.dumps(self._given, indent=1, ensure_ascii=False), encoding="utf-8")
        return sum(given is None for given in self._given.values())


def print_scores(asked: list[Asked], grades: Grades) -> None:
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for each in asked:
        question = each.question
        graded = {strategy: grades.of(question, answer.reply) for strategy, answer in each.answers.items()}
        for group in (each.group, "all"):
            for strategy, answer in each.answers.items():
                if question.is_absent:
                    values[group, strategy, "absent: declined"].append(graded[strategy] == "right")
                    values[group, strategy, "absent: not found"].append(not answer.found)
                    continue
                for name in ("right", "wrong"):
                    values[group, strategy, name].append(graded[strategy] == name)
                cited = (moment.at.timestamp() for moment in answer.evidence[:1] if moment.at)
                values[group, strategy, "first citation hits"].append(any(map(question.is_hit, cited)))
            if not question.is_absent:
                values[group, "recover over once", "gain"].append(
                    (graded["recover"] == "right") - (graded["once"] == "right")
                )
    for (group, name, measure), own in sorted(values.items()):
        print(f"{group:10}{name:19}{measure:22}{figure_of('', '', measure, own)!s:18} {sum(own):.0f} of {len(own)}")
    calls = [sum(step.looks > 0 for step in each.answers["recover"].steps) for each in asked]
    print(f"Calls to the reader, with recovery: {statistics.fmean(calls):.1f} a question.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "work", "requests"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--each-kitchen", type=int, default=16, help="questions of each wearer, drawn by lot")
    parser.add_argument("--footage", type=int, default=24, help="questions of the footage, drawn by lot")
    options = parser.parse_args()
    counts = {"kitchens": options.each_kitchen, "footage": options.footage}
    wearers = [wearer for wearer in all_wearers(options.data) if wearer.group in counts]

    with Replay(options.requests) as replay:
        record_the_self_test(replay)
        asked: list[Asked] = []
        if not replay.waiting:
            reading = SETTINGS.models.model_copy(update={"reader": replay.url})
            models = RememberedModels(SETTINGS.model_copy(update={"models": reading}), options.work / "calls.sqlite")
            for wearer in wearers:
                asked += ask_all(options.work, wearer, counts[wearer.group], models, replay)
    if asked:
        print_scores(asked, grades := Grades(options.requests / "grades.json", wearers))
        print(f"{grades.save()} replies wait for a grade.")
    for folder, topic in replay.waiting.items():
        print(f"Waiting\t{topic}\t{folder}")


if __name__ == "__main__":
    main()
