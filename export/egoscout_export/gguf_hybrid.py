"""What GGUF needs of Qwen3.5 beyond a plain transformer. Most of its layers keep a state, by the gated delta rule."""

from typing import Any

import gguf
import numpy as np

from egoscout_export.architectures import ELSEWHERE, UnsupportedError

# How transformers shares the rotary frequencies among time, height and width, where a config does not say.
ROPE_SECTIONS = (11, 11, 10)


def add_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    attending = [number for number, kind in enumerate(config.layer_types, 1) if kind == "full_attention"]
    is_regular = attending and attending == list(range(attending[0], config.num_hidden_layers + 1, attending[0]))
    if not is_regular or config.linear_key_head_dim != config.linear_value_head_dim:
        raise UnsupportedError(
            f"Qwen3.5 converts here only with evenly spaced attention, and keys as wide as values. {ELSEWHERE}"
        )
    writer.add_full_attention_interval(attending[0])
    writer.add_rope_dimension_sections([*config.rope_parameters.get("mrope_section", ROPE_SECTIONS), 0])
    # llama.cpp keeps these under the names of Mamba's sizes.
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def arrange(config: Any, name: str, tensor: Any) -> Any:
    """`name` is the tensor's in the GGUF file."""
    part = name.split(".")[2] if name.startswith("blk.") else name.removesuffix(".weight")
    if part.endswith("_norm") and part != "ssm_norm":
        return tensor + 1  # transformers stores these gains as their distance from one.
    if part == "ssm_a":
        tensor = -np.exp(tensor)
    # A key head serves several value heads: neighbours in transformers, and every so many in llama.cpp.
    heads = np.arange(config.linear_num_value_heads).reshape(config.linear_num_key_heads, -1).T.ravel()
    if part in ("ssm_a", "ssm_dt", "ssm_alpha", "ssm_beta"):
        return tensor[heads]
    channels = np.arange(len(heads) * config.linear_value_head_dim).reshape(len(heads), -1)[heads].ravel()
    if part == "ssm_out":
        return tensor.take(channels, axis=1)
    if part in ("attn_qkv", "attn_gate", "ssm_conv1d"):
        first = len(tensor) - len(channels)  # Queries and keys, if it has any, come before the values.
        return tensor[np.r_[:first, first + channels]]
    return tensor
