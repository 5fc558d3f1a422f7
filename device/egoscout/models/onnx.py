"""Embedders and the reranker, as ONNX graphs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from PIL import Image
from tokenizers import Tokenizer

from egoscout.arrays import Floats, Picture, unit
from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.graphs import PROVIDERS, open_graph, open_session
from egoscout.models.side_by_side import SideBySide

__all__ = ["PROVIDERS", "CrossEncoder", "SentenceEmbedder", "SiglipEmbedder", "open_session"]

MAX_TOKENS = 256
BATCH = 16


class SiglipEmbedder:
    """Loads each tower when it is first used: indexing needs one, searching the other."""

    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._manifest = files.read_manifest(folder, "image_size", "text_length", "pad_token")

    @cached_property
    def _image_tower(self) -> SideBySide:
        return self._open_for_pictures(files.IMAGE_TOWER)

    @cached_property
    def _glance_tower(self) -> SideBySide:
        return self._open_for_pictures(files.GLANCE_TOWER) if self.can_glance else self._image_tower

    def _open_for_pictures(self, name: str) -> SideBySide:
        example = self.picture_feed(np.zeros((1, 1, 3), np.uint8))
        return SideBySide(self._folder / name, self._settings, example, self._manifest.get("picture_batch", 1))

    @cached_property
    def _text_tower(self) -> SideBySide:
        return SideBySide(self._folder / files.TEXT_TOWER, self._settings)

    @cached_property
    def _pieces(self) -> Any:
        # Loads twenty times as fast as the same vocabulary in tokenizer.json.
        with files.loading(path := self._folder / files.SENTENCE_PIECES):
            return sentencepiece.SentencePieceProcessor(model_file=str(path))

    @property
    def runs_on(self) -> str:
        return self._image_tower.runs_on

    @property
    def can_glance(self) -> bool:
        return (self._folder / files.GLANCE_TOWER).is_file()

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        return unit(self._image_tower.run_each(pictures, self.picture_feed))

    def glance_at(self, pictures: Sequence[Picture]) -> Floats:
        return unit(self._glance_tower.run_each(pictures, self.picture_feed, give_way=True))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        feeds = [self.text_feed(each) for each in texts]
        return unit(self._text_tower.run_each(feeds, lambda feed: feed))

    def picture_feed(self, picture: Picture) -> dict[str, Any]:
        side = self._manifest["image_size"]
        square = np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.BILINEAR), np.float32)
        return {"pixels": (square / np.float32(127.5) - np.float32(1)).transpose(2, 0, 1)[None]}

    def text_feed(self, text: str) -> dict[str, Any]:
        # The model was trained on lower case padded to a fixed length, and reads its last position.
        length = self._manifest["text_length"]
        tokens = [*self._pieces.encode(text.lower())[: length - 1], self._pieces.eos_id()]
        return {"tokens": np.array([tokens + [self._manifest["pad_token"]] * (length - len(tokens))], np.int64)}


class _Encoder:
    """A BERT-like graph and its tokenizer: a prepared folder, or an .onnx file with tokenizer.json beside it."""

    def __init__(self, path: Path, settings: ModelSettings) -> None:
        graph = path if path.is_file() else path / files.ENCODER
        if not (vocabulary := graph.with_name(files.TOKENIZER)).is_file():
            raise ModelError(f"No {files.TOKENIZER} lies beside {graph}. Put the model's tokenizer there.")
        with files.loading(vocabulary):
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.enable_padding()
        self._manifest = {} if path.is_file() else files.read_manifest(path)
        self._graph = open_graph(graph, settings, self.feed(["Where are my keys?"]))

    @property
    def runs_on(self) -> str:
        return self._graph.runs_on

    def feed(self, inputs: Sequence[Any]) -> dict[str, Any]:
        encodings = self._tokenizer.encode_batch(list(inputs))
        return {
            "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "attention_mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
            "token_type_ids": np.array([encoding.type_ids for encoding in encodings], np.int64),
        }

    def _run(self, inputs: Sequence[Any], reduce: Callable[[Floats, Floats], Floats]) -> Floats:
        # Batches of similar length waste little on padding.
        order = np.argsort([len(str(item)) for item in inputs], kind="stable")
        outputs = []
        for first in range(0, len(order), BATCH):
            feed = self.feed([inputs[index] for index in order[first : first + BATCH]])
            outputs.append(reduce(self._graph.run(feed), feed["attention_mask"].astype(np.float32)))
        return np.concatenate(outputs)[np.argsort(order)]


class SentenceEmbedder(_Encoder):
    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return unit(self._run(texts, self._pool))

    def _pool(self, states: Floats, mask: Floats) -> Floats:
        if states.ndim == 2:
            return states
        return states[:, 0] if self._manifest.get("pooling") == "cls" else np.einsum("btd,bt->bd", states, mask)


class CrossEncoder(_Encoder):
    def relevance(self, query: str, passages: Sequence[str]) -> Floats:
        return self._run([(query, passage) for passage in passages], lambda logits, _: logits[:, 0])
