"""Tracing a torch module to ONNX and quantising it to int8."""

import logging
import re
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer

EVERY_LAYER, NO_LAYER = "", "(?!)"
# The first whose quantise nodes take half precision.
OPSET = 19
# Protobuf holds 2 GB at most, so a larger graph keeps its weights in a second file.
MOST_INLINE_BYTES = 1.9e9


@contextmanager
def quietly(level: int) -> Iterator[None]:
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _is_large(model: Any) -> bool:
    return bool(sum(tensor.ByteSize() for tensor in model.graph.initializer) > MOST_INLINE_BYTES)


def save(model: Any, path: Path, *, weights_apart: bool = False) -> None:
    remove(path)
    onnx.save(model, path, save_as_external_data=weights_apart or _is_large(model), location=f"{path.name}_data")


def set_weights_apart(graph: Path) -> None:
    """ONNX Runtime then maps them, and reads of a large vocabulary only the rows that it uses."""
    save(onnx.load(graph), graph, weights_apart=True)
    shutil.copymode(graph, f"{graph}_data")  # It is written for its owner alone.


def remove(graph: Path) -> None:
    for path in graph.parent.glob(f"{graph.name}*"):
        path.unlink()


class ByteTable(torch.nn.Module):  # type: ignore[misc]
    """An embedding table in 8 bits, as `quantise` would write it.

    Tracing and quantising each copy a graph's weights several times: gigabytes, for a large vocabulary in floats.
    """

    def __init__(self, weight: Any) -> None:
        super().__init__()
        least, most = (float(value) for value in weight.detach().aminmax())
        self.scale = (most - least) / 255
        self.zero = round(-least / self.scale)
        parts = weight.detach().split(4096)
        self.register_buffer(
            "rows", torch.cat([((part / self.scale).round() + self.zero).clamp(0, 255).byte() for part in parts])
        )

    def forward(self, tokens: Any) -> Any:
        return (self.rows[tokens].float() - self.zero) * self.scale


def trace(
    model: Any,
    forward: Callable[..., Any],
    inputs: dict[str, Any],
    path: Path,
    *,
    dynamic: bool = False,
    in_batches: bool = False,
) -> None:
    """Writes `forward` as a graph. Each input's batch size is free `in_batches`, and its length too if `dynamic`."""

    class Traced(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return forward(*tensors)

    free = {0: "batch", 1: "length"} if dynamic else {0: "batch"}
    axes = dict.fromkeys(inputs, free) if dynamic or in_batches else None
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Traced().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )


def quantise(source: Path, target: Path, blockwise: str) -> None:
    """Int8 weights throughout.

    One scale for a whole activation is fastest, but outliers ruin it in some layers. Those whose name matches the
    pattern `blockwise` get a scale for every 64 values instead.
    """
    with quietly(logging.WARNING):  # The quantisers log a line for each layer.
        graph = onnx.load(source)
        remove(target)
        products = [node.name for node in graph.graph.node if node.op_type == "MatMul"]
        scheme = DefaultWeightOnlyQuantConfig(block_size=64, is_symmetric=True, accuracy_level=4, bits=8)
        by_block = MatMulNBitsQuantizer(
            graph,
            bits=8,
            algo_config=scheme,
            nodes_to_exclude=[name for name in products if not re.search(blockwise, name)],
        )
        by_block.process()
        quantize_dynamic(
            by_block.model.model,
            target,
            op_types_to_quantize=["MatMul", "Gather"],
            # Position tables are small, and their few huge values would flatten the rest.
            nodes_to_exclude=[node.name for node in graph.graph.node if "position" in node.name],
            per_channel=True,
            use_external_data_format=_is_large(by_block.model.model),
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
