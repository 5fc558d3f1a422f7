"""A conversation as the very tokens that the device will give the model, each marked with the turn that wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from egoscout.errors import ModelError
from egoscout.models.interfaces import Message

GIVEN = -1
"""Marks a token that the policy did not write: the prompt, an observation or the template."""

_SLOT = "\ue000"


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    turns: list[int]


class ChatTokens:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise ModelError(f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model.")
        self.tokenizer, self.end = tokenizer, int(tokenizer.eos_token_id)
        self._frames: dict[tuple[str, ...], list[list[int]]] = {}
        if self._frames_around(("system", "user", "assistant"))[-1][:1] != [self.end]:
            raise ModelError(f"{tokenizer.name_or_path} does not end a turn with its end token. Use a ChatML model.")

    def encode(self, messages: Sequence[Message], sampled: Sequence[list[int]] = ()) -> Encoded:
        """Ends ready for the next turn, or at the end of the last. `sampled` has the tokens of turns that a model
        wrote, since their text may tokenise otherwise."""
        first, *frames = self._frames_around(tuple(message.role for message in messages))
        ids, turns, turn = list(first), [GIVEN] * len(first), 0
        for number, (message, frame) in enumerate(zip(messages, frames, strict=True), 1):
            if message.role == "assistant":
                own = sampled[turn] if sampled else [*self._plain(message.content), self.end]
                given = [] if number == len(messages) else frame[own[-1:] == [self.end] :]
                turn += 1
            else:
                own, given = [], self._plain(message.content) + frame
            ids += own + given
            turns += [turn - 1] * len(own) + [GIVEN] * len(given)
        return Encoded(ids, turns)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in ids if token != self.end]))

    def _plain(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids)

    def _frames_around(self, roles: tuple[str, ...]) -> list[list[int]]:
        """Each turn is framed as a past one, as the device does it. Qwen3's templates put a thinking block before
        the last turn or the next, but a policy writes its own, and a prefix must stay one as the conversation grows."""
        if roles not in self._frames:
            later = ("user",) if roles[-1:] == ("assistant",) else ("assistant", "user")
            slots = [{"role": role, "content": _SLOT} for role in (*roles, *later)]
            text = self.tokenizer.apply_chat_template(slots, tokenize=False, add_generation_prompt=True)
            parts = text.split(_SLOT)[: len(roles) + 1]
            self._frames[roles] = [self.tokenizer(part, add_special_tokens=False).input_ids for part in parts]
        return self._frames[roles]
