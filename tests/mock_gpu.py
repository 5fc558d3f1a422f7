"""Stands in for accelerators: GPU memory is the host's, and a TensorRT engine is its graph on ONNX Runtime."""

import ctypes
import math
from functools import partialmethod
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_inference_collection as runtime_layer

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(int64)": np.int64}


class Cuda:
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2, cudaMemcpyDeviceToDevice=3)

    def __init__(self, name):
        self.memory, self._name, self.fuse = {}, name, Fuse()

    def cudaGetDeviceProperties(self, device):
        return 0, SimpleNamespace(name=self._name.encode(), major=8, minor=7)

    def cudaMalloc(self, size):
        block = np.full(size, 255, np.uint8)
        self.memory[block.ctypes.data] = block
        return 0, block.ctypes.data

    def cudaFree(self, address):
        del self.memory[address]

    def cudaMemcpy(self, target, source, size, kind):
        assert size <= len(self.memory[target if kind == 1 else source])
        ctypes.memmove(target, source, size)
        return (0,)

    def cudaMemcpy2D(self, target, target_pitch, source, source_pitch, width, rows, kind):
        for row in range(rows):
            self.memory[target][row * target_pitch :][:width] = self.memory[source][row * source_pitch :][:width]
        return (0,)

    def cudaStreamCreate(self):
        return 0, 1

    def cudaStreamSynchronize(self, stream):
        return (0,)

    cudaStreamDestroy = cudaStreamSynchronize


class Engine:
    """Its own execution context too."""

    def __init__(self, plan, cuda):
        self._session, self._cuda = onnxruntime.InferenceSession(plan), cuda
        self._inputs = [slot.name for slot in self._session.get_inputs()]
        self._slots = {slot.name: slot for slot in (*self._session.get_inputs(), *self._session.get_outputs())}
        self.num_io_tensors, self._shapes, self._addresses = len(self._slots), {}, {}
        self.set_tensor_address = self._addresses.__setitem__

    def create_execution_context(self):
        return self

    def get_tensor_name(self, index):
        return list(self._slots)[index]

    def get_tensor_mode(self, name):
        return "input" if name in self._inputs else "output"

    def get_tensor_dtype(self, name):
        return TYPES[self._slots[name].type]

    def get_tensor_shape(self, name):
        if name in self._inputs:
            return [size if isinstance(size, int) else -1 for size in self._slots[name].shape]
        zeros = {own: np.zeros(self._shapes[own], self.get_tensor_dtype(own)) for own in self._inputs}
        return self._session.run([name], zeros)[0].shape

    def set_input_shape(self, name, shape):
        self._shapes[name] = shape
        return True

    def _view(self, name, shape):
        return np.ndarray(shape, self.get_tensor_dtype(name), self._cuda.memory[self._addresses[name]])

    def execute_async_v3(self, stream):
        if self._cuda.fuse.blows():
            return False
        outputs = self._session.run(None, {name: self._view(name, self._shapes[name]) for name in self._inputs})
        for slot, output in zip(self._session.get_outputs(), outputs, strict=True):
            self._view(slot.name, output.shape)[...] = output
        return True


def install_gpu(monkeypatch, name="Orin", version="10.3.0"):
    cuda = Cuda(name)
    runtime = SimpleNamespace(deserialize_cuda_engine=lambda plan: Engine(plan, cuda))
    tensorrt = SimpleNamespace(
        __name__="tensorrt", __version__=version, Runtime=lambda _: runtime, nptype=lambda kind: kind,
        TensorIOMode=SimpleNamespace(INPUT="input"),
    )  # fmt: skip
    monkeypatch.setattr("egoscout.models.cuda.runtime", lambda: cuda)
    monkeypatch.setattr("egoscout.models.engines.library", lambda: tensorrt)
    monkeypatch.setattr("egoscout.models.engines.logger", lambda: None)
    monkeypatch.setattr("egoscout_export.tensorrt_engines.serialised", Path.read_bytes)
    return cuda


class Fuse:
    """An accelerator's health: it works for so many more uses, and then fails at each."""

    def __init__(self, uses=math.inf):
        self.uses, self.failures = uses, 0

    def blows(self):
        self.uses -= 1
        self.failures += self.uses < 0
        return self.uses < 0


def install_provider(monkeypatch, provider, *, load="works"):
    """Gives ONNX Runtime a provider that computes on the CPU until the returned fuse blows.

    It sits under ONNX Runtime's Python layer, so the fallback that that layer has of its own is the real one.
    """
    fuse, cpu, native = Fuse(), "CPUExecutionProvider", runtime_layer.C.InferenceSession

    class Session:
        def __init__(self, *arguments):
            self._real = native(*arguments)

        def __getattr__(self, name):
            return getattr(self._real, name)

        def initialize_session(self, providers, _, *others):
            if provider in providers and load == "raises":
                raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected\nat line 4")
            self._providers = [cpu] if load == "skipped" else providers
            self._real.initialize_session([cpu], [{}], *others)

        def get_providers(self):
            return self._providers

        def _call(self, name, *arguments):
            if provider in self._providers and fuse.blows():
                raise runtime_layer.C.EPFail("CUBLAS failure 3: the resource allocation failed\nat line 7")
            return getattr(self._real, name)(*arguments)

        run, run_with_iobinding = partialmethod(_call, "run"), partialmethod(_call, "run_with_iobinding")

    binding, bind = runtime_layer.C.SessionIOBinding, onnxruntime.IOBinding.bind_output
    monkeypatch.setattr(runtime_layer.C, "InferenceSession", Session)
    monkeypatch.setattr(runtime_layer.C, "SessionIOBinding", lambda session: binding(session._real))
    monkeypatch.setattr(onnxruntime.IOBinding, "bind_output", lambda self, name, device="cpu": bind(self, name))
    monkeypatch.setattr(runtime_layer.C, "register_tensorrt_plugins_as_custom_ops", lambda *_: None, raising=False)
    for module in (onnxruntime, runtime_layer.C):
        monkeypatch.setattr(module, "get_available_providers", lambda: [provider, cpu])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn.so.9"))
    return fuse


def install_llama_gpu(monkeypatch, part):
    """Gives llama.cpp a GPU on which `part` fails once the returned fuse blows."""
    import llama_cpp
    from llama_cpp import mtmd_cpp as mtmd

    fuse, on_gpu, real = Fuse(), set(), llama_cpp.Llama

    def load(path, **options):
        # Only these two options together keep llama.cpp off a GPU altogether.
        is_offloaded = (options.get("split_mode"), options.get("main_gpu")) != (llama_cpp.LLAMA_SPLIT_MODE_NONE, -1)
        if is_offloaded and part == "load" and fuse.blows():
            raise ValueError("Failed to create llama_context")
        model = real(path, **options)
        (on_gpu.add if is_offloaded else on_gpu.discard)(model.ctx)
        return model

    def guard(module, name, is_on_gpu, failure):
        call = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: failure if is_on_gpu(given) and fuse.blows() else call(*given))

    monkeypatch.setattr(llama_cpp, "llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr(llama_cpp, "Llama", load)
    monkeypatch.setattr("egoscout.models.llama._has_amx", lambda: False)
    if part == "decode":
        guard(llama_cpp, "llama_decode", lambda given: given[0] in on_gpu, -3)
    if part == "projector":
        guard(mtmd, "mtmd_init_from_file", lambda given: given[2].use_gpu, None)
    if part == "picture":
        guard(mtmd, "mtmd_helper_eval_chunk_single", lambda given: given[1] in on_gpu, 1)
    return fuse
