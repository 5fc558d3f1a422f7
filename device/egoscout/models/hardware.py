"""How much memory and speed the models can have."""

import platform
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from egoscout.config import ModelSettings

# Where the processor and the GPU share their memory, the rest is left to the system.
_SHARED_PART = 2 / 3


@dataclass(frozen=True)
class Hardware:
    """`gigabytes` is the GPU's, so 0 on a CPU. `is_shared` says that the processor uses them too."""

    name: str
    gigabytes: float = 0
    is_shared: bool = field(default=False, compare=False)


def find_hardware(settings: ModelSettings) -> Hardware:
    if not (gpu := find_gpu()):
        return Hardware("the CPU, because no GPU was found")
    import llama_cpp

    if not settings.gpu_layers:
        return Hardware("the CPU, because models.gpu_layers is 0")
    if not llama_cpp.llama_supports_gpu_offload():
        return Hardware(f"the CPU, because llama.cpp was not built for the {gpu.name}")
    return Hardware(f"{gpu.name}, with {gpu.gigabytes:.0f} GB", gpu.gigabytes, gpu.is_shared)


def find_gpu() -> Hardware | None:
    """llama.cpp spreads a model over all cards, so their memory adds up."""
    shared = memory_gigabytes() * _SHARED_PART
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return Hardware("Apple silicon", shared, is_shared=True)
    if Path("/etc/nv_tegra_release").exists():
        return Hardware("Jetson", shared, is_shared=True)
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    if not (cards := [line.rpartition(", ") for line in listed.splitlines() if ", " in line]):
        return None
    # A card with no memory of its own reports "[N/A]".
    total = sum(int(size) / 1024 if size.strip().isdigit() else shared for _, _, size in cards)
    return Hardware(" and ".join(name for name, _, _ in cards), total)


def memory_gigabytes() -> float:
    return float(psutil.virtual_memory().total / 2**30)


def measure_gigaflops(threads: int) -> float:
    """The CPU's speed at multiplying matrices, which is close to llama.cpp's at reading a prompt."""
    side, best = 1024, float("inf")
    matrix = np.ones((side, side), np.float32)
    for _ in range(8):
        began = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - began)
    # numpy uses every core, and the models may be given fewer.
    return 2 * side**3 / best / 1e9 * min(threads / ModelSettings().thread_count, 1)
