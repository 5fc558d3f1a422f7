"""A policy to ONNX with its KV cache, through optimum."""

import logging
import shutil
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.graph_policy import STEP_TOKENS
from egoscout.models.llama import LlamaGenerator
from egoscout_export import gguf_files, loading, onnx_graphs
from egoscout_export.architectures import ELSEWHERE
from egoscout_export.checkpoint import Checkpoint

TYPICAL_PAST = 300


def trace(checkpoint: Checkpoint, out: Path, dtype: Any) -> dict[str, Any]:
    checkpoint.require(gguf_files.ARCHITECTURES, ELSEWHERE)
    if not (find_spec("optimum") and find_spec("optimum.exporters.onnx")):
        raise ModelError(
            "A policy's graph needs optimum, which needs an older transformers. In an environment of its own, "
            "run: pip install 'egoscout[onnx]'. From a checkout, scripts/setup-onnx.sh makes one."
        )
    from optimum.exporters.onnx import onnx_export_from_model

    gguf_files.write_vocabulary(checkpoint, out / files.VOCABULARY)
    # Merged before it is rounded, or half precision would swallow part of the adapter's change.
    model = loading.load_language_model(checkpoint, torch.float32, merged=True)
    # The exporter turns fused attention into float32, and the next layer's weights with it.
    model.set_attn_implementation("eager")
    for parameter in model.parameters():  # Not the buffers: rotary frequencies need all their bits.
        parameter.data = parameter.data.to(dtype)
    with warnings.catch_warnings(), onnx_graphs.quietly(logging.WARNING):
        warnings.simplefilter("ignore")
        onnx_export_from_model(
            model, made := out / "optimum", task="text-generation-with-past", opset=onnx_graphs.OPSET,
            no_post_process=True, do_validation=False, batch_size=1, sequence_length=2,
        )  # fmt: skip
    for path in made.glob(f"{files.POLICY_GRAPH}*"):
        path.rename(out / path.name)
    shutil.rmtree(made)
    is_full = checkpoint.card.get("style") == "full"
    return {"context_tokens": LlamaGenerator.FULL_CONTEXT_TOKENS if is_full else LlamaGenerator.CONTEXT_TOKENS}


def axes(context_tokens: int) -> dict[str, tuple[int, int, int]]:
    """The least, usual and greatest size of each free axis. Most steps read one token."""
    return {
        "batch_size": (1, 1, 1),
        "sequence_length": (1, 1, STEP_TOKENS),
        "past_sequence_length": (0, TYPICAL_PAST, context_tokens),
        "past_sequence_length + sequence_length": (1, TYPICAL_PAST + 1, context_tokens + STEP_TOKENS),
    }
