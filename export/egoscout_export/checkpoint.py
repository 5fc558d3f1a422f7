"""A transformers checkpoint on disk, read one tensor at a time."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.files import Role
from egoscout_export import architectures
from egoscout_export.adapter import Adapter


class Checkpoint:
    """With an `adapter`, each tensor comes with the adapter's change merged in."""

    def __init__(self, folder: Path, adapter: Adapter | None = None) -> None:
        self.folder, self.adapter = folder, adapter
        self.config = self.json(architectures.CONFIG)
        self._places = {name: (shard, name) for shard in sorted(folder.glob("*.safetensors")) for name in _names(shard)}
        if self.config.get("model_type") in architectures.HYBRIDS:
            # Only the language model is loaded for training, under the shorter names that an adapter then has too.
            self._places = {
                name.replace("model.language_model.", "model."): place
                for name, place in self._places.items()
                if not name.startswith(("model.visual.", "mtp."))
            }
        if not self.config or not self._places:
            raise ModelError(f"{folder.name} lacks config.json or .safetensors weights. Name a transformers model.")
        if adapter:
            adapter.require_fit({name: self.shape(name) for name in self.names})

    @property
    def card(self) -> dict[str, Any]:
        """What a trained policy says of itself; empty for any other model."""
        path = (self.adapter.folder if self.adapter else self.folder) / files.POLICY_CARD
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}

    @property
    def role(self) -> Role:
        """What it can be exported as a graph for."""
        return architectures.graph_role(self.config)

    def json(self, name: str) -> dict[str, Any]:
        return architectures.read_json(self.folder / name)

    def require(self, kinds: Collection[str], advice: str) -> None:
        architectures.require_kind(self.config, kinds, advice)

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def shape(self, name: str) -> tuple[int, ...]:
        path, stored = self._places[name]
        with safe_open(path, "pt") as shard:
            return tuple(shard.get_slice(stored).get_shape())

    def tensor(self, name: str) -> NDArray[np.float32]:
        path, stored = self._places[name]
        with safe_open(path, "pt") as shard:
            tensor = shard.get_tensor(stored).float()
        return np.asarray((self.adapter.merged(name, tensor) if self.adapter else tensor).numpy())


def _names(shard: Path) -> list[str]:
    with safe_open(shard, "pt") as file:
        return list(file.keys())
