"""A GGUF language model on llama.cpp."""

import ctypes
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp._logger import set_verbose
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError, first_line
from egoscout.models import files
from egoscout.models.fallback import CPU, Fallback, Model, Result
from egoscout.models.grammar import Chooser
from egoscout.models.interfaces import Message, Style

BATCH_TOKENS = 512
# Of a recurrent model's state, each of which can take tens of megabytes.
CHECKPOINTS = 4
# Stands for a message while the chat template is rendered; private-use characters occur in no template.
_SLOT = "\ue000{}\ue001"
# With no layers on a GPU, llama.cpp would still start it and send it large batches.
_NO_GPU = {"split_mode": llama_cpp.LLAMA_SPLIT_MODE_NONE, "main_gpu": -1}


class _LlamaWithoutAmx(llama_cpp.Llama):  # type: ignore[misc]
    """llama.cpp's AMX kernels stop with an illegal instruction. They run only on weights in an "extra buffer type".

    `Llama` has no argument for that parameter, so it is changed as the defaults are stored.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "model_params":
            value.use_extra_bufts = False
        super().__setattr__(name, value)


def _start_llama() -> None:
    """Finds llama.cpp's devices, quietly. Until then it can say nothing about them."""
    set_verbose(False)
    llama_cpp.llama_supports_gpu_offload()


def _has_amx() -> bool:
    _start_llama()
    return b"AMX_INT8 = 1" in llama_cpp.llama_print_system_info()


def _uses_gpu(settings: ModelSettings) -> bool:
    _start_llama()
    return settings.gpu_layers != 0 and bool(llama_cpp.llama_supports_gpu_offload())


def open_llama(
    path: Path, settings: ModelSettings, load: Callable[[ModelSettings], Model], trial: Callable[[Model], object]
) -> Fallback[Model]:
    """`load` is given settings that say where."""
    places: dict[str, Callable[[], Model]] = {"the GPU": partial(load, settings)} if _uses_gpu(settings) else {}
    places[CPU] = partial(load, settings.model_copy(update={"gpu_layers": 0}))
    return Fallback(path, places, trial)


class ChatEngine(ABC):
    """A GGUF file's vocabulary and chat template, and something that reads tokens."""

    context_tokens: int

    def __init__(self, path: Path, **options: Any) -> None:
        # Other builds keep the extra buffer types, which also hold weights that are repacked for speed.
        loader = _LlamaWithoutAmx if _has_amx() else llama_cpp.Llama
        try:
            self.llama = loader(str(path), verbose=False, **options)
        except ValueError as error:
            advice = files.mending_advice(path, "Name a complete GGUF file.")
            raise ModelError(f"Cannot load {path}: {first_line(error)}. {advice}") from error
        if not (template := self.llama.metadata.get("tokenizer.chat_template")):
            raise ModelError(f"{path} has no chat template. Use an instruction-tuned model.")
        self.vocabulary = llama_cpp.llama_model_get_vocab(self.llama.model)
        self._formatter = Jinja2ChatFormatter(
            template, eos_token=self._spelling(self.llama.token_eos()), bos_token=self._spelling(self.llama.token_bos())
        )
        self.kept: list[int] = []
        """The tokens that a generator has had it read."""
        self.style: Style | None = None
        if files.GGUF_TURN_FORMAT in (metadata := self.llama.metadata):
            self.style = files.checked_style(metadata[files.GGUF_TURN_FORMAT], metadata.get(files.GGUF_STYLE), path)

    @property
    @abstractmethod
    def runs_on(self) -> str: ...

    @abstractmethod
    def read(self, tokens: Sequence[int], position: int, *, outputs: int = 1) -> Floats:
        """Reads tokens from `position` on, and returns the next-token log-probabilities after the last `outputs`."""

    def require_room(self, length: int) -> None:
        """`length` counts cells of the cache, of which each token of text or of a picture takes one."""
        if length > self.context_tokens:
            raise ContextFullError("The prompt is longer than the model's context. Ask a shorter question.")

    def ends_turn(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self.vocabulary, token))

    def _spelling(self, token: int) -> str:
        return str(self.llama.detokenize([token], special=True).decode()) if token >= 0 else ""

    def tokens(self, text: str, *, special: bool = False) -> list[int]:
        return list(self.llama.tokenize(text.encode(errors="replace"), add_bos=False, special=special))

    def template_around(self, contents: Sequence[dict[str, Any]]) -> list[str]:
        """The template's own text before, between and after the slots in `contents`."""
        any_slot = _SLOT.format(r"\d+")
        if not self.style:  # Thinking would use up a short reply.
            return re.split(any_slot, self._formatter(messages=contents, enable_thinking=False).prompt)
        # A trained policy writes its own thinking block. So, as in training, its turn is opened like a past one,
        # before which Qwen3's templates put none of theirs.
        later = [{"role": role, "content": slot(len(contents))} for role in ("assistant", "user")]
        return re.split(any_slot, self._formatter(messages=[*contents, *later]).prompt)[: -len(later)]

    def chat_tokens(self, messages: Sequence[Message]) -> list[int]:
        """Only the template may hold control tokens, so text from footage cannot end a turn or forge one."""
        slots = [{"role": message.role, "content": slot(index)} for index, message in enumerate(messages)]
        *frames, last = self.template_around(slots)
        tokens = []
        for frame, message in zip(frames, messages, strict=True):
            tokens += self.tokens(frame, special=True) + self.tokens(message.content)
        return tokens + self.tokens(last, special=True)


