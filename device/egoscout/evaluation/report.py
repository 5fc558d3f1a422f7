"""Summaries with 95% confidence intervals."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egoscout.evaluation.runner import Result
from egoscout.evaluation.trials import PAIRS, TRIALS

COUNTS = ("turns", "switches", "looks", "embedded")
ALL_KINDS = "all"
_Z = 1.96
_RESAMPLES = 2000


@dataclass(frozen=True)
class Figure:
    """A share, a mean count or median seconds, over `n` questions."""

    trial: str
    kind: str
    measure: str
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        if self.measure in (*COUNTS, "seconds"):
            return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"
        sign = "+" if self.measure == "gain" else ""
        return f"{self.value:{sign}.0%} ({100 * self.low:{sign}.0f} to {100 * self.high:{sign}.0f})"


def wilson(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    return max((centre - reach) / (1 + _Z**2 / count), 0), min((centre + reach) / (1 + _Z**2 / count), 1)


def figure_of(trial: str, kind: str, measure: str, values: Sequence[float]) -> Figure:
    if measure not in (*COUNTS, "seconds", "gain"):
        share = statistics.fmean(values)
        return Figure(trial, kind, measure, share, *wilson(share, len(values)), len(values))
    centre = np.median if measure == "seconds" else np.mean
    resampled = centre(np.random.default_rng(0).choice(np.array(values, float), (_RESAMPLES, len(values))), axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Figure(trial, kind, measure, float(centre(values)), low, high, len(values))


def summarise(results: Sequence[Result]) -> list[Figure]:
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    right: dict[str, dict[str, float]] = defaultdict(dict)
    for result in results:
        for measure, value in result.scores.items():
            for kind in {ALL_KINDS, result.question.kind}:
                values[result.trial, kind, measure].append(float(value))
        if "accuracy" in result.scores:
            right[result.trial][result.question.id] = float(result.scores["accuracy"])
    keys = sorted(values, key=lambda key: (list(TRIALS).index(key[0]), key[1] != ALL_KINDS, key[1]))
    figures = [figure_of(*key, values[key]) for key in keys]
    for ours, other in PAIRS:
        if gains := [value - right[other][key] for key, value in right[ours].items() if key in right[other]]:
            figures.append(figure_of(f"{ours} over {other}", ALL_KINDS, "gain", gains))
    return figures
