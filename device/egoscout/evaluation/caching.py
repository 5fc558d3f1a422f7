"""Models that are loaded once for many libraries, and that remember their outputs for one question."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.config import Settings
from egoscout.models.files import Role
from egoscout.models.interfaces import (
    Generator,
    ImageEmbedder,
    Looker,
    Reader,
    Reranker,
    SignReader,
    TextEmbedder,
    Transcriber,
)
from egoscout.models.large_readers import LargeReaders
from egoscout.models.model_loader import Models
from egoscout.models.offload.home import HomeServer


def _digest(pictures: Sequence[Picture]) -> bytes:
    return hashlib.blake2b(b"".join(picture.tobytes() for picture in pictures)).digest()


class _Remembering:
    """Stands in for both the image embedder and the vision model."""

    runs_on = "a cache"

    def __init__(self, models: Models) -> None:
        self._models = models
        self.outputs: dict[tuple[Any, ...], Any] = {}

    def _once(self, key: tuple[Any, ...], compute: Callable[[], Any]) -> Any:
        if key not in self.outputs:
            self.outputs[key] = compute()
        return self.outputs[key]

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        embed = self._models.image.embed_texts
        return np.concatenate([self._once(("text", text), partial(embed, [text])) for text in texts])

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        return np.asarray(
            self._once(("picture", _digest(pictures)), lambda: self._models.image.embed_pictures(pictures))
        )

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        key = ("look", _digest(pictures), prompt, max_tokens)
        return str(self._once(key, lambda: self._models.vision.look(pictures, prompt, max_tokens)))

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        key = ("weigh", _digest(pictures), prompt, *replies)
        return list(self._once(key, lambda: self._models.vision.weigh(pictures, prompt, replies)))


class SharedModels(Models):
    """Lends another's models. `unload` only lets go of the loan, so they stay loaded for the next library."""

    def __init__(self, settings: Settings, models: Models) -> None:
        super().__init__(settings)
        self._models = models

    def is_ready(self, role: Role) -> bool:
        return self._models.is_ready(role)

    def prepare(self, role: Role) -> Path:
        return self._models.prepare(role)

    def generator(self, source: str) -> Generator:
        return self._models.generator(source)

    @cached_property
    def server(self) -> HomeServer:
        return self._models.server

    @cached_property
    def large_readers(self) -> LargeReaders:
        return self._models.large_readers

    @cached_property
    def image(self) -> ImageEmbedder:
        return self._models.image

    @cached_property
    def text(self) -> TextEmbedder:
        return self._models.text

    @cached_property
    def reranker(self) -> Reranker:
        return self._models.reranker

    @cached_property
    def reader(self) -> Reader:
        return self._models.reader

    @cached_property
    def speech(self) -> Transcriber:
        return self._models.speech

    @cached_property
    def vision(self) -> Looker:
        return self._models.vision

    @cached_property
    def signs(self) -> SignReader:
        return self._models.signs


class CachedModels(SharedModels):
    """Remembers what was seen, so that methods compared on one question get the same observations."""

    def __init__(self, settings: Settings, models: Models) -> None:
        super().__init__(settings, models)
        self._remembering = _Remembering(models)

    @cached_property
    def image(self) -> ImageEmbedder:
        return self._remembering

    @cached_property
    def vision(self) -> Looker:
        return self._remembering

    def forget(self) -> None:
        self._remembering.outputs.clear()
