"""A TensorRT engine on TensorRT's own runtime."""

import math
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from egoscout.errors import ModelError
from egoscout.models import cuda, engines, files


class EngineGraph:
    """A policy's cache never leaves the GPU: the buffer that one step writes is the one that the next reads."""

    def __init__(self, path: Path) -> None:
        trt = engines.library()
        self.runs_on = f"{trt.__name__} {trt.__version__}, {cuda.gpu_name()}"
        self._runtime = trt.Runtime(engines.logger())
        self._engine = engine = self._runtime.deserialize_cuda_engine(path.read_bytes())
        self._context: Any = engine.create_execution_context() if engine is not None else None
        if self._context is None:
            raise ModelError(f"TensorRT cannot start {path}. Free some GPU memory, or delete it to have it rebuilt.")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        inputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        self._inputs = [name for name in inputs if not files.present_for(name)]
        self._outputs = [name for name in names if name not in inputs]
        self._pasts = {name: tuple(engine.get_tensor_shape(name)) for name in inputs if files.present_for(name)}
        (self._output,) = set(self._outputs) - set(map(files.present_for, self._pasts))
        self._types = {name: np.dtype(trt.nptype(engine.get_tensor_dtype(name))) for name in names}
        self._buffers = {name: cuda.Buffer() for name in names}
        self.length = 0
        # A stream made this way waits for the plain copies, and they for it.
        self._stream = cuda.call("cudaStreamCreate")
        weakref.finalize(self, cuda.runtime().cudaStreamDestroy, self._stream)

    def rewind(self, length: int) -> None:
        if 0 < length < self.length:
            for name, (_, heads, _, size) in self._pasts.items():
                token = size * self._types[name].itemsize
                spare = self._buffers[files.present_for(name)]
                spare.copy_rows(self._buffers[name], heads, self.length * token, length * token)
            self._swap()
        self.length = length

    def run(self, feed: Mapping[str, Any]) -> Any:
        shapes = {name: (1, heads, self.length, size) for name, (_, heads, _, size) in self._pasts.items()}
        for name in self._inputs:
            self._buffers[name].upload(np.ascontiguousarray(feed[name], self._types[name]))
            shapes[name] = feed[name].shape
        for name, shape in shapes.items():
            if not self._context.set_input_shape(name, shape):
                raise ModelError(f"The engine was not built for {name} of shape {shape}. Export the model again.")
        shapes |= {name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs}
        for name, shape in shapes.items():
            address = self._buffers[name].reserve(math.prod(shape) * self._types[name].itemsize)
            self._context.set_tensor_address(name, address)
        if not self._context.execute_async_v3(int(self._stream)):
            raise ModelError("TensorRT could not run the engine. Free some GPU memory and try again.")
        cuda.call("cudaStreamSynchronize", self._stream)
        if self._pasts:
            self.length = shapes[files.present_for(next(iter(self._pasts)))][2]
            self._swap()
        return self._buffers[self._output].download(shapes[self._output], self._types[self._output])

    def _swap(self) -> None:
        for past in self._pasts:
            present = files.present_for(past)
            self._buffers[past], self._buffers[present] = self._buffers[present], self._buffers[past]
