"""Models that remember their outputs, so that methods compared on one question see the same observations."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.config import Settings
from egoscout.models.interfaces import ImageEmbedder, Looker, Reranker, SignReader, TextEmbedder
from egoscout.models.roles import Models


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


class CachedModels(Models):
    def __init__(self, settings: Settings, models: Models) -> None:
        super().__init__(settings)
        self._models, self._remembering = models, _Remembering(models)

    @cached_property
    def text(self) -> TextEmbedder:
        return self._models.text

    @cached_property
    def reranker(self) -> Reranker:
        return self._models.reranker

    @cached_property
    def signs(self) -> SignReader:
        return self._models.signs

    @cached_property
    def image(self) -> ImageEmbedder:
        return self._remembering

    @cached_property
    def vision(self) -> Looker:
        return self._remembering

    def forget(self) -> None:
        self._remembering.outputs.clear()
