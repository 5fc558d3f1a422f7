"""Where a CTranslate2 model runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2

from egoscout.config import ModelSettings
from egoscout.models.fallback import CPU, Fallback, Model


def open_ctranslate(
    folder: Path, settings: ModelSettings, load: Callable[[str], Model], trial: Callable[[Model], object] | None = None
) -> Fallback[Model]:
    """`load` is given CTranslate2's name of a device. Loading on a GPU proves little: cuBLAS is opened at first use."""
    places: dict[str, Callable[[], Model]] = {}
    if settings.provider not in ("cpu", "coreml") and ctranslate2.get_cuda_device_count():
        places["CUDA"] = partial(load, "cuda")
    # The provider may be named for the graphs' sake where CTranslate2 has no CUDA, as on a Jetson.
    if not places or settings.provider != "cuda":
        places[CPU] = partial(load, "cpu")
    return Fallback(folder, places, trial)
