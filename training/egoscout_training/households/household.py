"""What every kind of invented wearer consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egoscout.evaluation.questions import Question


@dataclass(frozen=True)
class Household:
    """`lines` are a timeline's records. `film` writes the recordings, if there are any, into the folder it is given."""

    lines: list[dict[str, Any]]
    questions: list[Question]
    film: Callable[[Path], None] | None = None