class LlamaEngine(ChatEngine):
    """A loaded model, with the low-level steps that the vision back end needs too."""

    def __init__(self, path: Path, settings: ModelSettings, context_tokens: int) -> None:
        self.on_gpu = _uses_gpu(settings)
        super().__init__(
            path,
            n_ctx=context_tokens,
            n_batch=BATCH_TOKENS,
            n_threads=settings.thread_count,
            n_threads_batch=settings.thread_count,
            n_gpu_layers=settings.gpu_layers,
            # Mapped weights would stay resident beside the copy that llama.cpp repacks for the CPU.
            use_mmap=False,
            **({} if self.on_gpu else _NO_GPU),
        )
        self.context_tokens = self.llama.n_ctx()
        model = self.llama.model
        self._is_recurrent = llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model)
        self._text_start = self._cells_before_text = 0
        # Only for a recurrent model: the tokens from `_text_start` on, and its state at some positions, in order.
        self._text: list[int] = []
        self._checkpoints: dict[int, bytes] = {}

    @property
    def runs_on(self) -> str:
        return f"llama.cpp, {'GPU' if self.on_gpu else 'CPU'}"

    def clear(self) -> None:
        """Erases all that the model has read."""
        self.kept.clear()
        self.start_text(0, 0)
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.llama.ctx), True)

    def start_text(self, position: int, cells: int) -> None:
        """Says that the model has read up to `position` by other means than `read`, and how much cache that fills.

        With M-RoPE a picture takes a cell for each of its tokens, but only as many positions as its longer side has.
        """
        self._text_start, self._cells_before_text = position, cells
        self._text, self._checkpoints = [], {}
        if position:
            self._save_checkpoint(position)

    def forget_from(self, position: int) -> None:
        """`position` is 0, or lies in the text."""
        if not position:
            self.start_text(0, 0)
        del self._text[position - self._text_start :]
        self._checkpoints = {at: state for at, state in self._checkpoints.items() if at <= position}
        if self._remove_from(position):
            return
        # A recurrent state holds all tokens in one, so it goes back to a checkpoint and reads on from there.
        if reached := max(self._checkpoints, default=0):
            self.restore(self._checkpoints[reached], llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
        if not self._is_recurrent or not self._remove_from(reached):
            raise ModelError("llama.cpp cannot take back what this model has read. Choose another model.")
        if reached < position:
            self._decode(self._text[reached - self._text_start :], reached, 0)
            self._save_checkpoint(position)

    def _remove_from(self, position: int) -> bool:
        return bool(llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.llama.ctx), 0, position, -1))

    def _save_checkpoint(self, position: int) -> None:
        if self._is_recurrent:
            self._checkpoints[position] = self.snapshot(llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
            if len(self._checkpoints) > CHECKPOINTS:
                # The first stays, since it may follow pictures, which cannot be read again from here.
                del self._checkpoints[list(self._checkpoints)[1]]

    def snapshot_bytes(self, flags: int = 0) -> int:
        return int(llama_cpp.llama_state_seq_get_size_ext(self.llama.ctx, 0, flags))

    def snapshot(self, flags: int = 0) -> bytes:
        """All that the model has read, or the part that `flags` name, in a form that `restore` takes."""
        state = (ctypes.c_uint8 * self.snapshot_bytes(flags))()
        llama_cpp.llama_state_seq_get_data_ext(self.llama.ctx, state, len(state), 0, flags)
        return bytes(state)

    def restore(self, snapshot: bytes, flags: int = 0) -> None:
        """After a whole snapshot, `start_text` must say where it ends."""
        state = ctypes.cast(ctypes.c_char_p(snapshot), ctypes.POINTER(ctypes.c_uint8))
        if not llama_cpp.llama_state_seq_set_data_ext(self.llama.ctx, state, len(snapshot), 0, flags):
            raise ModelError("llama.cpp could not restore its state. Free some memory and try again.")

    def read(self, tokens: Sequence[int], position: int, *, outputs: int = 1) -> Floats:
        filled = self._cells_before_text + position - self._text_start if position else 0
        self.require_room(filled + len(tokens))
        self.forget_from(position)
        rows = self._decode(tokens, position, outputs)
        if self._is_recurrent:
            self._text += tokens
        if len(tokens) > 1:  # The end of a prompt is where the next reply or turn starts.
            self._save_checkpoint(position + len(tokens))
        return rows

    def _decode(self, tokens: Sequence[int], position: int, outputs: int) -> Floats:
        rows = []
        batch = llama_cpp.llama_batch_init(BATCH_TOKENS, 0, 1)
        try:
            for first in range(0, len(tokens), BATCH_TOKENS):
                part = tokens[first : first + BATCH_TOKENS]
                batch.n_tokens = len(part)
                for index, token in enumerate(part):
                    batch.token[index], batch.pos[index] = token, position + first + index
                    batch.n_seq_id[index], batch.seq_id[index][0] = 1, 0
                    batch.logits[index] = first + index >= len(tokens) - outputs
                if status := llama_cpp.llama_decode(self.llama.ctx, batch):
                    raise ModelError(f"llama.cpp failed with status {status}. Free some memory and try again.")
                rows += [self._log_probabilities(index) for index in range(len(part)) if batch.logits[index]]
        finally:
            llama_cpp.llama_batch_free(batch)
        return np.array(rows, np.float32)

    def _log_probabilities(self, index: int) -> Floats:
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self.llama.ctx, index), (self.llama.n_vocab(),))
        return log_softmax(logits)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def slot(index: int) -> str:
    return _SLOT.format(index)


