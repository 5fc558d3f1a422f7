"""From labelled claims to each head's weights and thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from egoscout.agent.answer.verifier import Features, Head, HeadName, Setting
from egoscout.arrays import Flags

# What the product values, from which each threshold follows: how many right answers one wrong one cancels.
COST_OF_A_WRONG_REPLY: dict[str, float] = {
    "answer": 2,
    "answer/others": 1,
    "verdict": 2,
    "yes": 8,
    "no": 2,
    **dict.fromkeys(("reply", "replaces", "promise", "visitor", "engagement"), 1),
}
HEADS_BY_SETTING: tuple[HeadName, ...] = ("line", "watched", "reply", "follows", "replaces", "answer", "choice")
# With fewer true or false examples than this, a setting uses the weights that all share.
LEAST_EXAMPLES = 20
SHARE_OF_RIGHT_LEADS_READ = 0.96
# The inverse strength of the penalty on large weights, for features scaled to unit variance.
FREEDOM = 0.1

_BIAS = "(bias)"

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
    """One head for all settings, and one for each setting that has enough examples.

    Each feature has a shared weight and one for each setting (Daumé, "Frustratingly Easy Domain Adaptation", 2007).
    """
    truth = np.array([example.is_true for example in examples])
    if truth.all() or not truth.any():
        return {}
    vectorizer = DictVectorizer(sparse=False)
    rows = [{key: float(value) for key, value in each.features.items()} | {_BIAS: 1.0} for each in examples]
    values = vectorizer.fit_transform(rows)
    # A flag is not scaled by its spread, or a rare one would escape the penalty.
    scales = np.where(np.isin(values, (0, 1)).all(axis=0), 0.25, values.std(axis=0) + 1e-9)
    centres = np.where(np.array(vectorizer.feature_names_) == _BIAS, 0, values.mean(axis=0))
    members = {name: np.ones(len(truth), bool)} | _settings_of(name, examples, truth)
    blocks = [(values - centres) / scales * inside[:, None] for inside in members.values()]
    model = LogisticRegression(C=FREEDOM, max_iter=1000).fit(np.hstack(blocks), truth)
    shared, *own = np.split(model.coef_[0], len(members))
    heads = {}
    for (key, inside), scaled in zip(members.items(), [shared, *(shared + each for each in own)], strict=True):
        weights = dict(zip(vectorizer.feature_names_, (scaled / scales).tolist(), strict=True))
        offset = float(model.intercept_[0] - (scaled / scales) @ centres)
        odds = values[inside] @ (scaled / scales) + offset
        chosen = [example for example, is_inside in zip(examples, inside, strict=True) if is_inside]
        heads[key] = Head(
            bias=round(offset + weights.pop(_BIAS), 3),
            weights={feature: float(f"{weight:.4g}") for feature, weight in weights.items()},
            enough=round(_threshold(key, odds, chosen), 3),
            hopeful=round(float(np.quantile(odds[truth[inside]], 1 - SHARE_OF_RIGHT_LEADS_READ)), 3),
        )
    return heads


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
