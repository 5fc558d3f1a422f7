"""Checking a trained policy on days that no run has seen, and making it the default."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import platformdirs
import tomlkit

from egoscout.config import Settings, find_config, load_settings
from egoscout.errors import InputError, ModelError
from egoscout.evaluation.report import Figure
from egoscout.models.cache import identity
from egoscout.outputs import new_file
from egoscout_training import evaluation, sources
from egoscout_training.environment import Environment
from egoscout_training.journal import Journal
from egoscout_training.recipe import DataRecipe, Recipe

QUESTIONS = 50
LEAST_FORMAT = 0.95
MOST_BEHIND = 0.10
_SEED = 2**32 - 1


def policy_in(path: Path) -> Path:
    """A run's policy is the last GGUF file written there."""
    if not path.is_dir():
        return path.absolute()
    if not (written := list(path.glob("*.gguf"))):
        raise InputError(f"{path} holds no GGUF file. Finish the run first, or name the file.")
    return max(written, key=lambda file: file.stat().st_mtime).absolute()


def trial(environment: Environment, policy: Path) -> list[Figure]:
    environment.models.generator(str(policy))
    recipe = Recipe(seed=_SEED, data=DataRecipe(test_households=1, questions_per_library=QUESTIONS))
    with tempfile.TemporaryDirectory() as folder, closing(Journal(Path(folder) / "journal.db")) as journal:
        tasks = sources.gather(environment, recipe, Path(folder), for_training=False)
        scored = [evaluation.evaluate(environment, each, tasks, journal) for each in ("planner", str(policy))]
        environment.close()
    return [figure for figures in scored for figure in figures]


def require_pass(figures: Sequence[Figure]) -> None:
    """`figures` are the planner's, and then the policy's."""
    planner: dict[str, float] = {}
    own = {figure.measure: figure.value for figure in figures}
    for figure in figures:
        planner.setdefault(figure.measure, figure.value)
    if own["format"] < LEAST_FORMAT:
        raise ModelError(
            f"Not installed: it keeps the format in {own['format']:.0%} of questions. Train it for longer."
        )
    for measure in ("accuracy", "first citation", "declined", "recovery"):
        if own[measure] < planner[measure] - MOST_BEHIND:
            shares = f"{own[measure]:.0%} against the planner's {planner[measure]:.0%}"
            raise ModelError(
                f"Not installed: its '{measure}' is {shares}. Name an earlier stage's file, or train again."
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
