"""A private, searchable memory for people who wear a camera."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from egoscout.moved import MovedModules

sys.meta_path.append(MovedModules())

# ONNX Runtime reports usage to its maker unless this is set before anything imports it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from egoscout.agent.types import Answer, Step
    from egoscout.errors import ScoutError
    from egoscout.memory import Memory, ask_video, restore
    from egoscout.search.moment import Moment

__all__ = ["Answer", "Memory", "Moment", "ScoutError", "Step", "ask_video", "restore"]

_HOMES = {
    "Answer": "agent.types",
    "Memory": "memory",
    "Moment": "search.moment",
    "ScoutError": "errors",
    "Step": "agent.types",
    "ask_video": "memory",
    "restore": "memory",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `scout --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'egoscout' has no attribute {name!r}")
    return getattr(importlib.import_module(f"egoscout.{_HOMES[name]}"), name)
