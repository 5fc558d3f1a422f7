"""Whether this machine can run a recipe, said before any work is done."""

from importlib.metadata import PackageNotFoundError, requires, version
from importlib.util import find_spec

import torch
from packaging.requirements import Requirement

from egoscout.errors import InputError
from egoscout_training.recipe import Recipe

# Cards are sold by a round size, of which the driver keeps a little.
USABLE_SHARE = 0.9


def check_hardware(recipe: Recipe) -> None:
    model = recipe.model
    if (model.needs_gpu or model.four_bit) and not torch.cuda.is_available():
        raise InputError(
            "This recipe needs an NVIDIA GPU, and torch finds none. Use the laptop recipe, or check the driver."
        )
    if model.four_bit and not find_spec("bitsandbytes"):
        raise InputError("This recipe needs bitsandbytes. Run: pip install 'egoscout[training]' bitsandbytes")
    if recipe.rl.vllm and recipe.rl.updates:
        _check_vllm()
    if model.four_bit and not model.lora_rank:
        raise InputError("Four-bit weights cannot be trained in full. Set model.lora_rank.")
    if model.layers and model.lora_rank:
        raise InputError("A model with only its first layers is trained in full. Set model.lora_rank or layers to 0.")
    _check_memory(recipe)


def vllm_share(recipe: Recipe) -> dict[str, float]:
    """TRL's setting for `rl.vllm_gb`. vLLM takes a share of a card, but what it needs is a size."""
    cards = _cards_gb()
    return {"vllm_gpu_memory_utilization": recipe.rl.vllm_gb / min(cards)} if recipe.rl.vllm_gb and cards else {}


def _cards_gb() -> list[float]:
    return [torch.cuda.get_device_properties(card).total_memory / 2**30 for card in range(torch.cuda.device_count())]


def _check_vllm() -> None:
    """TRL reaches into vLLM, so only the releases that it names work."""
    (supported,) = (each.specifier for each in map(Requirement, requires("trl") or ()) if each.name == "vllm")
    advice = "Run: pip install 'egoscout[training,vllm]'"
    try:
        if not supported.contains(installed := version("vllm"), prereleases=True):
            raise InputError(f"TRL works with vllm{supported}, and {installed} is installed. {advice}")
    except PackageNotFoundError as error:
        raise InputError(f"This recipe needs vllm. {advice}") from error


def _check_memory(recipe: Recipe) -> None:
    model = recipe.model
    if not (cards := _cards_gb()[: model.processes or None]):
        return
    for name, has, needs in (("gpu_gb", min(cards), model.gpu_gb), ("total_gpu_gb", sum(cards), model.total_gpu_gb)):
        if has < USABLE_SHARE * needs:
            where = "on each GPU" if name == "gpu_gb" else "on its GPUs together"
            raise InputError(
                f"This recipe needs {needs:g} GB {where}, and finds {has:.0f}. Use a smaller recipe, or lower "
                f"model.{name} for a smaller model or for several machines."
            )
