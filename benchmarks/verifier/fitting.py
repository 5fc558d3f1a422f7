"""From labelled claims to each head's weights and thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.feature_extraction import DictVectorizer

from egoscout.agent.answer.verifier import Features, Head, HeadName, Setting
from egoscout.arrays import Flags
from verifier.signs import bounds_of

# What the product values, from which each threshold follows: how many right answers one wrong one cancels.
COST_OF_A_WRONG_REPLY: dict[str, float] = {
    **dict.fromkeys(("answer", "colour", "day"), 2),
    # What other people chatted about is seldom acted on, so there a reply of low confidence is worth having.
    "answer/others": 0.5,
    "yes": 8,
    "no": 2,
    # A Yes or a No has passed its own head already, and a state comes with the time at which it was last seen.
    "verdict": 1,
    **dict.fromkeys(("reply", "replaces", "promise", "visitor", "engagement"), 1),
}
HEADS_BY_SETTING: tuple[HeadName, ...] = ("line", "watched", "reply", "follows", "replaces", "answer", "choice")
# With fewer true or false examples than this, a setting uses the weights that all share.
LEAST_EXAMPLES = 20
SHARE_OF_RIGHT_LEADS_READ = 0.96
# The inverse strength of the penalty on large weights, for features scaled to unit variance.
FREEDOM = 0.1

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Example:
    head: HeadName
    setting: Setting
    features: Features
    is_true: bool
    question: str
    is_absent: bool
    fold: int


def fit(examples: Sequence[Example]) -> dict[str, Head]:
    heads: dict[str, Head] = {}
    for name in get_args(HeadName):
        heads |= _fit_head(name, [example for example in examples if example.head == name])
    return heads


def _fit_head(name: HeadName, examples: Sequence[Example]) -> dict[str, Head]:
    """One head for all settings, and one for each setting that has enough examples."""
    truth = np.array([example.is_true for example in examples])
    if truth.all() or not truth.any():
        return {}
    vectorizer = DictVectorizer(sparse=False)
    values = vectorizer.fit_transform([{key: float(own) for key, own in each.features.items()} for each in examples])
    # A flag is not scaled by its spread, or a rare one would escape the penalty.
    scales = np.where(np.isin(values, (0, 1)).all(axis=0), 0.25, values.std(axis=0) + 1e-9)
    centres, settings = values.mean(axis=0), _settings_of(name, examples, truth)
    fitted = _logistic((values - centres) / scales, truth, list(settings.values()), vectorizer.feature_names_)
    heads = {}
    for (key, inside), row in zip(({name: np.ones(len(truth), bool)} | settings).items(), fitted, strict=True):
        weights = row[:-1] / scales
        bias = float(row[-1] - weights @ centres)
        odds = values[inside] @ weights + bias
        chosen = [example for example, is_inside in zip(examples, inside, strict=True) if is_inside]
        named = zip(vectorizer.feature_names_, weights, strict=True)
        heads[key] = Head(
            bias=round(bias, 3),
            weights={feature: float(f"{weight:.4g}") for feature, weight in named if weight},
            enough=round(_threshold(key, odds, chosen), 3),
            hopeful=round(float(np.quantile(odds[truth[inside]], 1 - SHARE_OF_RIGHT_LEADS_READ)), 3),
        )
    return heads


def _logistic(values: Numbers, truth: Flags, settings: Sequence[Flags], features: Sequence[str]) -> Numbers:
    """A row of shared weights, then a row for each setting, each ending in its bias.

    The shared weights are drawn towards zero, and a setting's towards the shared ones (Daumé, "Frustratingly Easy
    Domain Adaptation", 2007).
    """
    values = np.column_stack([values, np.ones(len(truth))])
    members = [~np.any([np.zeros(len(truth), bool), *settings], axis=0), *settings]
    parts = [(values[inside], truth[inside]) for inside in members]

    def loss_and_gradient(flat: Numbers) -> tuple[float, Numbers]:
        rows = flat.reshape(len(parts), -1)
        gaps = np.vstack([np.append(rows[0, :-1], 0), rows[1:] - rows[0]])
        loss, gradient = float((gaps**2).sum() / (2 * FREEDOM)), gaps / FREEDOM
        gradient[0] -= gaps[1:].sum(axis=0) / FREEDOM
        for index, (own, is_true) in enumerate(parts):
            odds = own @ rows[index]
            loss += float(np.logaddexp(0, odds).sum() - odds @ is_true)
            gradient[index] += (expit(odds) - is_true) @ own
        return loss, gradient.ravel()

    bounds = [*map(bounds_of, features), (None, None)] * len(parts)
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    return np.asarray(best.x).reshape(len(parts), -1)


def _settings_of(name: HeadName, examples: Sequence[Example], truth: Flags) -> dict[str, Flags]:
    settings = np.array([example.setting for example in examples])
    found = {f"{name}/{setting}": settings == setting for setting in get_args(Setting) if name in HEADS_BY_SETTING}
    return {key: own for key, own in found.items() if min(truth[own].sum(), (~truth[own]).sum()) >= LEAST_EXAMPLES}


def _threshold(key: str, odds: Numbers, examples: Sequence[Example]) -> float:
    if cost := COST_OF_A_WRONG_REPLY.get(key, COST_OF_A_WRONG_REPLY.get(key.partition("/")[0])):
        return _best_threshold(odds, np.array([1 if example.is_true else -cost for example in examples], float))
    return _threshold_against_absence(odds, examples)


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
