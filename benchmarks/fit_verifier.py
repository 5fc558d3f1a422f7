"""Fits the verifier's weights and thresholds, and prints their scores, cross-validated by wearer.

    python benchmarks/fit_verifier.py DATA WORK [--rounds N] [--pictures] [--quick] [--write]

A head's examples depend on the heads before it, so asking and fitting take turns, starting from the weights in the
package. Each wearer is asked with weights fitted on the other folds. Libraries and the models' outputs are kept in
WORK, so a stopped run goes on where it was, and so are each fold's weights, for other benchmarks to ask with.
"""

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import get_args

from verifier.asking import PICTURE_GROUPS, PICTURE_HEADS, Asked, ask_all, index
from verifier.fitting import fit
from verifier.folds import save_folds
from verifier.scores import print_scores
from verifier.wearers import FOLDS, Wearer, all_wearers, by_lot

from egoscout.agent.answer import verifier
from egoscout.agent.answer.verifier import Heads, fitted_heads
from egoscout.agent.policies.planner import Strategy

WEIGHTS = Path(verifier.__file__).with_name("weights.json")
COMPARED_GROUPS = ("diaries", "week")
QUICK_QUESTIONS = 120


def ask_everyone(work: Path, wearers: Sequence[Wearer], heads: Mapping[int, Heads], strategy: Strategy) -> list[Asked]:
    """`heads` holds each fold's."""
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        # The slowest wearers come last in the list, and must start first to keep every core busy.
        jobs = [pool.submit(ask_all, work, wearer, heads[wearer.fold], strategy) for wearer in reversed(wearers)]
        return [asked for job in jobs for asked in job.result()]


def fit_on(asked: Sequence[Asked], *, only_pictures: bool, left_out: int | None = None) -> Heads:
    heads = fit([example for each in asked for example in each.examples if example.fold != left_out])
    return (
        {**fitted_heads(), **{name: heads[name] for name in PICTURE_HEADS if name in heads}} if only_pictures else heads
    )


def write_weights(heads: Heads) -> None:
    WEIGHTS.write_text(json.dumps({name: asdict(head) for name, head in heads.items()}, indent=1) + "\n")


def of_pictures(wearers: Sequence[Wearer]) -> list[Wearer]:
    """Silent footage, asked without choices, which none but the pictures' heads weigh."""
    return [
        replace(wearer, questions=tuple(each for each in wearer.questions if not each.choices))
        for wearer in wearers
        if wearer.group in PICTURE_GROUPS
    ]


def quickly_asked(wearers: Sequence[Wearer]) -> list[Wearer]:
    """Without what is slowest: the mixed library, choices among pictures, and most of the longest sets of questions."""
    kept = [*of_pictures(wearers), *(each for each in wearers if each.group not in (*PICTURE_GROUPS, "mixed"))]
    return [replace(wearer, questions=tuple(by_lot(wearer)[:QUICK_QUESTIONS])) for wearer in kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds diaries, conversations, kitchens, egolife and footage")
    parser.add_argument("work", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--pictures", action="store_true", help="fit only the heads for pictures, which is quicker")
    parser.add_argument("--quick", action="store_true", help="fit on fewer questions, which is quicker")
    parser.add_argument("--write", action="store_true", help="replace the package's weights with ones fitted on all")
    parser.add_argument(
        "--baselines", nargs="*", default=[], choices=get_args(Strategy), help="to score on the diaries and the week"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("Give at least one round, or the scores would not be cross-validated.")
    if options.quick and options.write:
        parser.error("The package's weights are fitted on all questions. Leave out --quick or --write.")

    wearers = all_wearers(options.data)
    wearers = of_pictures(wearers) if options.pictures else wearers
    wearers = quickly_asked(wearers) if options.quick else wearers
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(index, options.work), wearers))
    heads = dict.fromkeys(range(FOLDS), fitted_heads())
    asked = ask_everyone(options.work, wearers, heads, "recover")
    for _ in range(options.rounds):
        heads = {fold: fit_on(asked, only_pictures=options.pictures, left_out=fold) for fold in range(FOLDS)}
        asked = ask_everyone(options.work, wearers, heads, "recover")
    save_folds(options.work, heads)
    print_scores(asked)
    if options.write:
        write_weights(fit_on(asked, only_pictures=options.pictures))
    compared = [wearer for wearer in wearers if wearer.group in COMPARED_GROUPS]
    for strategy in options.baselines:
        print(f"\nWith the same weights and the strategy '{strategy}':")
        print_scores(ask_everyone(options.work, compared, heads, strategy))


if __name__ == "__main__":
    main()
