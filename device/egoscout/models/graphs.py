"""Running an ONNX graph where it runs best: as a TensorRT engine, or on one of ONNX Runtime's providers."""

import io
import mmap
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import engines, files
from egoscout.models.fallback import CPU, Fallback

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
# A policy's graph scores every token that it reads against the whole vocabulary, so a longer step costs memory.
STEP_TOKENS = 256
_INT8_OPERATORS = (b"MatMulInteger", b"MatMulNBits", b"DequantizeLinear", b"QLinearMatMul")
_PROVIDER_ADVICE = "Install an onnxruntime build and driver for it, or set models.provider to 'auto'."


class Graph(Protocol):
    @property
    def runs_on(self) -> str: ...

    @property
    def length(self) -> int:
        """How many tokens the KV cache holds."""

    def run(self, feed: Mapping[str, Any]) -> Any:
        """The graph's output. It takes from `feed` the inputs that it has, and a policy keeps its own KV cache."""

    def rewind(self, length: int) -> None:
        """Keeps only the first tokens of the KV cache."""


def step_feed(tokens: Sequence[int], position: int) -> dict[str, Any]:
    end = position + len(tokens)
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(position, end, dtype=np.int64)[None],
    }


def open_graph(path: Path, settings: ModelSettings, example: Mapping[str, Any] | None = None) -> Graph:
    """With the provider 'auto', a graph runs as an engine once `scout-export tensorrt` has built it one.

    An accelerator is tried on the feed `example` at once.
    """
    return FallbackGraph(graph_places(path, settings, example))


def graph_places(path: Path, settings: ModelSettings, example: Mapping[str, Any] | None = None) -> Fallback[Graph]:
    is_asked = settings.provider == "tensorrt" and engines.description(path)
    places: dict[str, Callable[[], Graph]] = {}
    if is_asked or (settings.provider == "auto" and engines.was_built(path, settings.cache_path)):
        with suppress(ModelError):  # The next place meets the same fault, and reports it.
            if _has_provider(engine := engines.location(path, settings.cache_path)):
                places[PROVIDERS["tensorrt"]] = partial(open_engine, engine, settings)
        places["TensorRT"] = lambda: _engine_graph(engines.built(path, settings.cache_path))
    if not is_asked:
        places |= {place: partial(_runtime_graph, load) for place, load in _session_places(path, settings).items()}
    # The graphs of one model leave an accelerator together.
    model = path.parent if path.with_name(files.MANIFEST).is_file() else path
    return Fallback(model, places, partial(_try_out, example) if example else None)


def _try_out(example: Mapping[str, Any], graph: Graph) -> None:
    graph.run(example)
    graph.rewind(0)


def open_engine(engine: Path, settings: ModelSettings) -> Graph:
    """Through ONNX Runtime where it has the provider. A policy's cache stays on the GPU only on TensorRT's own."""
    if _has_provider(engine):
        return RuntimeGraph(_session(engines.wrapper_of(engine), PROVIDERS["tensorrt"], settings))
    return _engine_graph(engine)


def open_session(path: Path, settings: ModelSettings) -> Any:
    """A session on the best provider that loads."""
    return Fallback(path, _session_places(path, settings)).model


def _has_provider(engine: Path) -> bool:
    return engines.wrapper_of(engine).exists() and PROVIDERS["tensorrt"] in _present()


def _engine_graph(engine: Path) -> Graph:
    from egoscout.models.engine_graph import EngineGraph

    return EngineGraph(engine)


def _runtime_graph(load: Callable[[], Any]) -> Graph:
    return RuntimeGraph(load())


def _present() -> list[str]:
    return [name for name in PROVIDERS.values() if name in onnxruntime.get_available_providers()]


def _session_places(path: Path, settings: ModelSettings) -> dict[str, Callable[[], Any]]:
    if settings.provider != "auto":
        wanted = [PROVIDERS[settings.provider]]
    else:
        # Left to itself, the TensorRT provider would spend minutes on an engine at every start.
        wanted = [name for name in _present() if name != PROVIDERS["tensorrt"]]
        if PROVIDERS["coreml"] in wanted and not _suits_core_ml(path):
            wanted.remove(PROVIDERS["coreml"])
    return {CPU if name == PROVIDERS["cpu"] else name: partial(_session, path, name, settings) for name in wanted}


