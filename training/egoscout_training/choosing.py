"""Which of a run's policies is the best, by their scores on the validation wearers."""

import json
from collections.abc import Mapping
from pathlib import Path

FILE = "validation.json"
PLANNER = "planner"

Standing = Mapping[str, Mapping[str, float]]
"""For the planner and each GGUF file, in the order of their making, the mean of each measure."""


def read_standing(folder: Path) -> Standing:
    return dict(json.loads((folder / FILE).read_text(encoding="utf-8"))) if (folder / FILE).is_file() else {}


def best_in(folder: Path) -> Path | None:
    """A later stage has to do better than an earlier one, or as well with fewer reader calls."""
    scored = {name: scores for name, scores in read_standing(folder).items() if (folder / name).is_file()}
    best = max(scored, key=lambda name: (scored[name]["net"], -scored[name]["reader calls"]), default=None)
    return folder / best if best else None
