"""A GGUF vision model on llama.cpp's mtmd. Pictures are encoded once for any number of questions about them."""

import ctypes
import hashlib
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from egoscout.arrays import Floats, Picture
from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.llama import BATCH_TOKENS, LlamaEngine, open_llama, slot

CONTEXT_TOKENS = 4096
# About twenty pictures, so that going back to a frame does not mean encoding it again.
REMEMBERED_BYTES = 64 << 20
_SMOL_OPEN, _SMOL_CLOSE = "<fake_token_around_image><global-img>", "<fake_token_around_image>"

_silence = llama_cpp.llama_log_callback(lambda level, text, data: None)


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
            raise ModelError(f"Cannot load {projector}. Use the projector published with {path.name}.")
        weakref.finalize(self, mtmd.mtmd_free, self._context)
        self._is_smol = len(engine.tokens(_SMOL_OPEN, special=True)) == 2
        content = [{"type": "text", "text": slot(0)}] if self._is_smol else slot(0)
        opening, self._closing = engine.template_around([{"role": "user", "content": content}])
        self._opening = opening.rstrip(" ")
        self._shown: bytes | None = None
        self._remembered: dict[bytes, tuple[bytes, int]] = {}
        self._after_pictures = 0

    def try_out(self) -> None:
        self.read_prompt([np.zeros((224, 224, 3), np.uint8)], "What is this?")
        self.forget()

    def forget(self) -> None:
        self._shown = None
        self._remembered.clear()
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.engine.llama.ctx), True)

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        scores, position = self.read_prompt(pictures, prompt)
        reply: list[int] = []
        while not self.engine.ends_turn(token := int(scores.argmax())):
            reply.append(token)
            if len(reply) == max_tokens:
                break
            scores = self.engine.read([token], position + len(reply) - 1)[0]
        return str(self.engine.llama.detokenize(reply).decode(errors="ignore").strip())

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        first, position = self.read_prompt(pictures, prompt)
        space = "" if self._closing[-1].isspace() else " "
        weights = []
        for reply in replies:
            tokens = self.engine.tokens(space + reply)
            later = self.engine.read(tokens[:-1], position, outputs=len(tokens) - 1)
            weights.append(float(sum(row[token] for row, token in zip([first, *later], tokens, strict=True))))
        return weights

    def read_prompt(self, pictures: Sequence[Picture], prompt: str) -> tuple[Floats, int]:
        pixels = b"".join(np.ascontiguousarray(picture).data for picture in pictures)
        digest = hashlib.blake2b(pixels).digest() + repr([picture.shape for picture in pictures]).encode()
        if digest != self._shown:
            self._shown = None
            if known := self._remembered.pop(digest, None):
                self.engine.restore(known[0])
            else:
                position = self._read_markup(self._opening, 0)
                for picture in pictures:
                    position = self._read_picture(np.ascontiguousarray(picture), position)
                known = self.engine.snapshot(), position
            self._remembered[digest] = known
            while sum(len(state) for state, _ in self._remembered.values()) > REMEMBERED_BYTES:
                del self._remembered[next(iter(self._remembered))]
            self._shown, self._after_pictures = digest, known[1]
        tokens = self.engine.tokens(prompt) + self.engine.tokens(self._closing, special=True)
        return self.engine.read(tokens, self._after_pictures)[0], self._after_pictures + len(tokens)

    def _read_markup(self, markup: str, position: int) -> int:
        tokens = self.engine.tokens(markup, special=True)
        self.engine.read(tokens, position, outputs=0)
        return position + len(tokens)

    def _read_picture(self, picture: Picture, position: int) -> int:
        with ExitStack() as owned:
            height, width = picture.shape[:2]
            bitmap = mtmd.mtmd_bitmap_init(width, height, picture.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8)))
            owned.callback(mtmd.mtmd_bitmap_free, bitmap)
            chunks = mtmd.mtmd_input_chunks_init()
            owned.callback(mtmd.mtmd_input_chunks_free, chunks)
            marker = mtmd.mtmd_default_marker()
            text = mtmd.mtmd_input_text(text=marker, text_len=len(marker), add_special=False, parse_special=True)
            bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
            if mtmd.mtmd_tokenize(self._context, chunks, ctypes.byref(text), bitmaps, 1):
                raise ModelError("The vision model refused a picture. Check that its projector is for images.")
            parts = [mtmd.mtmd_input_chunks_get(chunks, index) for index in range(mtmd.mtmd_input_chunks_size(chunks))]
            if not self._is_smol:
                return self._read_chunks(parts, position)
            # mtmd gives SmolVLM enlarged tiles and then the whole picture. The whole alone is what it saw of videos.
            images = [p for p in parts if mtmd.mtmd_input_chunk_get_type(p) == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE]
            return self._read_markup(
                _SMOL_CLOSE, self._read_chunks(images[-1:], self._read_markup(_SMOL_OPEN, position))
            )

    def _read_chunks(self, chunks: Sequence[int], position: int) -> int:
        reached = llama_cpp.llama_pos(position)
        for chunk in chunks:
            if mtmd.mtmd_helper_eval_chunk_single(
                self._context, self.engine.llama.ctx, chunk, reached, 0, BATCH_TOKENS, False, ctypes.byref(reached)
            ):
                raise ModelError("The vision model could not read a picture. Free some memory and try again.")
        return int(reached.value)
