"""From labelled claims to each head's weights and thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from egoscout.agent.answer.verifier import Features, Head, HeadName

# What the product values, from which each threshold follows: how many right answers one wrong one cancels.
COST_OF_A_WRONG_REPLY: dict[HeadName, float] = {"answer": 1, "reply": 1, "replaces": 1, "no": 2, "yes": 4}
SHARE_OF_RIGHT_LEADS_READ = 0.96
# The inverse strength of the penalty on large weights, for features scaled to unit variance.
FREEDOM = 0.1

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Example:
    head: HeadName
    features: Features
    is_true: bool
    group: str
    question: str
    is_absent: bool
    fold: int
    note: str = ""


def fit_head(name: HeadName, examples: Sequence[Example]) -> Head:
    truth = np.array([example.is_true for example in examples])
    if truth.all() or not truth.any():
        return Head()
    vectorizer = DictVectorizer(sparse=False)
    values = vectorizer.fit_transform(
        [{key: float(value) for key, value in each.features.items()} for each in examples]
    )
    # A flag is not scaled, or a rare one would escape the penalty.
    scales = np.where(np.isin(values, (0, 1)).all(axis=0), 0.25, values.std(axis=0) + 1e-9)
    centres = values.mean(axis=0)
    model = LogisticRegression(C=FREEDOM, max_iter=1000).fit((values - centres) / scales, truth)
    weights = model.coef_[0] / scales
    bias = float(model.intercept_[0] - weights @ centres)
    odds = values @ weights + bias
    if name in COST_OF_A_WRONG_REPLY:
        enough = _best_threshold(odds, np.where(truth, 1, -COST_OF_A_WRONG_REPLY[name]))
    else:
        enough = _threshold_against_absence(odds, examples)
    return Head(
        weights={key: float(f"{weight:.4g}") for key, weight in zip(vectorizer.feature_names_, weights, strict=True)},
        bias=round(bias, 3),
        enough=round(enough, 3),
        hopeful=round(float(np.quantile(odds[truth], 1 - SHARE_OF_RIGHT_LEADS_READ)), 3),
    )


def _best_threshold(odds: Numbers, gains: Numbers) -> float:
    """Each example's gain is blurred over nearby thresholds, so that one example cannot decide."""
    thresholds = np.linspace(odds.min(), odds.max(), 200)
    totals = [float(gains @ (1 + np.tanh(2 * (odds - threshold)))) for threshold in thresholds]
    return float(thresholds[np.argmax(totals)])


def _threshold_against_absence(odds: Numbers, examples: Sequence[Example]) -> float:
    """Best tells a right moment from the best that is found for something absent, the two counting equally."""
    best: dict[tuple[bool, str], float] = defaultdict(lambda: -np.inf)
    for own, example in zip(odds.tolist(), examples, strict=True):
        if example.is_true or example.is_absent:
            best[example.is_absent, example.question] = max(best[example.is_absent, example.question], own)
    is_absent = np.array([absent for absent, _ in best])
    if is_absent.all() or not is_absent.any():
        return 0
    return _best_threshold(
        np.array(list(best.values())), np.where(is_absent, -1 / is_absent.sum(), 1 / (~is_absent).sum())
    )
