"""Building TensorRT engines from exported graphs. Nothing here needs torch.

A network is always strongly typed, which is all that TensorRT 11 builds and which 10 builds too. So its precision is
the graph's own.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from filelock import FileLock

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import engines, files
from egoscout.models.checksums import sha256
from egoscout.models.graphs import RuntimeGraph, open_engine, open_session
from egoscout.outputs import new_file
from egoscout_export import probes

log = logging.getLogger(__name__)

LEAST_COSINE = 0.99
PROBED_TOKENS = 8


def record_for_tensorrt(graph: Path, axes: Mapping[str, Sequence[int]], feed: Mapping[str, Any]) -> dict[str, Any]:
    """Describes the graph for the manifest, and saves one input and its output, against which an engine is tried."""
    running = RuntimeGraph(open_session(graph, ModelSettings(provider="cpu")))
    with _probe_of(graph).open("wb") as file:
        np.savez_compressed(file, **{**feed, "expected": _probed(running.run(feed))})
    shapes = {
        slot.name: [[axes[size][end] if isinstance(size, str) else size for size in slot.shape] for end in range(3)]
        for slot in running.session.get_inputs()
    }
    return {"sha256": [sha256(path) for path in sorted(graph.parent.glob(f"{graph.name}*"))], "shapes": shapes}


def _probe_of(graph: Path) -> Path:
    return graph.with_suffix(".probe.npz")


def _probed(output: Any) -> Any:
    return output[0, -PROBED_TOKENS:] if output.ndim == 3 else output


def serialised(graph: Path) -> Any:
    """The engine's bytes. TensorRT-RTX builds them even where there is no GPU."""
    trt = engines.library()
    builder = trt.Builder(engines.logger())
    typed = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if typed is None else 1 << int(typed))
    parser = trt.OnnxParser(network, engines.logger())
    if not parser.parse_from_file(str(graph)):
        reason = " ".join(parser.get_error(0).desc().split())[:200] if parser.num_errors else "no reason given"
        raise ModelError(f"TensorRT cannot read {graph}: {reason}. Export it again, or upgrade TensorRT.")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for name, (least, usual, most) in engines.description(graph)["shapes"].items():
        profile.set_shape(name, least, usual, most)
    config.add_optimization_profile(profile)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise ModelError(f"TensorRT could not build {graph}; its reason is above. Free some memory, or use fp16.")
    return plan


def build_engines(folder: Path, models: Path) -> dict[str, dict[str, Any]]:
    """One for each graph of an export, unless it is there. Those for other versions and GPUs are removed."""
    if not (names := files.read_manifest(folder).get("graphs")):
        raise ModelError(f"{folder} has no graph that TensorRT can read. Give this command the model's checkpoint.")
    report = {}
    for graph in (folder / name for name in names):
        (engine := engines.location(graph, models)).parent.mkdir(parents=True, exist_ok=True)
        with FileLock(engine.with_name("lock")):
            if is_new := not engine.exists():
                log.info("Building %s for %s.", engine.stem, graph.name)
                _build(graph, engine)
        report[graph.name] = {"path": str(engine), "megabytes": round(engine.stat().st_size / 1e6, 1), "new": is_new}
    return report


def _build(graph: Path, engine: Path) -> None:
    with new_file(engine) as partial:
        partial.write_bytes(serialised(graph))
        with np.load(_probe_of(graph)) as probe:
            found, expected = _probed(open_engine(partial, ModelSettings()).run(probe)), probe["expected"]
        cosine = probes.mean_cosine(*(each.astype(np.float32).reshape(1, -1) for each in (found, expected)))
        probes.require(f"{graph.name}'s engine, cosine", cosine, LEAST_COSINE)
        for stale in (*engine.parent.glob("*.engine"), *engine.parent.glob("*.onnx")):
            stale.unlink()
        # ONNX Runtime's provider links the full TensorRT.
        if engines.library().__name__ == "tensorrt" and not graph.with_name(files.VOCABULARY).exists():
            onnx.save(wrapper(graph, engine), engines.wrapper_of(engine))


def wrapper(graph: Path, engine: Path) -> Any:
    """An EPContext model, which names an engine beside it."""
    whole = onnx.load(graph, load_external_data=False).graph
    node = onnx.helper.make_node(
        "EPContext", [slot.name for slot in whole.input], [slot.name for slot in whole.output], name="engine",
        domain="com.microsoft", embed_mode=0, ep_cache_context=engine.name, source="TensorrtExecutionProvider",
        hardware_architecture=engine.stem.rpartition("sm")[2], onnx_model_filename=graph.name,
    )  # fmt: skip
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
    body = onnx.helper.make_graph([node], "engine", whole.input, whole.output)
    return onnx.helper.make_model(body, opset_imports=opsets, ir_version=9)
