"""Sampling one turn for many prefixes, with each token's log-probability, which TRL's own sampler does not give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers

SEQUENCES_AT_ONCE = 64


@dataclass(frozen=True)
class Sample:
    ids: list[int]
    log_probabilities: list[float]


Sampler = Callable[[Sequence[list[int]]], list[Sample]]


class _Recorder(transformers.LogitsProcessor):  # type: ignore[misc]
    """Keeps one number a token. All the logits of a batch of turns would take gigabytes."""

    def __init__(self, temperature: float) -> None:
        self._temperature, self._offered = temperature, None
        self.chosen: list[Any] = []

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self.note(input_ids)
        self._offered = (scores.float() / self._temperature).log_softmax(-1)
        return self._offered

    def note(self, ids: Any) -> None:
        if self._offered is not None:
            self.chosen.append(self._offered.gather(1, ids[:, -1:]))


def sample(model: Any, prefixes: Sequence[list[int]], *, end: int, most: int, temperature: float) -> list[Sample]:
    batches = (prefixes[at : at + SEQUENCES_AT_ONCE] for at in range(0, len(prefixes), SEQUENCES_AT_ONCE))
    with torch.no_grad():
        return [each for batch in batches for each in _sample(model, batch, end, most, temperature)]


def _sample(model: Any, prefixes: Sequence[list[int]], end: int, most: int, temperature: float) -> list[Sample]:
    # Candidates, and often whole groups, share their prefix, so each distinct one is read once.
    distinct, width = list(dict.fromkeys(map(tuple, prefixes))), max(map(len, prefixes))
    ids = torch.tensor([[end] * (width - len(own)) + list(own) for own in distinct], device=model.device)
    mask = torch.tensor([[0] * (width - len(own)) + [1] * len(own) for own in distinct], device=model.device)
    positions = (mask.cumsum(-1) - 1).clamp(min=0)
    cache = model(
        input_ids=ids[:, :-1],
        attention_mask=mask[:, :-1],
        position_ids=positions[:, :-1],
        use_cache=True,
        logits_to_keep=1,
    ).past_key_values
    rows = torch.tensor([distinct.index(tuple(own)) for own in prefixes], device=model.device)
    cache.reorder_cache(rows)
    recorder = _Recorder(temperature)
    written = model.generate(
        input_ids=ids[rows], attention_mask=mask[rows], cache=cache, use_cache=True,
        logits_processor=[recorder], max_new_tokens=most, eos_token_id=end, pad_token_id=end,
        # A checkpoint's own defaults would bend the distribution that is being trained.
        do_sample=True, temperature=1.0, top_k=0, top_p=1.0, repetition_penalty=1.0,
    )  # fmt: skip
    recorder.note(written)
    samples = []
    for own, scores in zip(written[:, width:].tolist(), torch.cat(recorder.chosen, 1).tolist(), strict=True):
        length = own.index(end) + 1 if end in own else len(own)
        samples.append(Sample(own[:length], scores[:length]))
    return samples
