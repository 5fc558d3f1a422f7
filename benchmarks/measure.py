"""What the benchmarks share: timing a command, and naming the machine."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from egoscout.config import ModelSettings

PACKAGES = ("av", "onnxruntime", "llama-cpp-python", "faster-whisper", "torch", "transformers")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


def scout(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """Runs the command as a user would, so start-up and the loading of models count."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "egoscout", *map(str, arguments)]
    child = subprocess.Popen(command, env={**os.environ, **(environment or {})}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", about)) else platform.machine()
    features = " ".join(flag for flag in ("avx2", "avx512_vnni", "asimddp") if f" {flag}" in about)
    packages = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return (
        f"{name} ({features}), {ModelSettings().thread_count} threads, Python {platform.python_version()}, {packages}"
    )
