"""Trained policies beside the planner, paired, on real wearers that no policy was trained on.

    python benchmarks/policies.py DATA WORK POLICY.gguf...

WORK is the folder of benchmarks/fit_verifier.py. Each wearer is asked with verifier weights that were fitted without
them. Each policy is compared with the planner, and with the first policy named. A stopped run goes on where it was.
"""

import argparse
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timezone
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

from verifier.asking import SETTINGS
from verifier.folds import load_fold
from verifier.labels import Truth
from verifier.remembered import RememberedModels
from verifier.wearers import Wearer, all_wearers, by_lot

from egoscout import Answer
from egoscout.agent.answer.verifier import Heads
from egoscout.evaluation.questions import Question, read_questions
from egoscout.evaluation.replies import Grade
from egoscout.evaluation.report import figure_of
from egoscout.evaluation.scoring import Scores
from egoscout_training import evaluation
from egoscout_training.environment import Environment
from egoscout_training.journal import Journal
from egoscout_training.questions.tasks import Task
from egoscout_training.rewards import grade_of

GROUPS = ("diaries", "conversations", "kitchens", "week")
SHOWN = (
    "right",
    "wrong",
    "net",
    "reader calls",
    "leaves wrong",
    "stays on right",
    "recovery",
    "first citation",
    "format",
)
COMPARED = ("net", "recovery", "reader calls")

Scored = list[tuple[str, Scores]]
"""Each question's group and scores."""


class _CrossValidated(Environment):
    def __init__(self, work: Path, wearer: Wearer) -> None:
        super().__init__(SETTINGS, RememberedModels(SETTINGS, work / "calls.sqlite"))
        self._heads = load_fold(work, wearer.fold)

    def heads(self, task: Task) -> Heads:
        return self._heads


def drawn(data: Path, count: int) -> list[Wearer]:
    """`count` questions of each group, by lot, from each of its wearers in turn."""
    wearers = [wearer for wearer in all_wearers(data) if wearer.group in GROUPS]
    kept: dict[Wearer, list[Question]] = {wearer: [] for wearer in wearers}
    for group in GROUPS:
        lots = ([(each, question) for question in _own_questions(each)] for each in wearers if each.group == group)
        for wearer, question in islice(filter(None, chain.from_iterable(zip_longest(*lots))), count):
            kept[wearer].append(question)
    return [replace(wearer, questions=tuple(questions)) for wearer, questions in kept.items()]


def _own_questions(wearer: Wearer) -> list[Question]:
    """Without those that fitting makes up."""
    own = set(read_questions(wearer.sources[0].parent / "questions.jsonl", timezone.utc))
    return [question for question in by_lot(wearer) if question in own]


def graded(group: str, question: Question, answer: Answer) -> Grade:
    if group == "conversations" and question.answers and answer.reply:
        return "right" if Truth(group, question, {}).is_right(answer.reply) else "wrong"
    return grade_of(question, answer)


def ask_wearer(work: Path, policies: Sequence[str], wearer: Wearer) -> list[Scored]:
    library = work / wearer.group / wearer.name
    tasks, grader = [Task(question, library) for question in wearer.questions], partial(graded, wearer.group)
    with closing(_CrossValidated(work, wearer)) as environment, closing(Journal(library / "scores.db")) as journal:
        environment.keep_results_in(library / "results.db")
        scored = [
            evaluation.score(environment, each, tasks, journal, recovery=True, grader=grader) for each in policies
        ]
    return [[(wearer.group, scores) for scores in own] for own in scored]


def print_group(group: str, scored: dict[str, list[Scores]]) -> None:
    print(f"\n{group}")
    for name, own in scored.items():
        for measure in SHOWN:
            if values := [float(scores[measure]) for scores in own if measure in scores]:
                figure = figure_of(name, group, measure, values)
                print(f"  {name:22}{measure:16}{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f}) n={figure.n}")
        for rival in list(scored)[: min(list(scored).index(name), 2)]:
            for measure in COMPARED:
                pairs = zip(own, scored[rival], strict=True)
                gains = [float(a[measure]) - float(b[measure]) for a, b in pairs if measure in a and measure in b]
                gain = figure_of(name, group, "gain", gains or [0])
                interval = f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
                print(f"  {name:22}{measure:16}{interval} against {rival}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds diaries, conversations, kitchens, egolife and footage")
    parser.add_argument("work", type=Path)
    parser.add_argument("policies", nargs="*")
    parser.add_argument("--questions", type=int, default=160, help="from each group")
    options = parser.parse_args()

    policies = ["planner", *options.policies]
    # The slowest wearers come last in the list, and must start first to keep every core busy.
    wearers = [wearer for wearer in reversed(drawn(options.data, options.questions)) if wearer.questions]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        by_wearer = list(pool.map(partial(ask_wearer, options.work.absolute(), policies), wearers))
    for group in (*GROUPS, "all"):
        scored = {
            Path(policy).stem: [scores for own in by_wearer for its, scores in own[place] if group in (its, "all")]
            for place, policy in enumerate(policies)
        }
        print_group(group, scored)


if __name__ == "__main__":
    main()
