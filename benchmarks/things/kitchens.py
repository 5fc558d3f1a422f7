"""The kitchens' libraries, and their model-labelled things."""

import hashlib
import io
import json
import sqlite3
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from egoscout import Memory
from egoscout.arrays import Floats, Picture
from egoscout.config import load_settings
from egoscout.media.video import frames_at
from egoscout.models.dino import DinoEmbedder
from egoscout.models.model_loader import Models
from egoscout.models.patches import PATCH_SIDE, PatchEmbedder
from egoscout.search.moment import Box
from egoscout.spotting.patches import cut_out

# The method was chosen on the first three, and is reported on the others.
TUNING = ("P02", "P05", "P06")
REPORTED = ("P01", "P03", "P04", "P07", "P08", "P09")


@dataclass(frozen=True)
class Boxed:
    file: str
    offset: float
    box: Box


@dataclass(frozen=True)
class Label:
    """Files are named by their time, so they sort in order."""

    wearer: str
    name: str
    example: Boxed
    last: Boxed
    clear: list[str]
    glimpsed: list[str]

    def is_last(self, file: str) -> bool:
        return file == self.last.file or (file > self.last.file and file in self.glimpsed)


def labels(wearer: str) -> list[Label]:
    lines = (Path(__file__).parent / "labels" / f"{wearer}.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        Label(wearer, **each | {"example": Boxed(**each["example"]), "last": Boxed(**each["last"])})
        for each in map(json.loads, lines)
    ]


def stranger_to(wearer: str) -> str:
    """The wearer whose things are sought in this one's kitchen."""
    group = TUNING if wearer in TUNING else REPORTED
    return group[group.index(wearer) - 1]


class RememberedPatches:
    """Keeps the model's outputs on disk, so that only the first run is slow, and a stopped one goes on."""

    runs_on = "a cache"

    def __init__(self, models: Models, file: Path) -> None:
        self._models, self._db = models, sqlite3.connect(file, timeout=120, isolation_level=None)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS patches (key BLOB PRIMARY KEY, data BLOB)")

    @cached_property
    def _model(self) -> DinoEmbedder:
        return DinoEmbedder(self._models.prepare("things"), load_settings().models)

    def embed_patches(self, picture: Picture) -> Floats:
        key = hashlib.blake2b(repr((self._models.identity("things"), picture.shape)).encode() + picture.tobytes())
        if not (row := self._db.execute("SELECT data FROM patches WHERE key = ?", [key.digest()]).fetchone()):
            row = [self._model.embed_patches(picture).astype(np.float16).tobytes()]
            self._db.execute("REPLACE INTO patches VALUES (?, ?)", [key.digest(), *row])
        rows, columns = (side // PATCH_SIDE for side in picture.shape[:2])
        return np.frombuffer(row[0], np.float16).reshape(rows, columns, -1).astype(np.float32)


class Kitchens:
    def __init__(self, data: Path, work: Path) -> None:
        self._data, self.work = data, work
        work.mkdir(parents=True, exist_ok=True)
        self._settings = load_settings().model_copy(update={"timezone": "UTC"})
        self._models = Models(self._settings)
        patches: PatchEmbedder = RememberedPatches(self._models, work / "patches.db")
        self._models.things = patches

    def folder(self, wearer: str) -> Path:
        return self._data / wearer / "recordings"

    def library(self, wearer: str) -> Memory:
        """With no thing registered. A reported wearer's has all frames' vectors, for the search by photo."""
        fewer = {"captions_per_minute": 0, "readings_per_minute": 0}
        settings = self._settings.model_copy(update={"index": self._settings.index.model_copy(update=fewer)})
        memory = Memory(self.work / wearer, settings, self._models)
        for thing in memory.things.list():
            memory.things.forget(thing.name)
        memory.index(self.folder(wearer), quick=wearer in TUNING)
        return memory

    def photo(self, label: Label, widening: float = 1) -> bytes:
        """The example, cut from its frame. Widened, it has the worktop around it, as a photo would."""
        file, (left, top, right, bottom) = self.folder(label.wearer) / label.example.file, label.example.box
        (frame,) = frames_at(file, [label.example.offset], longest_side=1920)
        across, down = (widening - 1) * (right - left) / 2, (widening - 1) * (bottom - top) / 2
        box = max(left - across, 0), max(top - down, 0), min(right + across, 1), min(bottom + down, 1)
        picture = Image.fromarray(cut_out(frame.picture, box))
        if widening > 1:
            picture = picture.resize((picture.width * 4, picture.height * 4), Image.Resampling.BICUBIC)
        picture.save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()
