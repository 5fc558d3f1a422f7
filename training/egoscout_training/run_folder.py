"""Opening a run's folder: which recipe applies, and that nothing else is working or lying there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from egoscout.config import overlaid
from egoscout.errors import InputError
from egoscout_training.environment import Environment
from egoscout_training.pipeline import ChangedSettingError, Run, write_json
from egoscout_training.recipe import RECIPES, Recipe, checked_recipe, read_recipe

RECIPE_FILE = "recipe.json"
_SIDES = ("train", "validation", "test")
_WRITTEN = (
    *(f"{side}.jsonl" for side in _SIDES), "trajectories.jsonl", "data.json", "validation.json", "evaluation.json",
    "results.db", "settings", "sft", "rl",
)  # fmt: skip


@contextmanager
def opened_run(
    out: Path,
    name: str | None,
    named_sources: dict[str, list[str]],
    overrides: Sequence[str],
    environment: Environment,
    ablation: str | None,
) -> Iterator[Run]:
    """The folder remembers its recipe, so later commands need only name the folder."""
    folder = out.expanduser().absolute()
    saved = folder / RECIPE_FILE
    kept = _kept_recipe(saved)
    if not (name or kept):
        raise InputError(f"{folder} holds no run yet. Name a --recipe: {', '.join(RECIPES)}, or a .toml file.")
    values = kept.model_dump() if kept else {}
    if name:
        values = overlaid({"data": kept.data.model_dump(include={*_SIDES}) if kept else {}}, read_recipe(name))
    recipe = _with_full_paths(checked_recipe(overlaid(values, {"data": named_sources}), overrides))
    sources = {source for side in _SIDES for source in getattr(recipe.data, side)}
    for path in (folder / own for own in _WRITTEN):
        if str(path) in sources or (path.exists() and not kept):
            raise InputError(f"The run would overwrite {path}. Name a new folder with --out.")
    # It will hold the wearer's own words.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if "RANK" in os.environ:
        yield Run(folder, recipe, environment, ablation)
        return
    try:
        with FileLock(folder / ".lock", blocking=False):
            write_json(saved, recipe.model_dump(mode="json"))
            try:
                yield Run(folder, recipe, environment, ablation)
            except ChangedSettingError:
                write_json(saved, (kept or recipe).model_dump(mode="json"))
                raise
    except Timeout as error:
        raise InputError(f"Another scout-train is working in {folder}. Wait for it, or name a new --out.") from error


def _kept_recipe(path: Path) -> Recipe | None:
    try:
        return Recipe.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError as error:
        raise InputError(f"{path} is not a run's recipe. Name a new folder with --out.") from error


def _with_full_paths(recipe: Recipe) -> Recipe:
    def full(path: str) -> str:
        return os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (keeps links)

    if any("" in getattr(recipe.data, side) for side in _SIDES):
        raise InputError("A source's path is empty. Name a file or folder.")
    sides = {side: tuple(dict.fromkeys(map(full, getattr(recipe.data, side)))) for side in _SIDES}
    base = recipe.model.base
    model = recipe.model.model_copy(update={"base": full(base) if Path(base).expanduser().is_dir() else base})
    return recipe.model_copy(update={"data": recipe.data.model_copy(update=sides), "model": model})
