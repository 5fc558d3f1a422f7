"""Writing Llama, Qwen and SmolVLM checkpoints as GGUF, with one tensor in memory at a time."""

import ctypes
import io
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import transformers
from llama_cpp._logger import set_verbose

from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.interfaces import TURN_FORMATS
from egoscout_export import gguf_hybrid, loading
from egoscout_export.architectures import ELSEWHERE, HYBRIDS, require_byte_level, require_plain_language_model
from egoscout_export.checkpoint import Checkpoint

QUANTS = {
    "f16": llama_cpp.LLAMA_FTYPE_MOSTLY_F16,
    "q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "q5_k_m": llama_cpp.LLAMA_FTYPE_MOSTLY_Q5_K_M,
    "q4_k_m": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M,
}
# Those in which every layer attends.
ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
# llama.cpp knows splitting rules by name. A wrong guess fails the tokenisation check.
_SPLITTING = {"qwen2": "qwen2", "qwen3": "qwen2"} | dict.fromkeys(HYBRIDS, "qwen35")
_EMBEDDINGS, _HEAD = "model.embed_tokens.weight", "lm_head.weight"


def write_language_model(checkpoint: Checkpoint, target: Path, quant: str) -> None:
    require_plain_language_model(checkpoint.folder)
    config = loading.load_config(checkpoint.folder)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    exact = target if quant == "f16" else target.with_name(target.name + ".f16")
    is_hybrid = config.model_type in HYBRIDS
    architecture = gguf.MODEL_ARCH.QWEN35 if is_hybrid else ARCHITECTURES[config.model_type]
    writer = gguf.GGUFWriter(exact, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    rotated = config.rope_parameters["partial_rotary_factor"] if is_hybrid else 1
    writer.add_rope_dimension_count(int(head_size * rotated))
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    if is_hybrid:
        gguf_hybrid.add_settings(writer, config)
    _add_tokenizer(writer, checkpoint, config.vocab_size)
    _add_card(writer, checkpoint)

    def arrange(name: str, tensor: Any) -> Any:
        if is_hybrid:
            return gguf_hybrid.arrange(config, name, tensor)
        # transformers rotates a head's two halves against each other; llama.cpp's Llama rotates adjacent pairs.
        if config.model_type != "llama" or (".attn_q." not in name and ".attn_k." not in name):
            return tensor
        return tensor.reshape(-1, 2, head_size // 2, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)

    own = {name: name.replace("model.text_model.", "model.") for name in checkpoint.names if not _is_vision(name)}
    if config.tie_word_embeddings and _repeats_embeddings(checkpoint):
        del own[_HEAD]
    _write(writer, checkpoint, _gguf_names(own, architecture, config.num_hidden_layers), arrange)
    if exact != target:
        _quantise(exact, target, quant)
        exact.unlink()


def write_vocabulary(checkpoint: Checkpoint, target: Path) -> None:
    writer = gguf.GGUFWriter(target, checkpoint.config["model_type"])
    _add_tokenizer(writer, checkpoint, checkpoint.config["vocab_size"])
    _add_card(writer, checkpoint)
    _write(writer, checkpoint, {}, lambda _, tensor: tensor)


def _add_card(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    if card := checkpoint.card:
        style = files.checked_style(
            card.get("turn_format"), card.get("style"), (checkpoint.adapter or checkpoint).folder
        )
        writer.add_string(files.GGUF_STYLE, style)
        writer.add_uint32(files.GGUF_TURN_FORMAT, TURN_FORMATS[style])


def write_projector(checkpoint: Checkpoint, target: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(checkpoint.folder)
    vision, preprocessing = config.vision_config, checkpoint.json("preprocessor_config.json")
    writer = gguf.GGUFWriter(target, "clip")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config.text_config.hidden_size)
    writer.add_vision_projector_scale_factor(config.scale_factor)
    writer.add_vision_image_size(vision.image_size)
    writer.add_vision_preproc_image_size(vision.image_size)
    writer.add_vision_patch_size(vision.patch_size)
    writer.add_vision_embedding_length(vision.hidden_size)
    writer.add_vision_feed_forward_length(vision.intermediate_size)
    writer.add_vision_block_count(vision.num_hidden_layers)
    writer.add_vision_head_count(vision.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(vision.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(preprocessing["image_mean"])
    writer.add_vision_image_std(preprocessing["image_std"])
    own = {name: name for name in checkpoint.names if _is_vision(name)}
    _write(writer, checkpoint, _gguf_names(own, gguf.MODEL_ARCH.MMPROJ, vision.num_hidden_layers), lambda _, t: t)


def _repeats_embeddings(checkpoint: Checkpoint) -> bool:
    """A checkpoint may store its tied head all the same, which in a small Qwen is a fifth of the file."""
    has_both = {_EMBEDDINGS, _HEAD} <= {*checkpoint.names}
    return has_both and np.array_equal(checkpoint.tensor(_EMBEDDINGS), checkpoint.tensor(_HEAD))


def _is_vision(name: str) -> bool:
    return name.startswith(("model.vision_model.", "model.connector."))


def _gguf_names(names: dict[str, str], architecture: gguf.MODEL_ARCH, layers: int) -> dict[str, str]:
    known = gguf.get_tensor_name_map(architecture, layers)
    mapped = {}
    for stored, name in names.items():
        if not (found := known.get_name(name.replace(".dt_bias", ".dt_proj.bias"), try_suffixes=(".weight", ".bias"))):
            raise ModelError(f"The tensor {stored} has no place in a GGUF file. {ELSEWHERE}")
        mapped[stored] = found
    return mapped


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Checkpoint, size: int) -> None:
    stored = checkpoint.json("tokenizer.json")
    require_byte_level(stored)
    tokens, kinds = [f"[PAD{index}]" for index in range(size)], [gguf.TokenType.UNUSED] * size
    for text, index in stored["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in stored["added_tokens"]:
        if added["id"] < size:
            tokens[added["id"]] = added["content"]
            kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    otherwise = "smollm" if "Digits" in str(stored["pre_tokenizer"]) else "gpt-2"
    writer.add_tokenizer_pre(_SPLITTING.get(checkpoint.config["model_type"], otherwise))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in stored["model"]["merges"]])
    tokenizer = loading.load_tokenizer(checkpoint.folder)
    if not (template := checkpoint.json("chat_template.json").get("chat_template") or tokenizer.chat_template):
        raise ModelError(f"{checkpoint.folder.name} has no chat template. Use an instruction-tuned model.")
    writer.add_chat_template(template)
    writer.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)


def _write(
    writer: gguf.GGUFWriter, checkpoint: Checkpoint, names: dict[str, str], arrange: Callable[[str, Any], Any]
) -> None:
    kinds: dict[str, np.dtype[Any]] = {}
    for stored, name in names.items():
        shape = checkpoint.shape(stored)
        kinds[name] = np.dtype(np.float16 if len(shape) == 2 and "position_embd" not in name else np.float32)
        if "ssm_conv1d" in name:  # It stays in float32, the only kind that llama.cpp convolves with.
            shape = (shape[0], shape[-1])
        writer.add_tensor_info(name, shape, kinds[name], int(np.prod(shape)) * kinds[name].itemsize)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for stored, name in names.items():
        writer.write_tensor_data(arrange(name, checkpoint.tensor(stored)).astype(kinds[name]))
    writer.close()


def _quantise(source: Path, target: Path, quant: str) -> None:
    set_verbose(False)
    parameters = llama_cpp.llama_model_quantize_default_params()
    parameters.ftype = QUANTS[quant]
    with redirect_stderr(io.StringIO()):  # It warns of every tensor whose width makes it keep more bits.
        status = llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(parameters))
    if status:
        raise ModelError(f"llama.cpp could not write {target.name} as {quant}. Check the free disk space.")
