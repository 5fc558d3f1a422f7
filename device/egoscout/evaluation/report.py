"""Summaries with 95% confidence intervals."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egoscout.agent.answer.render import in_words
from egoscout.evaluation.runner import Result
from egoscout.evaluation.scoring import REPLY_MEASURES, Stated
from egoscout.evaluation.trials import PAIRS, TRIALS

COUNTS = ("turns", "switches", "looks", "embedded", "reader calls")
MEANS = ("F1", "confidence", "gain", "net")
ALL_KINDS = "all"
CALIBRATION = "calibration"
BANDS = ("high", "medium", "low")
_Z = 1.96
_RESAMPLES = 2000


@dataclass(frozen=True)
class Figure:
    """A share, a mean or median seconds, over `n` questions. In calibration, `kind` is the band of confidence."""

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
    if measure not in (*COUNTS, *MEANS, "seconds"):
        share = statistics.fmean(values)
        return Figure(trial, kind, measure, share, *wilson(share, len(values)), len(values))
    centre = np.median if measure == "seconds" else np.mean
    resampled = centre(np.random.default_rng(0).choice(np.array(values, float), (_RESAMPLES, len(values))), axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Figure(trial, kind, measure, float(centre(values)), low, high, len(values))


def summarise(results: Sequence[Result]) -> list[Figure]:
    stated = [result.stated for result in results if result.stated]
    return [*_by_kind(results), *calibration(stated), *_gains(results)]


def _by_kind(results: Sequence[Result]) -> list[Figure]:
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    graded = {result.trial for result in results if "right" in result.scores}
    for result in results:
        scores = dict(result.scores)
        # Without `answers`, "declined" is for absent things, where it is good. The two must not be pooled.
        if result.trial in graded and "right" not in scores and "declined" in scores:
            scores["absent declined"] = scores.pop("declined")
        for measure, value in scores.items():
            for kind in {ALL_KINDS, result.question.kind}:
                values[result.trial, kind, measure].append(float(value))
    keys = sorted(values, key=lambda key: (list(TRIALS).index(key[0]), key[1] != ALL_KINDS, key[1]))
    return [figure_of(*key, values[key]) for key in keys]


def _gains(results: Sequence[Result]) -> list[Figure]:
    right: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for result in results:
        if "accuracy" in result.scores:
            right[result.trial][result.wearer, result.question.id] = float(result.scores["accuracy"])
    return [
        figure_of(f"{ours} over {other}", ALL_KINDS, "gain", gains)
        for ours, other in PAIRS
        if (gains := [value - right[other][key] for key, value in right[ours].items() if key in right[other]])
    ]


def calibration(stated: Sequence[Stated]) -> list[Figure]:
    """Mean confidence against the share right, in all and in each band that the user is told."""
    figures = []
    for band in (ALL_KINDS, *BANDS):
        if own := [each for each in stated if band in (ALL_KINDS, in_words(each.confidence))]:
            figures.append(figure_of(CALIBRATION, band, "confidence", [each.confidence for each in own]))
            figures.append(figure_of(CALIBRATION, band, "right", [each.is_right for each in own]))
    return [*figures, _calibration_error(stated)] if stated else []


def _calibration_error(stated: Sequence[Stated]) -> Figure:
    """The expected calibration error: each band's gap between confidence and share right, weighted by its size."""
    count = len(stated)
    gaps = np.array(
        [[(each.confidence - each.is_right) * (in_words(each.confidence) == band) for band in BANDS] for each in stated]
    )
    error = float(np.abs(gaps.mean(axis=0)).sum())
    times_drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    low, high = np.percentile(np.abs(times_drawn @ gaps / count).sum(axis=1), [2.5, 97.5]).tolist()
    # Resampling only ever widens a gap of zero, so the interval could otherwise miss the figure itself.
    return Figure(CALIBRATION, ALL_KINDS, "calibration error", error, min(low, error), max(high, error), count)


def tables(figures: Sequence[Figure]) -> list[list[list[str]]]:
    """One for each trial, with a row for each kind. How replies were graded gets its own, to fit a terminal."""
    made = []
    for trial in dict.fromkeys(figure.trial for figure in figures):
        cells = {(figure.kind, figure.measure): figure for figure in figures if figure.trial == trial}
        measures = list(dict.fromkeys(measure for _, measure in cells))
        grades = [name for name in REPLY_MEASURES if name in measures] if "wrong" in measures else []
        parts = (grades, [name for name in measures if name not in grades])
        made += [_table(trial, cells, columns) for columns in parts if columns]
    return made


def _table(trial: str, cells: dict[tuple[str, str], Figure], measures: list[str]) -> list[list[str]]:
    rows = [[trial, *measures]]
    for kind in dict.fromkeys(kind for kind, measure in cells if measure in measures):
        own = [cells.get((kind, measure)) for measure in measures]
        rows.append([f"{kind} ({max(each.n for each in own if each)})", *(str(each or "") for each in own)])
    return rows
