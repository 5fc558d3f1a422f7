"""The weights that were fitted without each fold, so that no benchmark scores a wearer on weights fitted to them."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from egoscout.agent.answer.verifier import Head, Heads

_FILE = "folds.json"


def save_folds(work: Path, folds: Mapping[int, Heads]) -> None:
    written = {fold: {name: asdict(head) for name, head in heads.items()} for fold, heads in folds.items()}
    (work / _FILE).write_text(json.dumps(written), encoding="utf-8")


def load_fold(work: Path, fold: int) -> Heads:
    if not (work / _FILE).exists():
        raise SystemExit(f"{work} has no {_FILE}. Run benchmarks/fit_verifier.py with that folder first.")
    return {name: Head(**head) for name, head in json.loads((work / _FILE).read_bytes())[str(fold)].items()}
