"""Checking a trained policy on days that no run has seen, and making it the default."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import platformdirs
import tomlkit

from egoscout.config import Settings, find_config, load_settings
from egoscout.errors import InputError, ModelError
from egoscout.evaluation.report import Figure
from egoscout.models.cache import identity
from egoscout.outputs import new_file
from egoscout_training import choosing, evaluation, sources
from egoscout_training.environment import Environment
from egoscout_training.journal import Journal
from egoscout_training.recipe import DataRecipe, Kind, Recipe

QUESTIONS = 50
"""Of each household."""
KINDS: tuple[Kind, ...] = ("home", "friends", "days")
LEAST_FORMAT = 0.95
MOST_BEHIND = 0.10
_SEED = 2**32 - 1


def policy_in(path: Path) -> Path:
    """A run's policy is its best on the validation questions, or with none of those the last one written."""
    if not path.is_dir():
        return path.absolute()
    if not (written := list(path.glob("*.gguf"))):
        raise InputError(f"{path} holds no GGUF file. Finish the run first, or name the file.")
    return (choosing.best_in(path) or max(written, key=lambda file: file.stat().st_mtime)).absolute()


def trial(environment: Environment, policy: Path) -> list[Figure]:
    """The planner's figures, those of the present default if it is another file, and last the policy's."""
    environment.models.generator(str(policy))
    present = environment.settings.ask.policy
    rivals = ["planner", *[present] * (Path(present).is_file() and identity(present) != identity(str(policy)))]
    data = DataRecipe(test_households=len(KINDS), kinds=KINDS, questions_per_library=QUESTIONS)
    with tempfile.TemporaryDirectory() as folder, closing(Journal(Path(folder) / "journal.db")) as journal:
        gathered = sources.gather(environment, Recipe(seed=_SEED, data=data), Path(folder), for_training=False)
        tasks = [replace(task, group="invented wearers") for task in gathered]
        scored = [evaluation.evaluate(environment, each, tasks, journal) for each in (*rivals, str(policy))]
        environment.close()
    return [figure for figures in scored for figure in figures]


def require_pass(figures: Sequence[Figure]) -> None:
    """`figures` are the planner's first, and the policy's last."""
    values: dict[str, list[Figure]] = defaultdict(list)
    for figure in figures:
        values[figure.measure].append(figure)
    if (formatted := values["format"][-1].value) < LEAST_FORMAT:
        raise ModelError(f"Not installed: it keeps the format in {formatted:.0%} of questions. Train it for longer.")
    for measure in ("accuracy", "first citation", "declined", "recovery"):
        planner, *_, own = values[measure]
        if own.value < planner.value - MOST_BEHIND:
            shares = f"{own.value:.0%} against the planner's {planner.value:.0%}"
            raise ModelError(
                f"Not installed: its '{measure}' is {shares}. Name an earlier stage's file, or train again."
            )
    for present, own in pairwise(values["net"][-2:]):
        if own.value < present.value:
            raise ModelError(
                f"Not installed: its right minus wrong answers are {own.value:.1%}, against {present.value:.1%} for "
                f"the present policy, {present.trial}. Train again, or try it with 'scout ask --policy'."
            )


def install(policy: Path, named_config: str | None) -> tuple[Path, Path]:
    """Copies the file, so that the run's folder can be deleted. Returns the copy and the settings file."""
    digest = identity(str(policy)).rpartition("@")[2]
    kept = platformdirs.user_data_path("egoscout") / "policies" / f"policy-{digest}.gguf"
    with new_file(kept, replace=True) as partial:
        shutil.copyfile(policy, partial)
    current = find_config(named_config)
    # A config.toml that lies in the working folder applies only there. What it changes moves along.
    is_own = current is not None and current.is_absolute()
    config = current.resolve() if current and is_own else platformdirs.user_config_path("egoscout") / "config.toml"
    is_kept = current and (is_own or load_settings(current) != Settings())
    document = tomlkit.parse(current.read_text(encoding="utf-8-sig") if current and is_kept else "")
    table = document.setdefault(next((key for key in document if key.lower() == "ask"), "ask"), tomlkit.table())
    table[next((key for key in table if key.lower() == "policy"), "policy")] = str(kept)
    with new_file(config, replace=True) as partial:
        partial.write_text(tomlkit.dumps(document), encoding="utf-8")
    return kept, config
