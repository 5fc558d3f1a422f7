"""DINOv2 as an ONNX graph. It takes pictures of any size, because they are cut into patches outside the graph."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from egoscout.arrays import Floats, Picture, unit
from egoscout.config import ModelSettings
from egoscout.models import files
from egoscout.models.graphs import open_graph

POSITIONS = "positions.npy"

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255


class PatchCutter:
    def __init__(self, folder: Path) -> None:
        self._side = int(files.read_manifest(folder, "patch_size")["patch_size"])
        with files.loading(folder / POSITIONS):
            self._trained_positions = np.load(folder / POSITIONS)
        self._positions = lru_cache(16)(self._stretched_positions)

    @staticmethod
    def normalised(picture: Picture) -> Floats:
        return np.asarray((picture.astype(np.float32) - _MEAN) / _SPREAD, np.float32)

    def grid(self, picture: Picture) -> tuple[int, int]:
        """Its rows and columns of patches."""
        return max(round(picture.shape[0] / self._side), 1), max(round(picture.shape[1] / self._side), 1)

    def feed(self, picture: Picture) -> dict[str, Any]:
        (rows, columns), side = self.grid(picture), self._side
        fitted = np.asarray(cv2.resize(picture, (columns * side, rows * side)), np.uint8)
        patches = self.normalised(fitted).reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3)
        return {"patches": patches.reshape(1, rows * columns, -1), "positions": self._positions(rows, columns)}

    def _stretched_positions(self, rows: int, columns: int) -> Floats:
        table = self._trained_positions
        # OpenCV limits the channels of one picture.
        parts = np.array_split(table, table.shape[-1] // 4, axis=-1)
        stretched = [cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts]
        return np.asarray(np.concatenate(stretched, -1).reshape(1, rows * columns, -1), np.float32)


class DinoEmbedder:
    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        self._cutter = PatchCutter(folder)
        self._graph = open_graph(folder / files.ENCODER, settings, self._cutter.feed(np.zeros((28, 28, 3), np.uint8)))

    @property
    def runs_on(self) -> str:
        return self._graph.runs_on

    def embed_patches(self, picture: Picture) -> Floats:
        vectors = unit(self._graph.run(self._cutter.feed(picture))[0])
        # The first stands for the whole picture.
        return vectors[1:].reshape(*self._cutter.grid(picture), -1)
