"""A transformers checkpoint on disk, read one tensor at a time."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from egoscout.errors import ModelError


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = self.json("config.json")
        self._shards = {name: shard for shard in sorted(folder.glob("*.safetensors")) for name in _names(shard)}
        if not self.config or not self._shards:
            raise ModelError(f"{folder.name} lacks config.json or .safetensors weights. Name a transformers model.")

    def json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}

    def require(self, kinds: Collection[str], advice: str) -> None:
        if (kind := self.config.get("model_type")) not in kinds:
            raise ModelError(f"The architecture '{kind}' cannot be converted here, only {', '.join(kinds)}. {advice}")

    @property
    def names(self) -> list[str]:
        return list(self._shards)

    def shape(self, name: str) -> tuple[int, ...]:
        with safe_open(self._shards[name], "pt") as shard:
            return tuple(shard.get_slice(name).get_shape())

    def tensor(self, name: str) -> NDArray[np.float32]:
        with safe_open(self._shards[name], "pt") as shard:
            return np.asarray(shard.get_tensor(name).float().numpy())


def _names(shard: Path) -> list[str]:
    with safe_open(shard, "pt") as file:
        return list(file.keys())
