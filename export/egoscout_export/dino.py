"""DINOv2 to ONNX, as a graph from a row of patches to a vector for each."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn

from egoscout.arrays import Floats, Picture, unit
from egoscout.config import ModelSettings
from egoscout.models import files
from egoscout.models.dino import POSITIONS, DinoEmbedder, PatchCutter
from egoscout_export import onnx_graphs, outliers, probes
from egoscout_export.architectures import CONVERTIBLE
from egoscout_export.checkpoint import Checkpoint

LEAST_COSINE = 0.97
# Neither square nor the size that it was trained on, so that the check covers the stretched positions.
PROBE_HEIGHT, PROBE_WIDTH = 224, 308


def _loaded(module: Any, checkpoint: Checkpoint, name: str, scaled_by: str = "") -> Any:
    weight, bias = (torch.from_numpy(checkpoint.tensor(f"{name}.{part}")) for part in ("weight", "bias"))
    if scaled_by:
        scale = torch.from_numpy(checkpoint.tensor(scaled_by))
        weight, bias = weight * scale[:, None], bias * scale
    module.weight, module.bias = nn.Parameter(weight.flatten(1) if weight.ndim > 2 else weight), nn.Parameter(bias)
    return module


def _linear(checkpoint: Checkpoint, name: str, scaled_by: str = "") -> Any:
    return _loaded(nn.Linear(1, 1), checkpoint, name, scaled_by)


def _norm(checkpoint: Checkpoint, name: str) -> Any:
    config = checkpoint.config
    return _loaded(nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"]), checkpoint, name)


class _Layer(nn.Module):  # type: ignore[misc]
    """Its parts have SigLIP's names, which `outliers.tame` knows."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.heads = checkpoint.config["num_attention_heads"]
        self.head_width = checkpoint.config["hidden_size"] // self.heads
        self.layer_norm1, self.layer_norm2 = (_norm(checkpoint, f"{name}.norm{number}") for number in (1, 2))
        self.self_attn, self.mlp = nn.Module(), nn.Module()
        for part in ("query", "key", "value"):
            setattr(self.self_attn, f"{part[0]}_proj", _linear(checkpoint, f"{name}.attention.attention.{part}"))
        self.out_proj = _linear(checkpoint, f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1")
        self.mlp.fc1 = _linear(checkpoint, f"{name}.mlp.fc1")
        self.mlp.fc2 = _linear(checkpoint, f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1")

    def forward(self, states: Any) -> Any:
        normed, attention = self.layer_norm1(states), self.self_attn
        queries, keys, values = (
            part(normed).reshape(-1, self.heads, self.head_width).transpose(0, 1)
            for part in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        mixed = ((queries * self.head_width**-0.5) @ keys.transpose(1, 2)).softmax(-1) @ values
        states = states + self.out_proj(mixed.transpose(0, 1).reshape(1, -1, self.heads * self.head_width))
        return states + self.mlp.fc2(nn.functional.gelu(self.mlp.fc1(self.layer_norm2(states))))


class _Tower(nn.Module):  # type: ignore[misc]
    """Built from the checkpoint's tensors, whose names outlast those of transformers' modules."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.projection = _linear(checkpoint, "embeddings.patch_embeddings.projection")
        first = checkpoint.tensor("embeddings.cls_token") + checkpoint.tensor("embeddings.position_embeddings")[:, :1]
        self.register_buffer("first", torch.from_numpy(first))
        self.encoder = nn.Module()
        self.encoder.layers = nn.ModuleList(
            _Layer(checkpoint, f"encoder.layer.{index}") for index in range(checkpoint.config["num_hidden_layers"])
        )
        self.norm = _norm(checkpoint, "layernorm")

    def forward(self, feed: dict[str, Any]) -> Any:
        states = torch.cat([self.first, self.projection(feed["patches"]) + feed["positions"]], 1)
        for layer in self.encoder.layers:
            states = layer(states)
        return self.norm(states)


def _lay_out(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    """Writes all that the device needs besides the graph."""
    positions = checkpoint.tensor("embeddings.position_embeddings")[0, 1:]
    side = round(len(positions) ** 0.5)
    np.save(out / POSITIONS, positions.reshape(side, side, -1))
    layout = {"patch_size": checkpoint.config["patch_size"]}
    (out / files.MANIFEST).write_text(json.dumps(layout), encoding="utf-8")
    return layout


def _probes(first_seed: int = 0) -> list[Picture]:
    return [np.ascontiguousarray(each[::2, 100:][:PROBE_HEIGHT, :PROBE_WIDTH]) for each in probes.pictures(first_seed)]


def _original_vectors(checkpoint: Checkpoint) -> Floats:
    model = transformers.Dinov2Model.from_pretrained(checkpoint.folder, dtype=torch.float32).eval()
    pixels = torch.from_numpy(np.stack([PatchCutter.normalised(each) for each in _probes()])).permute(0, 3, 1, 2)
    with torch.no_grad():
        return unit(model(pixels).last_hidden_state[:, 1:].numpy())


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    """To int8 for a CPU."""
    checkpoint.require(*CONVERTIBLE["things"])
    layout, tower, expected = _lay_out(checkpoint, out), _Tower(checkpoint).eval(), _original_vectors(checkpoint)
    # Calibrated on other pictures than it is checked on.
    feed = PatchCutter(out).feed(np.concatenate(_probes(100)))
    inputs = {name: torch.from_numpy(array) for name, array in feed.items()}
    outliers.tame(tower, inputs)

    def forward(*tensors: Any) -> Any:
        return tower(dict(zip(inputs, tensors, strict=True)))

    onnx_graphs.trace(tower, forward, inputs, exact := out / "exact.onnx", dynamic=True)

    def attempt(blockwise: str) -> dict[str, float]:
        onnx_graphs.quantise(exact, out / files.ENCODER, blockwise)
        exported = DinoEmbedder(out, ModelSettings(provider="cpu"))
        found = np.stack([exported.embed_patches(each) for each in _probes()]).reshape(expected.shape)
        return probes.require("patch cosine", probes.mean_cosine(found, expected), LEAST_COSINE)

    checks = probes.first_that_agrees(("projection", "projection|fc2", onnx_graphs.EVERY_LAYER), attempt)
    onnx_graphs.remove(exact)
    return layout | {"checks": checks}
