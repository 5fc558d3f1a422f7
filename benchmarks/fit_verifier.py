"""Fits the verifier's weights and thresholds, and prints their scores, cross-validated by wearer.

    python benchmarks/fit_verifier.py DATA WORK [--rounds N] [--write]

A head's examples depend on the heads before it, so asking and fitting take turns, starting from the weights in the
package. Each wearer is asked with weights fitted on the other folds. Libraries and the models' outputs are kept in
WORK, so a stopped run goes on where it was.
"""

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import get_args

from verifier.asking import Asked, ask_all, index
from verifier.fitting import fit
from verifier.scores import print_scores
from verifier.wearers import FOLDS, Wearer, all_wearers

from egoscout.agent.answer import verifier
from egoscout.agent.answer.verifier import Heads, fitted_heads
from egoscout.agent.policies.planner import Strategy

WEIGHTS = Path(verifier.__file__).with_name("weights.json")
COMPARED_GROUPS = ("diaries", "week")


def ask_everyone(work: Path, wearers: Sequence[Wearer], heads: Mapping[int, Heads], strategy: Strategy) -> list[Asked]:
    """`heads` holds each fold's."""
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        # The slowest wearers come last in the list, and must start first to keep every core busy.
        jobs = [pool.submit(ask_all, work, wearer, heads[wearer.fold], strategy) for wearer in reversed(wearers)]
        return [asked for job in jobs for asked in job.result()]


def fit_without_each_fold(asked: Sequence[Asked]) -> dict[int, Heads]:
    examples = [example for each in asked for example in each.examples]
    return {fold: fit([example for example in examples if example.fold != fold]) for fold in range(FOLDS)}


def write_weights(asked: Sequence[Asked]) -> None:
    heads = fit([example for each in asked for example in each.examples])
    WEIGHTS.write_text(json.dumps({name: asdict(head) for name, head in heads.items()}, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds diaries, conversations, kitchens, egolife and footage")
    parser.add_argument("work", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="replace the package's weights with ones fitted on all")
    parser.add_argument(
        "--baselines", nargs="*", default=[], choices=get_args(Strategy), help="to score on the diaries and the week"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("Give at least one round, or the scores would not be cross-validated.")

    wearers = all_wearers(options.data)
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(index, options.work), wearers))
    heads = dict.fromkeys(range(FOLDS), fitted_heads())
    asked = ask_everyone(options.work, wearers, heads, "recover")
    for _ in range(options.rounds):
        heads = fit_without_each_fold(asked)
        asked = ask_everyone(options.work, wearers, heads, "recover")
    print_scores(asked)
    if options.write:
        write_weights(asked)
    compared = [wearer for wearer in wearers if wearer.group in COMPARED_GROUPS]
    for strategy in options.baselines:
        print(f"\nWith the same weights and the strategy '{strategy}':")
        print_scores(ask_everyone(options.work, compared, heads, strategy))


if __name__ == "__main__":
    main()
