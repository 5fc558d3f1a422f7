"""A training run's settings: a named recipe or a TOML file, with single values overridden."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from egoscout.config import lower_keys, overlaid
from egoscout.errors import InputError
from egoscout.models.interfaces import Style

RECIPES = ("smoke", "laptop", "home-gpu", "paper")
ABLATIONS: dict[str, dict[str, Any]] = {
    "no-ups": {"candidates": 1},
    "no-turn-reward": {"turn_reward": "none"},
    "additive": {"turn_reward": "additive"},
    "rl-only": {"from_base": True},
    "sft-only": {"updates": 0},
}
"""What each row of SCOUT's Tables 2 to 4 changes under [rl]."""

TurnReward = Literal["multiplicative", "additive", "none"]
Kind = Literal["days", "home", "friends", "narrated", "footage"]
"""Of invented household."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


class ModelRecipe(_Section):
    base: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    style: Style = "compact"
    context_tokens: int = Field(default=800, ge=64)
    turn_tokens: int = Field(default=64, ge=8)
    lora_rank: int = Field(default=16, ge=0)
    layers: int = Field(default=0, ge=0)
    four_bit: bool = False
    needs_gpu: bool = False
    gpu_gb: float = Field(default=0, ge=0)
    total_gpu_gb: float = Field(default=0, ge=0)
    processes: int = Field(default=1, ge=0)
    quant: Literal["f16", "q8_0", "q5_k_m", "q4_k_m"] = "q8_0"


class DataRecipe(_Section):
    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    train_households: int = Field(default=8, ge=0)
    test_households: int = Field(default=2, ge=0)
    validation: tuple[str, ...] = ()
    validation_households: int = Field(default=2, ge=0)
    kinds: tuple[Kind, ...] = Field(default=("days",), min_length=1)
    diaries: bool = False
    days: int = Field(default=5, ge=1, le=365)
    questions_per_library: int = Field(default=60, ge=1)
    trajectories: int = Field(default=1000, ge=1)
    teacher: str = "planner"
    tries: int = Field(default=5, ge=1)
    recoveries: int = Field(default=1, ge=0)
    not_first_share: float = Field(default=0.4, ge=0, lt=1)
    point_margin_seconds: float = Field(default=15, gt=0)
    drop_long: bool = False


class _Training(_Section):
    learning_rate: float = Field(gt=0)
    micro_batch: int = Field(default=1, ge=1)
    save_every: int = Field(default=10, ge=1)
    trainer: dict[str, Any] = {}


class SftRecipe(_Training):
    learning_rate: float = Field(default=1e-3, gt=0)
    epochs: float = Field(default=1, gt=0)
    batch: int = Field(default=4, ge=1)


class RlRecipe(_Training):
    learning_rate: float = Field(default=5e-5, gt=0)
    updates: int = Field(default=40, ge=0)
    groups: int = Field(default=1, ge=1)
    group_size: int = Field(default=4, ge=2)
    candidates: int = Field(default=4, ge=1)
    turn_reward: TurnReward = "multiplicative"
    max_turns: int = Field(default=9, ge=2, le=20)
    temperature: float = Field(default=1, gt=0)
    kl: float = Field(default=0, ge=0)
    hard_share: float = Field(default=0.5, ge=0, le=1)
    draws: int = Field(default=1, ge=1)
    least_spread: float = Field(default=0, ge=0)
    wrong_cost: float = Field(default=1.5, ge=0)
    reader_cost: float = Field(default=0, ge=0)
    tokens: int = Field(default=0, ge=0)
    from_base: bool = False
    vllm: bool = False
    vllm_gb: float = Field(default=0, ge=0)


class EvalRecipe(_Section):
    questions_per_group: int = Field(default=0, ge=0)
    base: bool = True
    recovery: bool = True


class Recipe(_Section):
    seed: int = Field(default=0, ge=0, lt=2**32)
    model: ModelRecipe = ModelRecipe()
    data: DataRecipe = DataRecipe()
    sft: SftRecipe = SftRecipe()
    rl: RlRecipe = RlRecipe()
    eval: EvalRecipe = EvalRecipe()


def read_recipe(name: str) -> dict[str, Any]:
    known = name.strip().lower().replace("_", "-")
    source = files("egoscout_training") / "recipes" / f"{known}.toml" if known in RECIPES else Path(name).expanduser()
    try:
        values = lower_keys(tomli.loads(source.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"There is no recipe '{name}'. Use {', '.join(RECIPES)}, or a .toml file.") from error
    except (UnicodeDecodeError, tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML in UTF-8: {error}. Put text in 'single quotes'.") from error
    if not values:
        raise InputError(f"{name} sets nothing. Write the recipe's settings in it, or use {', '.join(RECIPES)}.")
    return values


def checked_recipe(values: dict[str, Any], overrides: Sequence[str] = ()) -> Recipe:
    for override in overrides:
        name, has_value, text = override.partition("=")
        if not has_value:
            raise InputError(f"'{override}' sets nothing. Write it like rl.updates=80.")
        try:
            value = tomli.loads(f"value = {text}")["value"]
        except (tomli.TOMLDecodeError, RecursionError):
            value = text
        for key in reversed(name.strip().lower().replace("-", "_").split(".")):
            value = {key: value}
        values = overlaid(values, value)
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        name = ".".join(map(str, problem["loc"]))
        raise InputError(f"The recipe's '{name}' is wrong: {reason}. The training manual lists each.") from error
