"""Starting egoscout's own processes quickly."""

import importlib
import sys
from typing import Any


def import_sqlite_utils_alone() -> None:
    """It imports pandas wherever that is installed, which takes longer than all else that a search imports."""
    modules: dict[str, Any] = sys.modules
    if "pandas" not in modules:
        modules["pandas"] = None  # Python then refuses to import it.
        try:
            importlib.import_module("sqlite_utils")
        finally:
            del modules["pandas"]