def _suits_core_ml(path: Path) -> bool:
    """Core ML gets only the scraps between int8 products, and can fail on them when the input's length varies."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
            if all(graph.find(operator) < 0 for operator in _INT8_OPERATORS):
                return True
        inputs = onnxruntime.InferenceSession(path, options, providers=[PROVIDERS["cpu"]]).get_inputs()
    except Exception:  # Loading it on the CPU says what is wrong with the file.
        return False
    return all(isinstance(size, int) for slot in inputs for size in slot.shape[1:])


def _session(path: Path, provider: str, settings: ModelSettings) -> Any:
    """On this provider or not at all. Left to itself, ONNX Runtime moves to another and says so on standard output."""
    if provider not in (present := _present()):
        raise ModelError(f"{provider} is not in this onnxruntime. {_PROVIDER_ADVICE}")
    providers = present[present.index(provider) :]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.thread_count
    options.log_severity_level = 4  # Each error is raised too.
    # Threads that spin after a run would take the cores from the decoder and llama.cpp.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if engines.description(path):
        # Int8 that is meant for TensorRT would otherwise have its weights unpacked again at every run.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    if PROVIDERS["cuda"] in providers:
        with redirect_stdout(io.StringIO()):  # It prints each library that it misses.
            onnxruntime.preload_dlls()  # Finds the CUDA libraries that pip installed.
    session = onnxruntime.InferenceSession(path, options, providers=providers, enable_fallback=False)
    session.disable_fallback()  # Older versions ignore the keyword.
    if session.get_providers()[0] != provider:
        raise ModelError(f"{provider} did not load. {_PROVIDER_ADVICE}")
    return session


class FallbackGraph:
    """A KV cache is lost with its accelerator, so the tokens in it are kept here, and read again in the next place."""

    def __init__(self, graphs: Fallback[Graph]) -> None:
        self._graphs = graphs
        self._tokens: list[int] = []

    @property
    def runs_on(self) -> str:
        return self._graphs.model.runs_on

    @property
    def length(self) -> int:
        return len(self._tokens)

    def rewind(self, length: int) -> None:
        del self._tokens[length:]

    def run(self, feed: Mapping[str, Any]) -> Any:
        return self._graphs.run(partial(self._run, feed))

    def _run(self, feed: Mapping[str, Any], graph: Graph) -> Any:
        if graph.length > self.length:
            graph.rewind(self.length)
        for first in range(graph.length, self.length, STEP_TOKENS):
            graph.run(step_feed(self._tokens[first : first + STEP_TOKENS], first))
        output = graph.run(feed)
        if graph.length:
            self._tokens += feed["input_ids"][0].tolist()
        return output


class RuntimeGraph:
    def __init__(self, session: Any) -> None:
        self.session = session
        self._device = "cuda" if session.get_providers()[0] == PROVIDERS["cuda"] else "cpu"
        self._inputs = [slot.name for slot in session.get_inputs() if not files.present_for(slot.name)]
        self._output = session.get_outputs()[0].name
        self._past: dict[str, Any] = {}
        self.rewind(0)

    @property
    def runs_on(self) -> str:
        return f"ONNX Runtime, {self.session.get_providers()[0]}"

    @property
    def length(self) -> int:
        return next((int(value.shape()[2]) for value in self._past.values()), 0)

    def empty_past(self) -> dict[str, Any]:
        return {
            slot.name: np.zeros((1, slot.shape[1], 0, slot.shape[3]), "f2" if "16" in slot.type else "f4")
            for slot in self.session.get_inputs()
            if files.present_for(slot.name)
        }

    def rewind(self, length: int) -> None:
        if length and length == self.length:
            return
        kept = {name: value.numpy()[:, :, :length] for name, value in self._past.items()} if length else None
        self._past = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(array, order="C"))
            for name, array in (kept or self.empty_past()).items()
        }

    def run(self, feed: Mapping[str, Any]) -> Any:
        if not self._past:
            return self.session.run([self._output], {name: feed[name] for name in self._inputs})[0]
        binding = self.session.io_binding()
        for name in self._inputs:
            binding.bind_cpu_input(name, feed[name])
        binding.bind_output(self._output)
        for name, value in self._past.items():
            binding.bind_ortvalue_input(name, value)
            binding.bind_output(files.present_for(name), self._device)
        self.session.run_with_iobinding(binding)
        # Each value that `get_outputs` gives keeps its binding alive, and through it every earlier cache.
        output, *presents = binding.get_outputs()
        binding.clear_binding_inputs()
        self._past = dict(zip(self._past, presents, strict=True))
        return output.numpy()
