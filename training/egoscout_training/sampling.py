"""Sampling one turn for many prefixes, with each token's log-probability, which TRL's own sampler does not give.

Candidates, and often whole groups, share their prefix and most of what they write. So samples that are the same so far
share one row of the batch, and part only where they draw different tokens.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

SEQUENCES_AT_ONCE = 64


@dataclass(frozen=True)
class Sample:
    ids: list[int]
    log_probabilities: list[float]


Sampler = Callable[[Sequence[list[int]]], list[Sample]]


def sample(
    model: Any, prefixes: Sequence[list[int]], *, end: int, most: int, temperature: float,
    anywhere: Callable[[bool], bool] = bool,
) -> list[Sample]:  # fmt: skip
    """`anywhere` says whether something holds in any process: all that share a model must call it equally often."""
    samples: list[Sample] = []
    with torch.no_grad():
        while anywhere(len(samples) < len(prefixes)):
            batch = _Batch(model, prefixes[len(samples) :][:SEQUENCES_AT_ONCE] or [[end]])
            for _ in range(most):
                if not anywhere(batch.write(end, temperature)):
                    break
            samples += batch.samples
    return samples[: len(prefixes)]


class _Batch:
    def __init__(self, model: Any, prefixes: Sequence[list[int]]) -> None:
        self._model = model
        self._cache: Any = None
        self.samples = [Sample([], []) for _ in prefixes]
        sharing = defaultdict(list)
        for prefix, own in zip(prefixes, self.samples, strict=True):
            sharing[tuple(prefix)].append(own)
        self._rows: list[list[Sample]] = list(sharing.values())
        width = max(map(len, prefixes))
        self._unread = self._tensor([[0] * (width - len(prefix)) + list(prefix) for prefix in sharing])
        self._mask = self._tensor([[0] * (width - len(prefix)) + [1] * len(prefix) for prefix in sharing])

    def write(self, end: int, temperature: float) -> bool:
        """Adds a token to each sample that has not ended. False once all have."""
        scores = (self._next_logits().float() / temperature).log_softmax(-1)
        branches: dict[tuple[int, int], list[Sample]] = defaultdict(list)
        for row, sharers in enumerate(self._rows):
            tokens = torch.multinomial(scores[row].exp(), len(sharers), replacement=True)
            for own, token, score in zip(sharers, tokens.tolist(), scores[row, tokens].tolist(), strict=True):
                own.ids.append(token)
                own.log_probabilities.append(score)
                if token != end:
                    branches[row, token].append(own)
        # With none left, one idle row keeps this process in step with the others.
        self._go_on(list(branches) or [(0, end)])
        self._rows = list(branches.values())
        return bool(branches)

    def _next_logits(self) -> Any:
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -self._unread.size(1) :]
        output = self._model(
            input_ids=self._unread, attention_mask=self._mask, position_ids=positions, past_key_values=self._cache,
            use_cache=True, logits_to_keep=1,
        )  # fmt: skip
        self._cache = output.past_key_values
        return output.logits[:, -1]

    def _go_on(self, branches: Sequence[tuple[int, int]]) -> None:
        """Each new row continues an old one with a token."""
        rows = self._tensor([row for row, _ in branches])
        self._cache.reorder_cache(rows)
        self._mask = torch.nn.functional.pad(self._mask[rows], (0, 1), value=1)
        self._unread = self._tensor([[token] for _, token in branches])

    def _tensor(self, values: Sequence[object]) -> Any:
        return torch.tensor(values, device=self._model.device)