class ChatGenerator:
    def __init__(self, engine: ChatEngine | Fallback[LlamaEngine]) -> None:
        self._engine = engine
        self.style = self.engine.style
        self.corrections = 0
        """How often a grammar has overruled the model's own choice of token."""

    def _using(self, work: Callable[[ChatEngine], Result]) -> Result:
        return self._engine.run(work) if isinstance(self._engine, Fallback) else work(self._engine)

    @property
    def engine(self) -> ChatEngine:
        return self._using(lambda engine: engine)

    @property
    def runs_on(self) -> str:
        return self.engine.runs_on

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        return self._using(lambda engine: self._write(engine, messages, max_tokens, grammar))

    def _write(self, engine: ChatEngine, messages: Sequence[Message], max_tokens: int, grammar: str | None) -> str:
        prompt, kept = engine.chat_tokens(messages), engine.kept
        if len(prompt) + max_tokens > engine.context_tokens:
            raise ContextFullError("The conversation is longer than the model's context. Lower ask.max_turns.")
        # What the last call read is kept, so an append-only conversation is read once.
        shared = next((at for at, pair in enumerate(zip(kept, prompt, strict=False)) if pair[0] != pair[1]), None)
        del kept[min(len(prompt) - 1, len(kept) if shared is None else shared) :]
        unread, written = prompt[len(kept) :], []
        with closing(Chooser(engine.vocabulary, grammar)) as chooser:
            for _ in range(max_tokens):
                token = chooser.choose(engine.read(unread, len(kept))[0])
                kept += unread
                if engine.ends_turn(token):
                    break
                written += (unread := [token])
            self.corrections += chooser.corrections
        return str(engine.llama.detokenize(written).decode(errors="replace"))


class LlamaGenerator(ChatGenerator):
    CONTEXT_TOKENS, FULL_CONTEXT_TOKENS = 2560, 8192

    def __init__(self, path: Path, settings: ModelSettings) -> None:
        super().__init__(open_llama(path, settings, partial(self._load, path), lambda engine: engine.read([0], 0)))

    @classmethod
    def _load(cls, path: Path, settings: ModelSettings) -> LlamaEngine:
        engine = LlamaEngine(path, settings, cls.CONTEXT_TOKENS)
        if engine.style == "full":
            # Only a loaded file tells its style, and the longer context would waste memory on every other.
            engine.llama.close()
            engine = LlamaEngine(path, settings, cls.FULL_CONTEXT_TOKENS)
        return engine
