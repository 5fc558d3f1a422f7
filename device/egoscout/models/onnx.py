"""Embedders and the reranker on ONNX Runtime."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import sentencepiece
from PIL import Image
from tokenizers import Tokenizer

from egoscout.arrays import Floats, Picture, unit
from egoscout.config import ModelSettings
from egoscout.errors import ModelError, first_line
from egoscout.models import files

log = logging.getLogger(__name__)

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
MAX_TOKENS = 256
BATCH = 16


def open_session(path: Path, settings: ModelSettings) -> Any:
    """A session on the best provider present. ONNX Runtime itself only warns when a provider fails to load."""
    present = [name for name in PROVIDERS.values() if name in onnxruntime.get_available_providers()]
    wanted = present[0] if settings.provider == "auto" else PROVIDERS[settings.provider]
    advice = "Install an onnxruntime build and driver for it, or set models.provider to 'auto'."
    if wanted not in present:
        raise ModelError(f"{wanted} is not in this onnxruntime. {advice}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.thread_count
    options.log_severity_level = 3
    # Threads that spin after a run would take the cores from the decoder and llama.cpp.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(path, options, providers=present[present.index(wanted) :])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"Cannot load {path}: {first_line(error)}. Replace or delete its folder.") from error
    if (loaded := session.get_providers()[0]) != wanted:
        if settings.provider != "auto":
            raise ModelError(f"{wanted} did not load. {advice}")
        log.warning("%s did not load, so %s runs on %s.", wanted, path.name, loaded)
    return session


class SiglipEmbedder:
    """Loads each tower when it is first used: indexing needs one, searching the other."""

    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._manifest = files.read_manifest(folder)

    @cached_property
    def _image_tower(self) -> Any:
        return open_session(self._folder / files.IMAGE_TOWER, self._settings)

    @cached_property
    def _text_tower(self) -> Any:
        return open_session(self._folder / files.TEXT_TOWER, self._settings)

    @cached_property
    def _pieces(self) -> Any:
        # Loads twenty times as fast as the same vocabulary in tokenizer.json.
        return sentencepiece.SentencePieceProcessor(model_file=str(self._folder / files.SENTENCE_PIECES))

    @property
    def runs_on(self) -> str:
        return f"ONNX Runtime, {self._image_tower.get_providers()[0]}"

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        # One at a time: int8 activations are scaled per batch, so a vector would depend on its companions.
        return unit(np.concatenate([self._image_tower.run(None, {"pixels": self._pixels(p)})[0] for p in pictures]))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return unit(np.concatenate([self._text_tower.run(None, {"tokens": self._tokens(t)})[0] for t in texts]))

    def _pixels(self, picture: Picture) -> Floats:
        side = self._manifest["image_size"]
        square = np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.BILINEAR), np.float32)
        return (square / np.float32(127.5) - np.float32(1)).transpose(2, 0, 1)[None]

    def _tokens(self, text: str) -> Any:
        # The model was trained on lower case padded to a fixed length, and reads its last position.
        length = self._manifest["text_length"]
        tokens = [*self._pieces.encode(text.lower())[: length - 1], self._pieces.eos_id()]
        return np.array([tokens + [self._manifest["pad_token"]] * (length - len(tokens))], np.int64)


class _Encoder:
    """A BERT-like graph and its tokenizer: a prepared folder, or an .onnx file with tokenizer.json beside it."""

    def __init__(self, path: Path, settings: ModelSettings) -> None:
        graph = path if path.is_file() else path / files.ENCODER
        if not (vocabulary := graph.with_name(files.TOKENIZER)).is_file():
            raise ModelError(f"No {files.TOKENIZER} lies beside {graph}. Put the model's tokenizer there.")
        self._session = open_session(graph, settings)
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.enable_padding()
        self._manifest = {} if path.is_file() else files.read_manifest(path)

    @property
    def runs_on(self) -> str:
        return f"ONNX Runtime, {self._session.get_providers()[0]}"

    def _run(self, inputs: Sequence[Any], reduce: Callable[[Floats, Floats], Floats]) -> Floats:
        # Batches of similar length waste little on padding.
        order = np.argsort([len(str(item)) for item in inputs], kind="stable")
        outputs = []
        for first in range(0, len(order), BATCH):
            encodings = self._tokenizer.encode_batch([inputs[index] for index in order[first : first + BATCH]])
            feed = {
                "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
                "attention_mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
                "token_type_ids": np.array([encoding.type_ids for encoding in encodings], np.int64),
            }
            output = self._session.run(None, {slot.name: feed[slot.name] for slot in self._session.get_inputs()})[0]
            outputs.append(reduce(output, feed["attention_mask"].astype(np.float32)))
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
