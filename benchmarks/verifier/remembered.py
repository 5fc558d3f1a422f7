"""Models that keep their outputs on disk, so that only the first fit is slow, and a stopped one goes on."""

import hashlib
import pickle
import sqlite3
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.config import Settings
from egoscout.models.files import Role
from egoscout.models.interfaces import Reply
from egoscout.models.model_loader import Models
from egoscout.models.t5 import T5Reader


class _Remembering:
    """Stands in for the model of one role."""

    runs_on = "a cache"

    def __init__(self, db: sqlite3.Connection, models: Models, role: Role) -> None:
        self._db, self._models, self._role, self._name = db, models, role, models.identity(role)

    @property
    def _model(self) -> Any:
        return getattr(self._models, self._role)

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return np.array(self._each(texts, texts, lambda new: self._model.embed_texts(new)))

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        return np.array(self._each(_digests(pictures), pictures, lambda new: self._model.embed_pictures(new)))

    def relevance(self, query: str, passages: Sequence[str]) -> Floats:
        keys = [(query, passage) for passage in passages]
        return np.array(self._each(keys, passages, lambda new: self._model.relevance(query, new)))

    def _one(self, key: object, compute: Callable[[], Any]) -> Any:
        return self._each([key], [None], lambda _: [compute()])[0]

    def _each(self, keys: Sequence[object], items: Sequence[Any], compute: Callable[[list[Any]], Any]) -> list[Any]:
        digests = [hashlib.blake2b(repr((self._name, key)).encode(), digest_size=16).digest() for key in keys]
        rows = [self._db.execute("SELECT output FROM calls WHERE key = ?", [key]).fetchone() for key in digests]
        outputs = [pickle.loads(row[0]) if row else None for row in rows]
        if new := [index for index, row in enumerate(rows) if not row]:
            for index, output in zip(new, compute([items[index] for index in new]), strict=True):
                outputs[index] = output
                self._db.execute("REPLACE INTO calls VALUES (?, ?)", [digests[index], pickle.dumps(output)])
        return outputs


class _RememberingReader(_Remembering):
    context_characters = T5Reader.context_characters

    def replies(self, prompt: str, count: int) -> list[Reply]:
        return list(self._one((prompt, count), lambda: self._model.replies(prompt, count)))

    def weigh(self, prompt: str, openings: Sequence[str]) -> list[float]:
        return list(self._one((prompt, *openings), lambda: self._model.weigh(prompt, openings)))


class _RememberingLooker(_Remembering):
    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        key = (*_digests(pictures), prompt, max_tokens)
        return str(self._one(key, lambda: self._model.look(pictures, prompt, max_tokens)))

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        key = (*_digests(pictures), prompt, *replies)
        return list(self._one(key, lambda: self._model.weigh(pictures, prompt, replies)))


class _RememberingSigns(_Remembering):
    @property
    def _model(self) -> Any:
        return self._models.signs

    def read(self, picture: Picture) -> list[str]:
        return list(self._one((*_digests([picture]), "writing"), lambda: self._model.read(picture)))


def _digests(pictures: Sequence[Picture]) -> list[bytes]:
    return [hashlib.blake2b(picture.tobytes()).digest() for picture in pictures]


class RememberedModels(Models):
    def __init__(self, settings: Settings, file: Path) -> None:
        super().__init__(settings)
        self._real, self._db = Models(settings), sqlite3.connect(file, timeout=60, isolation_level=None)
        self._db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS calls (key BLOB PRIMARY KEY, output BLOB NOT NULL) WITHOUT ROWID"""
        )

    @cached_property
    def image(self) -> _Remembering:
        return _Remembering(self._db, self._real, "image")

    @cached_property
    def text(self) -> _Remembering:
        return _Remembering(self._db, self._real, "text")

    @cached_property
    def reranker(self) -> _Remembering:
        return _Remembering(self._db, self._real, "reranker")

    @cached_property
    def reader(self) -> _RememberingReader:
        return _RememberingReader(self._db, self._real, "reader")

    @cached_property
    def vision(self) -> _RememberingLooker:
        return _RememberingLooker(self._db, self._real, "vision")

    @cached_property
    def signs(self) -> _RememberingSigns:
        return _RememberingSigns(self._db, self._real, "vision")
