"""From a checkpoint to a checked folder of ONNX graphs that the device runs, and to their TensorRT engines."""

import json
import logging
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from egoscout.config import ModelSettings
from egoscout.errors import InputError
from egoscout.models import cache, engines, files
from egoscout.models.files import Role
from egoscout.models.onnx import BATCH, MAX_TOKENS
from egoscout_export import calibration, embedder_parity, encoders, onnx_graphs, probes, siglip
from egoscout_export.checking import Reference
from egoscout_export.checkpoint import Checkpoint
from egoscout_export.samples import Examples, Samples
from egoscout_export.sources import open_checkpoint, workshop
from egoscout_export.staging import publish
from egoscout_export.tensorrt_engines import build_engines, record_for_tensorrt

log = logging.getLogger(__name__)

CALIBRATED = "int8-calibrated"
_ON_CPU = ModelSettings(provider="cpu")
_CALIBRATED_ON = {"image": "frames", "text": "texts", "reranker": "texts", "policy": "trajectories"}
_ENCODER_AXES = {"batch": (1, BATCH, BATCH), "length": (1, 64, MAX_TOKENS)}

Feeds = dict[str, list[Mapping[str, Any]]]


def export_onnx(
    source: str,
    precision: str,
    out: Path,
    *,
    base: str | None = None,
    examples: Examples | None = None,
    engines_in: Path | None = None,
) -> dict[str, Any]:
    """With `engines_in`, a models' cache, it builds engines there too, and they are what is checked."""
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise InputError(f"{out} exists, and is left as it is. Name a new folder.")
    examples = examples or Examples()
    checked_on, calibrated_on = examples.read(with_spares=precision == CALIBRATED)
    with workshop(out) as (stage, downloads):
        checkpoint = open_checkpoint(source, downloads, base)
        role, reference = checkpoint.role, Reference(checkpoint, checked_on)
        if precision == CALIBRATED and not getattr(examples, _CALIBRATED_ON[role]):
            raise InputError(f"Int8 for TensorRT is calibrated on real data. Name some with --{_CALIBRATED_ON[role]}.")
        log.info("Converting %s and checking it against the original.", source)
        # Vectors are stored under this name, so a library indexed with another precision stays in use.
        name = cache.identity(source) if role != "policy" else str(out)
        manifest: dict[str, Any] = {"role": role, "source": name, "precision": precision} | _write(
            checkpoint, stage, precision
        )

        def check() -> dict[str, Any]:
            _write_manifest(stage, manifest)
            if precision != "int8":
                axes = _policy_axes(manifest["context_tokens"]) if role == "policy" else _ENCODER_AXES
                probe = _feeds(role, stage, Examples().read()[0])
                manifest["graphs"] = {name: record_for_tensorrt(stage / name, axes, probe[name][0]) for name in probe}
                _write_manifest(stage, manifest)
            return _agreed(reference, stage, precision, engines_in)

        _write_manifest(stage, manifest)
        figures = _calibrate(stage, _feeds(role, stage, calibrated_on), check) if precision == CALIBRATED else check()
        _write_manifest(stage, manifest | {"checks": figures})
        publish(stage, out)
    return {"role": role, "precision": precision} | figures


def _policy_axes(context_tokens: int) -> dict[str, tuple[int, int, int]]:
    from egoscout_export import policy_graph  # Only a policy needs llama.cpp, here and below.

    return policy_graph.axes(context_tokens)


def _write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    (folder / files.MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def _write(checkpoint: Checkpoint, stage: Path, precision: str) -> dict[str, Any]:
    dtype, role = torch.float32 if precision in ("fp32", "int8") else torch.float16, checkpoint.role
    if role == "image":
        return siglip.convert(checkpoint, stage) if precision == "int8" else siglip.trace(checkpoint, stage, dtype)
    if role != "policy":
        if precision == "int8":
            return encoders.convert(checkpoint.folder, stage, reranker=role == "reranker")
        return encoders.trace(checkpoint, stage, dtype, reranker=role == "reranker")
    from egoscout_export import policy_graph

    layout = policy_graph.trace(checkpoint, stage, dtype)
    if precision == "int8":
        onnx_graphs.quantise(graph := stage / files.POLICY_GRAPH, graph, onnx_graphs.EVERY_LAYER)
    return layout


def _agreed(reference: Reference, stage: Path, precision: str, engines_in: Path | None) -> dict[str, Any]:
    settings = ModelSettings(provider="tensorrt", cache=str(engines_in)) if engines_in else _ON_CPU
    built = build_engines(stage, engines_in) if engines_in else {}
    figures, faults = reference.compare(stage, settings)
    if faults:
        for name in built:
            shutil.rmtree(engines.location(stage / name, settings.cache_path).parent)
        raise probes.DisagreementError(
            f"{precision} disagrees with its source ({'; '.join(faults)}), so it was not written. Use more bits."
        )
    return figures | ({"engines": built} if built else {})


def _calibrate(stage: Path, feeds: Feeds, check: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    (exact := stage.with_name(stage.name + ".exact")).mkdir(exist_ok=True)
    try:
        for path in list(stage.glob("*.onnx*")):
            path.replace(exact / path.name)
        seen = {name: calibration.observe(exact / name, own) for name, own in feeds.items()}

        def attempt(limit: float) -> dict[str, Any]:
            shares = {name: calibration.quantise(exact / name, stage / name, seen[name], limit) for name in feeds}
            return check() | {"int8_share": shares}

        return probes.first_that_agrees(calibration.ERROR_LIMITS, attempt)
    finally:
        shutil.rmtree(exact)


def _feeds(role: Role, folder: Path, samples: Samples) -> Feeds:
    """What the device would give each graph for these samples."""
    if role == "policy":
        from egoscout.models.graph_policy import GraphEngine, step_feed

        engine = GraphEngine(folder, _ON_CPU)
        return {files.POLICY_GRAPH: [step_feed(engine.chat_tokens(each), 0) for each in samples.conversations]}
    model, texts = embedder_parity.open_export(role, folder, _ON_CPU), samples.texts
    if role == "image":
        pictures = [model.picture_feed(each) for each in samples.pictures]
        return {files.IMAGE_TOWER: pictures, files.TEXT_TOWER: [model.text_feed(each) for each in texts]}
    # Two at once, so that padding is among what is seen.
    inputs = [(texts[at - at % 2], text) for at, text in enumerate(texts)] if role == "reranker" else texts
    return {files.ENCODER: [model.feed(inputs[at : at + 2]) for at in range(0, len(inputs), 2)]}
