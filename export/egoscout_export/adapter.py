"""A PEFT LoRA adapter on disk, merged into its base one tensor at a time."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open

from egoscout.errors import ModelError

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_MERGE_IT = "Merge it with PEFT's merge_and_unload(), and export the result."


class Adapter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._config = json.loads((folder / CONFIG).read_text(encoding="utf-8"))
        if self._config.get("peft_type") != "LORA" or not (folder / WEIGHTS).is_file():
            raise ModelError(f"{folder.name} is not a LoRA adapter with {WEIGHTS}. {_MERGE_IT}")
        self.base = str(self._config.get("base_model_name_or_path") or "")
        with safe_open(folder / WEIGHTS, "pt") as file:
            stored = list(file.keys())
            self._shapes = {name: tuple(file.get_slice(name).get_shape()) for name in stored}
        self._stored = {name.removeprefix("base_model.model."): name for name in stored}

    def require_fit(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """A tensor that found no place would be dropped unseen, as DoRA's magnitudes would."""
        for name, stored in self._stored.items():
            target, own = re.sub(r"\.lora_[AB]\.weight$", ".weight", name), self._shapes[stored]
            if target not in shapes:
                raise ModelError(f"The adapter's {name} has no plain place in {self.base}. {_MERGE_IT}")
            axes = slice(1, 2) if ".lora_A." in name else slice(0, 1) if ".lora_B." in name else slice(None)
            if own[axes] != shapes[target][axes]:
                raise ModelError(f"The adapter's {name} does not fit this base model. Name the right one with --base.")

    def merged(self, name: str, tensor: Any) -> Any:
        module = name.removesuffix(".weight")
        with safe_open(self.folder / WEIGHTS, "pt") as file:
            if name in self._stored:
                return file.get_tensor(self._stored[name]).float()
            if f"{module}.lora_A.weight" not in self._stored:
                return tensor
            down, up = (file.get_tensor(self._stored[f"{module}.lora_{side}.weight"]).float() for side in "AB")
        patterns = (self._config.get("alpha_pattern") or {}).items()
        alphas = [alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", module)]
        rank = math.sqrt(len(down)) if self._config.get("use_rslora") else len(down)
        return tensor.addmm(up, down, alpha=[*alphas, self._config["lora_alpha"]][0] / rank)
