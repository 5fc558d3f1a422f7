"""Keeps the old names of moved modules importable, for programs that were written against them."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_EMPTIED_PACKAGE = "egoscout.keeping"
_NEW_NAMES = {
    "egoscout.keeping.answers": "egoscout.conversation",
    "egoscout.keeping.choosing": "egoscout.control.choosing",
    "egoscout.keeping.clipping": "egoscout.copies.clips",
    "egoscout.keeping.copies": "egoscout.copies.backup",
    "egoscout.keeping.forgetting": "egoscout.control.forgetting",
    "egoscout.keeping.retiming": "egoscout.control.retiming",
    "egoscout.keeping.serialising": "egoscout.json_text",
    "egoscout.keeping.showing": "egoscout.viewing.playback",
    "egoscout.keeping.status": "egoscout.viewing.status",
    "egoscout.models.roles": "egoscout.models.model_loader",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        is_package = name == _EMPTIED_PACKAGE
        return ModuleSpec(name, self, is_package=is_package) if is_package or name in _NEW_NAMES else None

    def exec_module(self, module: ModuleType) -> None:
        if new_name := _NEW_NAMES.get(module.__name__):
            sys.modules[module.__name__] = importlib.import_module(new_name)
