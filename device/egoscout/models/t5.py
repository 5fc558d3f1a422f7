"""A reader of words: an instruction-tuned T5 on CTranslate2."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.ctranslate import open_ctranslate
from egoscout.models.interfaces import Reply

CONTEXT_TOKENS, REPLY_TOKENS = 512, 24


class T5Reader:
    context_characters = 3 * CONTEXT_TOKENS

    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        if not (vocabulary := folder / files.TOKENIZER).is_file():
            raise ModelError(f"{folder} is not a prepared T5 model. Set models.reader to 'auto', or to a T5's Hub id.")
        with files.loading(vocabulary):
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.enable_truncation(CONTEXT_TOKENS, direction="left")  # The question comes last.
        load = partial(ctranslate2.Translator, str(folder), compute_type="int8", intra_threads=settings.thread_count)
        self._t5 = open_ctranslate(folder, settings, load, partial(self._first_logits, "Is it on?"))

    @property
    def runs_on(self) -> str:
        return f"CTranslate2, {self._t5.model.device}, {self._t5.model.compute_type}"

    def replies(self, prompt: str, count: int) -> list[Reply]:
        return self._t5.run(partial(self._replies, prompt, count))

    def weigh(self, prompt: str, openings: Sequence[str]) -> list[float]:
        likelihoods = _log_softmax(self._t5.run(partial(self._first_logits, prompt)))
        return [float(likelihoods[self._tokenizer.encode(word).ids[0]]) for word in openings]

    def _replies(self, prompt: str, count: int, model: Any) -> list[Reply]:
        (result,) = model.translate_batch(
            [self._tokenizer.encode(prompt).tokens],
            beam_size=1,
            num_hypotheses=count,
            return_alternatives=True,
            return_scores=True,
            length_penalty=0,
            max_decoding_length=REPLY_TOKENS,
        )
        replies = map(Reply, map(self._text, result.hypotheses), result.scores)
        return sorted(replies, key=lambda reply: -reply.likelihood)

    def _text(self, tokens: Sequence[str]) -> str:
        ids = [self._tokenizer.token_to_id(token) or 0 for token in tokens]
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))

    def _first_logits(self, prompt: str, model: Any) -> Any:
        (result,) = model.translate_batch(
            [self._tokenizer.encode(prompt).tokens], beam_size=1, max_decoding_length=1, return_logits_vocab=True
        )
        return np.array(result.logits[0][0].to_device(ctranslate2.Device.cpu), float).ravel()


def _log_softmax(logits: Any) -> Any:
    return logits - np.logaddexp.reduce(logits)
