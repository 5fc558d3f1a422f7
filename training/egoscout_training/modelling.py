"""Loading a model for the hardware at hand, and the trainer's settings that both stages share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from egoscout.errors import InputError, ModelError, first_line
from egoscout.models.files import POLICY_CARD
from egoscout.models.interfaces import TURN_FORMATS
from egoscout.outputs import new_file
from egoscout_training.hardware import check_hardware as check_hardware
from egoscout_training.recipe import Recipe, RlRecipe, SftRecipe
from egoscout_training.tokens import ChatTokens

FINAL = "final"


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def _has_bf16() -> bool:
    """On a CPU without the instructions, bfloat16 is emulated and far slower than float32."""
    return bool(torch.cuda.is_bf16_supported() if torch.cuda.is_available() else torch.cpu._is_avx512_bf16_supported())


@contextmanager
def without_subnormals() -> Iterator[None]:
    """A confident model's gradients have many, and a CPU is slow on them. Enter it before torch starts its threads."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def with_fused_attention(model: Any) -> Iterator[None]:
    """With no backward pass to make, it is the faster on a CPU too."""
    usual = model.config._attn_implementation
    model.set_attn_implementation("sdpa")
    try:
        yield
    finally:
        model.set_attn_implementation(usual)


def load_tokens(base: str) -> ChatTokens:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {base}: {first_line(error)}. Name a model's folder or Hub id.") from error
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return ChatTokens(tokenizer)


def load_model(recipe: Recipe, trained: Path | None = None) -> Any:
    """The base model ready to train, or what an earlier stage made of it."""
    model, on_gpu = recipe.model, torch.cuda.is_available()
    # Weights trained in full stay in float32: a small step would vanish in bfloat16's rounding.
    dtype = torch.bfloat16 if model.lora_rank and _has_bf16() else torch.float32
    # On a CPU the fused attention's backward pass takes twice as long as the plain one's.
    options: dict[str, Any] = {"dtype": dtype, "attn_implementation": "sdpa" if on_gpu else "eager"}
    # Torch prefers cuDNN's attention on an H100 or B200. It plans anew for each length, so for each sampled token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if model.four_bit:
        options["device_map"] = {"": int(os.environ.get("LOCAL_RANK", 0))}
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
    source = trained if trained and not model.lora_rank else model.base
    try:
        if model.layers and not trained:
            options["config"] = _with_first_layers(transformers.AutoConfig.from_pretrained(source), model.layers)
        loaded = transformers.AutoModelForCausalLM.from_pretrained(source, **options)
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {source}: {first_line(error)}. Name a model's folder or Hub id.") from error
    if model.layers:
        _freeze_embeddings(loaded, recipe)
    if not model.lora_rank:
        return loaded
    if trained:
        return peft.PeftModel.from_pretrained(loaded, trained, is_trainable=True)
    transformers.set_seed(recipe.seed)
    rank = model.lora_rank
    lora = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
    return peft.get_peft_model(loaded, lora)


def _with_first_layers(config: Any, layers: int) -> Any:
    text = config.get_text_config()
    text.num_hidden_layers = min(layers, text.num_hidden_layers)
    if getattr(text, "layer_types", None):
        text.layer_types = text.layer_types[:layers]
    return config


def _freeze_embeddings(model: Any, recipe: Recipe) -> None:
    """Beside a few layers, the vocabulary's table is most of the model, and training it would take half the time."""
    is_mixed = _has_bf16() and all(stage.trainer.get("bf16", True) for stage in (recipe.sft, recipe.rl))
    for table in (model.get_input_embeddings(), model.get_output_embeddings()):
        table.requires_grad_(False).to(torch.bfloat16 if is_mixed else torch.float32)


def log_likelihoods(model: Any, ids: Any, attention_mask: Any, wanted: Any) -> Any:
    """Of the `wanted` tokens, and zero elsewhere.

    Off a GPU, TRL scores every position against the whole vocabulary, which doubles the time of a small model's step.
    """
    before_wanted = wanted.roll(-1, dims=1)
    head = getattr(model, "module", model).get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, given: given[0][before_wanted]):
        logits = model(input_ids=ids, attention_mask=attention_mask, use_cache=False).logits
    scores = -torch.nn.functional.cross_entropy(logits.float(), ids[wanted], reduction="none")
    return scores.new_zeros(ids.shape).masked_scatter(wanted, scores)


def keep_adapters_in_float32(model: Any) -> None:
    """TRL casts a four-bit model's adapters to bfloat16, in which most of a small step would round away."""
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()


def trainer_config(kind: Any, recipe: Recipe, stage: SftRecipe | RlRecipe, folder: Path, batch: int, **own: Any) -> Any:
    """`batch` is the number of trajectories in one update, over all processes."""
    if batch % (at_once := stage.micro_batch * world_size()):
        raise InputError(f"{batch} trajectories an update do not divide among {at_once} at once. Change the batch.")
    on_gpu = torch.cuda.is_available()
    shared = {
        "output_dir": str(folder),
        "seed": recipe.seed,
        "learning_rate": stage.learning_rate,
        "per_device_train_batch_size": stage.micro_batch,
        "gradient_accumulation_steps": batch // at_once,
        "bf16": _has_bf16(),
        "use_cpu": not on_gpu,
        "activation_checkpointing": on_gpu,
        "disable_tqdm": False,
        # The CPU's kernels are compiled for each shape, and only so many are kept.
        "pad_to_multiple_of": 16,
        "ddp_find_unused_parameters": False,
        "logging_steps": 1,
        "report_to": "tensorboard",
        "save_steps": stage.save_every,
        "save_total_limit": 2,
    }
    try:
        return kind(**shared | own | stage.trainer)
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses the trainer's settings: {first_line(error)}. Correct the recipe.") from error


def train(trainer: Any, recipe: Recipe, folder: Path) -> None:
    """Goes on from the last whole checkpoint. The card is written last, and so marks the stage as done."""
    if recipe.model.four_bit:
        keep_adapters_in_float32(trainer.model)
    # The progress bar shows the steps; the figures are in TensorBoard.
    trainer.remove_callback(transformers.PrinterCallback)
    if trainer.pop_callback(transformers.ProgressCallback):
        trainer.add_callback(_QuietProgress)
    whole = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json") if _is_whole(state)]
    last = max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=str(last) if last else None)
    trainer.save_model(str(folder / FINAL))
    if trainer.is_world_process_zero():
        trainer.state.save_to_json(str(folder / "log.json"))
        card = {"turn_format": TURN_FORMATS[recipe.model.style], "style": recipe.model.style}
        with new_file(folder / FINAL / POLICY_CARD, replace=True) as partial:
            partial.write_text(json.dumps(card), encoding="utf-8")
    trainer.accelerator.wait_for_everyone()


class _QuietProgress(transformers.ProgressCallback):  # type: ignore[misc]
    def on_log(self, *_: Any, **__: Any) -> None:
        pass


def _is_whole(state: Path) -> bool:
    """The trainer writes this file after the weights and the optimiser."""
    return state.read_text(encoding="utf-8").rstrip(" ").endswith("\n}\n")
