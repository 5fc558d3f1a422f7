"""What the benchmarks share: timing a command, and naming the machine."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from egoscout.config import ModelSettings

PACKAGES = ("av", "onnxruntime", "llama-cpp-python", "faster-whisper", "torch", "transformers")
# A child's peak memory starts from its parent's, so this small process starts each command.
TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


def scout(*arguments: object) -> Cost:
    """Runs the command as a user would, so start-up and the loading of models count."""
    return timed(["-m", "egoscout", *arguments], os.environ)


def timed(python_arguments: Sequence[object], environment: Mapping[str, str]) -> Cost:
    command = [sys.executable, *map(str, python_arguments)]
    timer = subprocess.run(
        [sys.executable, "-c", TIMER, *command], stdout=subprocess.PIPE, env=environment, check=False
    )
    if timer.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    seconds, peak = map(float, timer.stdout.split())
    return Cost(seconds, peak / (1e9 if sys.platform == "darwin" else 1e6))


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", about)) else platform.machine()
    features = " ".join(flag for flag in ("avx2", "avx512_vnni", "asimddp") if f" {flag}" in about)
    packages = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return (
        f"{name} ({features}), {ModelSettings().thread_count} threads, Python {platform.python_version()}, {packages}"
    )
