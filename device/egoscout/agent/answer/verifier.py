"""The one place that turns scores into probabilities.

Each head is a logistic model over named features. `benchmarks/fit_verifier.py` fits the weights and thresholds in
weights.json; nothing here is set by hand.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Literal

from egoscout.hearing.fitted import fitted

Features = Mapping[str, float]

HeadName = Literal[
    "line", "picture", "watched", "reply", "yes", "no", "follows", "replaces", "answer", "verdict", "choice",
    "promise", "visitor", "engagement", "present", "colour", "day",
]  # fmt: skip
"""What is weighed:

line, picture  that a line or a frame, as the index lists it, is the moment asked about
present        that the footage shows what is asked about at all, going by its best frame
colour, day    that the colour which the small vision model names in a frame, or the frame's day, is the right reply
watched        that a line is the moment, once the reader has read it
reply, yes, no that the reader's draft was right when the line was said
follows        that a later line changes an earlier one, before it is read
replaces       the same, once it is read
answer         that the final reply is right, given its rivals and what came later
verdict        the same for a Yes or a No
choice         that one of the user's choices is right, against the others
promise, visitor, engagement   that a line belongs on that list
"""

Setting = Literal["own", "others", "narrated"]
"""The same score means different things in the wearer's own life, in talk among others, and in footage that is narrated
every few seconds, where almost any question has a near match."""


@dataclass(frozen=True)
class Chance:
    """`is_enough` to act on, and `is_hopeful` enough to spend the reader on."""

    odds: float
    is_enough: bool
    is_hopeful: bool

    @property
    def probability(self) -> float:
        return probability_of(self.odds)


NAMED = Chance(odds=math.inf, is_enough=True, is_hopeful=True)
"""For a moment or a period that the user has named."""
HOPELESS = Chance(odds=-math.inf, is_enough=False, is_hopeful=False)


@dataclass(frozen=True)
class Claim:
    """What a head is asked about. Fitting labels it against the true answer."""

    at: float = 0.0
    reply: str = ""
    earlier_reply: str = ""


@dataclass(frozen=True)
class Head:
    """The thresholds are log-odds. An unfitted head lets everything through."""

    weights: Features = field(default_factory=dict)
    bias: float = 0.0
    enough: float = -math.inf
    hopeful: float = -math.inf


Heads = Mapping[str, Head]
"""By name, or by "name/setting" where a setting has weights of its own."""


class Verifier:
    """`setting` is asked only when first needed, since it takes a search to tell."""

    def __init__(self, heads: Heads, setting: Callable[[], Setting]) -> None:
        self._heads, self.setting = heads, setting

    def weigh(self, name: HeadName, features: Features, claim: Claim) -> Chance:
        head = self._head(name)
        odds = head.bias + sum(head.weights.get(feature, 0) * value for feature, value in features.items())
        return self.chance(name, odds)

    def chance(self, name: HeadName, odds: float) -> Chance:
        head = self._head(name)
        return Chance(odds=odds, is_enough=odds >= head.enough, is_hopeful=odds >= min(head.hopeful, head.enough))

    def _head(self, name: HeadName) -> Head:
        return self._heads.get(f"{name}/{self.setting()}") or self._heads.get(name, Head())


def chance_of_a_word(signs: Features) -> float:
    """That a transcribed word is the one that was said. Its weights are fitted on speech, apart from the heads'."""
    return probability_of(sum(fitted().heard.get(sign, 0) * value for sign, value in signs.items()))


def probability_of(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def odds_of(probability: float) -> float:
    return math.log(max(probability, 1e-12) / max(1 - probability, 1e-12))


@cache
def fitted_heads() -> Heads:
    heads = json.loads((files("egoscout.agent.answer") / "weights.json").read_text(encoding="utf-8"))
    return {name: Head(**head) for name, head in heads.items()}


def fitted_verifier(setting: Callable[[], Setting]) -> Verifier:
    return Verifier(fitted_heads(), setting)
