"""Whether an exported policy does what its source does, each run as it really is."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from egoscout.config import ModelSettings
from egoscout.models.interfaces import Message
from egoscout.models.policies import open_policy
from egoscout_export import loading
from egoscout_export.checkpoint import Checkpoint

TURN_TOKENS = 130
# Above this a source is run in the precision that it was saved in, to fit in memory.
FLOAT32_BYTES = 2e9


@dataclass(frozen=True)
class Parity:
    """Shares are over the policy's own tokens and turns. `kl` is in nats a token."""

    same_tokens: float
    top_token: float
    kl: float
    same_calls: float
    tokens: int
    turns: int
    megabytes: float
    tokens_per_second: float
    runs_on: str = ""

    def faults(self, *, is_trained: bool) -> list[str]:
        """A general model is unsure of most of these tokens, so rounding may change its pick with no harm done."""
        least = {"same_tokens": 1} | ({"top_token": 0.97, "same_calls": 0.9} if is_trained else {"top_token": 0.7})
        faults = [
            f"{name} {getattr(self, name):.3f}, below {bar}"
            for name, bar in least.items()
            if not getattr(self, name) >= bar
        ]
        most = 0.05 if is_trained else 0.5
        return faults + [f"kl {self.kl:.3f}, above {most}"] * (not self.kl <= most)


class Original:
    """A checkpoint in transformers."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        is_small = sum(shard.stat().st_size for shard in checkpoint.folder.glob("*.safetensors")) < FLOAT32_BYTES
        self.tokenizer = loading.load_tokenizer(checkpoint.folder)
        self._model = loading.load_language_model(checkpoint, torch.float32 if is_small else "auto", merged=is_small)

    def log_probabilities(self, ids: Sequence[int], places: Sequence[int]) -> Any:
        """For the token that follows each of these places."""
        with torch.no_grad():
            logits = self._model(input_ids=torch.tensor([ids]), logits_to_keep=torch.tensor(places)).logits[0]
        return logits.float().log_softmax(-1).numpy()

    def turn_tokens(self, text: str) -> list[int]:
        return [*self.plain_tokens(text), self.tokenizer.eos_token_id]

    def plain_tokens(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids)

    def reply(self, prompt: Sequence[int], guess: str) -> str:
        """Its greedy turn. One pass can confirm a `guess`, where writing takes a pass for each token."""
        ids = [*prompt, *(own := self.turn_tokens(guess))]
        if self.log_probabilities(ids, range(len(prompt) - 1, len(ids) - 1)).argmax(-1).tolist() == own:
            return guess
        # A checkpoint's own end tokens may lack the one that ends a turn.
        named = self._model.generation_config.eos_token_id
        ends = [self.tokenizer.eos_token_id, *([named] if isinstance(named, int) else named or [])]
        written = self._model.generate(
            input_ids=torch.tensor([prompt]), attention_mask=torch.ones(1, len(prompt)), max_new_tokens=TURN_TOKENS,
            do_sample=False, repetition_penalty=1.0, eos_token_id=ends,
        )  # fmt: skip
        return str(self.tokenizer.decode(written[0, len(prompt) :], skip_special_tokens=True))


def compare(
    file: Path, original: Original, conversations: Sequence[Sequence[Message]], settings: ModelSettings | None = None
) -> Parity:
    # Two, because reading a conversation whole would overwrite what the writer has read.
    writer, engine = open_policy(file, settings := settings or ModelSettings()), open_policy(file, settings).engine
    same_tokens, agree, divergence, same_calls, written, seconds = [], [], [], [], 0, 0.0
    for messages in conversations:
        same_tokens += [engine.tokens(each.content) == original.plain_tokens(each.content) for each in messages]
        turns = [
            (engine.chat_tokens(messages[:at]), at) for at, each in enumerate(messages) if each.role == "assistant"
        ]
        ids = turns[-1][0] + original.turn_tokens(messages[-1].content)
        owns = [original.turn_tokens(messages[at].content) for _, at in turns]
        places = [
            len(prompt) - 1 + step for (prompt, _), own in zip(turns, owns, strict=True) for step in range(len(own))
        ]
        expected = original.log_probabilities(ids, places)
        found = engine.read(ids, 0, outputs=len(ids) - places[0])[np.subtract(places, places[0])]
        agree += (expected.argmax(-1) == found.argmax(-1)).tolist()
        divergence += (np.exp(expected) * (expected - found)).sum(-1).tolist()
        picks = iter(expected.argmax(-1).tolist())
        for (prompt, at), own in zip(turns, owns, strict=True):
            began = time.perf_counter()
            text = writer.generate(messages[:at], TURN_TOKENS)
            seconds, written = seconds + time.perf_counter() - began, written + len(original.turn_tokens(text))
            is_confirmed = [next(picks) for _ in own] == own
            same_calls.append(
                _action(text) == _action(messages[at].content if is_confirmed else original.reply(prompt, text))
            )
    means = (round(float(np.mean(values)), 5) for values in (same_tokens, agree, divergence, same_calls))
    return Parity(*means, len(agree), len(same_calls), megabytes(file), round(written / seconds, 1), writer.runs_on)  # type: ignore[call-arg, arg-type]


def megabytes(export: Path) -> float:
    return round(sum(path.stat().st_size for path in (export.iterdir() if export.is_dir() else [export])) / 1e6, 1)


def _action(turn: str) -> str:
    return turn.rpartition("</think>")[2].strip()
