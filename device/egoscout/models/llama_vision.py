"""A GGUF vision model on llama.cpp's mtmd. Pictures are encoded once for any number of questions about them."""

import ctypes
import hashlib
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from egoscout.arrays import Floats, Picture
from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError
from egoscout.models import files
from egoscout.models.llama import BATCH_TOKENS, LlamaEngine, open_llama, slot

CONTEXT_TOKENS = 4096
# About twenty of SmolVLM's pictures, so that going back to a frame does not mean encoding it again.
REMEMBERED_BYTES = 64 << 20
_SMOL_OPEN, _SMOL_CLOSE = "<fake_token_around_image><global-img>", "<fake_token_around_image>"

_silence = llama_cpp.llama_log_callback(lambda level, text, data: None)

_Part = list[int] | int
"""Tokens, or the address of one of mtmd's chunks."""


class _Extent(NamedTuple):
    """Where pictures end, and how many cells of the cache they fill."""

    position: int
    cells: int


class LlamaLooker:
    def __init__(self, path: Path, settings: ModelSettings, context_tokens: int = CONTEXT_TOKENS) -> None:
        load = partial(_LoadedLooker, path, files.projector_beside(path), context_tokens)
        self._looker = open_llama(path, settings, load, _LoadedLooker.try_out)

    @property
    def _engine(self) -> LlamaEngine:
        return self._looker.model.engine

    @property
    def runs_on(self) -> str:
        return self._engine.runs_on

    def forget(self) -> None:
        self._looker.model.forget()

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        return self._looker.run(lambda looker: looker.look(pictures, prompt, max_tokens))

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        return self._looker.run(lambda looker: looker.weigh(pictures, prompt, replies))

    def read_prompt(self, pictures: Sequence[Picture], prompt: str) -> tuple[Floats, int]:
        """The log-probabilities of the reply's first token, and its position."""
        return self._looker.run(lambda looker: looker.read_prompt(pictures, prompt))


