"""Greedy decoding under a GBNF grammar.

Testing the whole vocabulary against a grammar takes longer than a small model takes to write a token. So only the
likeliest token is tested, and the rest only when that one is refused.
"""

import ctypes
from typing import Any

import llama_cpp
import numpy as np

from egoscout.arrays import Floats
from egoscout.errors import ModelError

_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.single), ("p", np.single)])


class Chooser:
    def __init__(self, vocabulary: Any, grammar: str | None) -> None:
        self._sampler = llama_cpp.llama_sampler_init_grammar(vocabulary, grammar.encode(), b"root") if grammar else None
        if grammar and not self._sampler:
            raise ModelError("llama.cpp cannot read the grammar. Write it in GBNF, with a rule named root.")
        self.corrections = 0

    def choose(self, scores: Floats) -> int:
        token = int(scores.argmax())
        if self._sampler:
            if np.isinf(self._allowed(np.array([token]), scores)[0]):
                token = int(self._allowed(np.arange(len(scores)), scores).argmax())
                self.corrections += 1
            llama_cpp.llama_sampler_accept(self._sampler, token)
        return token

    def _allowed(self, tokens: Any, scores: Floats) -> Floats:
        """Each token's score, or minus infinity where the grammar refuses it."""
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, scores[tokens]
        array = llama_cpp.llama_token_data_array(
            candidates.ctypes.data_as(llama_cpp.llama_token_data_p), len(tokens), -1, False
        )
        llama_cpp.llama_sampler_apply(self._sampler, ctypes.byref(array))
        return np.asarray(candidates["logit"])

    def close(self) -> None:
        if self._sampler:
            llama_cpp.llama_sampler_free(self._sampler)
