"""The weights and thresholds for speech. `benchmarks/fit_hearing.py` fits them; none is set by hand."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Grouping:
    """Glimpses are one voice while their cosine, plus `agreement` times what shared time says, is above `likeness`."""

    likeness: float
    agreement: float


@dataclass(frozen=True)
class Naming:
    """The log-odds that two voices are one person's, and the chance at which a name is given."""

    cosine: float
    brevity: float
    behind: float
    bias: float
    enough: float


@dataclass(frozen=True)
class Fitted:
    """A word is `doubtful` below that confidence. `heard` has the verifier's weights for a word's being right."""

    grouping: Grouping
    naming: Naming
    doubtful: float
    heard: dict[str, float]


@cache
def fitted() -> Fitted:
    values = json.loads((files("egoscout.hearing") / "fitted.json").read_text(encoding="utf-8"))
    return Fitted(**values | {"grouping": Grouping(**values["grouping"]), "naming": Naming(**values["naming"])})