class _LoadedLooker:
    """The model and its projector on one device, with all that they remember."""

    def __init__(self, path: Path, projector: Path, context_tokens: int, settings: ModelSettings) -> None:
        self.engine = engine = LlamaEngine(path, settings, context_tokens)
        mtmd.mtmd_helper_log_set(_silence, None)
        parameters = mtmd.mtmd_context_params_default()
        parameters.use_gpu, parameters.n_threads = engine.on_gpu, settings.thread_count
        parameters.print_timings = parameters.warmup = False
        self._context = mtmd.mtmd_init_from_file(bytes(projector), engine.llama.model, parameters)
        if not self._context:
            advice = files.mending_advice(projector, f"Use the projector published with {path.name}.")
            raise ModelError(f"Cannot load {projector}. {advice}")
        weakref.finalize(self, mtmd.mtmd_free, self._context)
        self._is_smol = len(engine.tokens(_SMOL_OPEN, special=True)) == 2
        content = [{"type": "text", "text": slot(0)}] if self._is_smol else slot(0)
        opening, self._closing = engine.template_around([{"role": "user", "content": content}])
        self._opening = opening.rstrip(" ")
        self._shown: bytes | None = None
        self._remembered: dict[bytes, tuple[bytes, _Extent]] = {}
        self._extent = _Extent(0, 0)

    def try_out(self) -> None:
        self.read_prompt([np.zeros((224, 224, 3), np.uint8)], "What is this?")
        self.forget()

    def forget(self) -> None:
        self._shown = None
        self._remembered.clear()
        self.engine.clear()

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        scores, position = self.read_prompt(pictures, prompt, max_tokens)
        reply: list[int] = []
        while not self.engine.ends_turn(token := int(scores.argmax())):
            reply.append(token)
            if len(reply) == max_tokens:
                break
            scores = self.engine.read([token], position + len(reply) - 1)[0]
        return str(self.engine.llama.detokenize(reply).decode(errors="ignore").strip())

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        space = "" if self._closing[-1].isspace() else " "
        spelled = [self.engine.tokens(space + reply) for reply in replies]
        first, position = self.read_prompt(pictures, prompt, max(map(len, spelled), default=0))
        weights = []
        for tokens in spelled:
            later = self.engine.read(tokens[:-1], position, outputs=len(tokens) - 1)
            weights.append(float(sum(row[token] for row, token in zip([first, *later], tokens, strict=True))))
        return weights

    def read_prompt(self, pictures: Sequence[Picture], prompt: str, reply_tokens: int = 0) -> tuple[Floats, int]:
        tokens = self.engine.tokens(prompt) + self.engine.tokens(self._closing, special=True)
        self._show([np.ascontiguousarray(picture) for picture in pictures], len(tokens) + reply_tokens)
        return self.engine.read(tokens, self._extent.position)[0], self._extent.position + len(tokens)

    def _show(self, pictures: Sequence[Picture], text_tokens: int) -> None:
        """What cannot fit is refused before any of it is encoded, and the pictures last shown stay."""
        hashed = hashlib.blake2b(repr([picture.shape for picture in pictures]).encode())
        for picture in pictures:
            hashed.update(picture.data)
        if (digest := hashed.digest()) == self._shown:
            self._require_room(self._extent.cells + text_tokens)
            return
        if digest in self._remembered:
            state, extent = self._remembered[digest]
            self._require_room(extent.cells + text_tokens)
            self._shown = None
            self.engine.restore(state)
            self.engine.start_text(*extent)
            self._remembered[digest] = self._remembered.pop(digest)
        else:
            extent = self._read_pictures(pictures, text_tokens)
            self._remember(digest, extent)
        self._shown, self._extent = digest, extent

    def _require_room(self, cells: int) -> None:
        if cells > self.engine.context_tokens:
            raise ContextFullError(
                "The pictures, prompt and reply are longer than the model's context. Show fewer or smaller pictures, "
                "or ask a shorter question."
            )

    def _remember(self, digest: bytes, extent: _Extent) -> None:
        if (room := REMEMBERED_BYTES - self.engine.snapshot_bytes()) < 0:
            return
        while sum(len(state) for state, _ in self._remembered.values()) > room:
            del self._remembered[next(iter(self._remembered))]
        self._remembered[digest] = self.engine.snapshot(), extent

    def _read_pictures(self, pictures: Sequence[Picture], text_tokens: int) -> _Extent:
        with ExitStack() as owned:
            parts: list[_Part] = [self.engine.tokens(self._opening, special=True)]
            cells = _cells(parts)
            self._require_room(cells + text_tokens)
            for picture in pictures:
                parts += (added := self._parts_of(picture, owned))
                cells += _cells(added)
                self._require_room(cells + text_tokens)
            self._shown, position = None, 0
            self.engine.forget_from(0)
            for count, part in enumerate(parts, 1):
                position = self._read_part(part, position)
                self.engine.start_text(position, _cells(parts[:count]))
        return _Extent(position, cells)

    def _parts_of(self, picture: Picture, owned: ExitStack) -> list[_Part]:
        """The picture between its markers. The chunks last as long as `owned`."""
        with ExitStack() as briefly:
            height, width = picture.shape[:2]
            bitmap = mtmd.mtmd_bitmap_init(width, height, picture.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8)))
            briefly.callback(mtmd.mtmd_bitmap_free, bitmap)
            chunks = mtmd.mtmd_input_chunks_init()
            briefly.callback(mtmd.mtmd_input_chunks_free, chunks)
            marker = mtmd.mtmd_default_marker()
            text = mtmd.mtmd_input_text(text=marker, text_len=len(marker), add_special=False, parse_special=True)
            bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
            if mtmd.mtmd_tokenize(self._context, chunks, ctypes.byref(text), bitmaps, 1):
                raise ModelError("The vision model refused a picture. Check that its projector is for images.")
            found = [mtmd.mtmd_input_chunks_get(chunks, index) for index in range(mtmd.mtmd_input_chunks_size(chunks))]
            if self._is_smol:
                # mtmd gives SmolVLM enlarged tiles, then the whole picture. The whole alone is what it saw of videos.
                found = [c for c in found if mtmd.mtmd_input_chunk_get_type(c) == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE][-1:]
            parts: list[_Part] = []
            for chunk in found:
                parts.append(copy := mtmd.mtmd_input_chunk_copy(chunk))
                owned.callback(mtmd.mtmd_input_chunk_free, copy)
        if self._is_smol:
            return [self.engine.tokens(_SMOL_OPEN, special=True), *parts, self.engine.tokens(_SMOL_CLOSE, special=True)]
        return parts

    def _read_part(self, part: _Part, position: int) -> int:
        if isinstance(part, list):
            self.engine.read(part, position, outputs=0)
            return position + len(part)
        reached = llama_cpp.llama_pos(position)
        if mtmd.mtmd_helper_eval_chunk_single(
            self._context, self.engine.llama.ctx, part, position, 0, BATCH_TOKENS, False, ctypes.byref(reached)
        ):
            raise ModelError("The vision model could not read a picture. Free some memory and try again.")
        return int(reached.value)


def _cells(parts: Sequence[_Part]) -> int:
    return sum(len(part) if isinstance(part, list) else int(mtmd.mtmd_input_chunk_get_n_tokens(part)) for part in parts)
