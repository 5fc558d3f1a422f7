"""The smallest use of each model that loads all of its parts."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from egoscout.errors import ModelError
from egoscout.models.interfaces import Glancer, Message

_QUESTION = "Where are the keys?"


@runtime_checkable
class _HearsSilence(Protocol):
    def hear_silence(self) -> None: ...


def try_out(role: str, model: Any) -> None:
    """Raises ModelError if it does not run. `role` may also be "signs"."""
    picture = np.full((64, 64, 3), 128, np.uint8)
    numbers = []
    if role == "image":
        numbers += [model.embed_pictures([picture]), model.embed_texts([_QUESTION])]
        numbers += [model.glance_at([picture])] if isinstance(model, Glancer) else []
    elif role == "text":
        numbers.append(model.embed_texts([_QUESTION]))
    elif role == "reranker":
        numbers.append(model.relevance(_QUESTION, ["The keys are here."]))
    elif role == "reader":
        numbers.append(model.weigh(f"The keys are here.\n\n{_QUESTION}", ["here"]))
    elif role == "vision":
        model.look([picture], "What colour is this?", 8)
    elif role == "policy":
        model.generate([Message("user", _QUESTION)], 8)
    elif role == "voices":
        sound = np.sin(np.arange(160000) / 10).astype(np.float32)
        numbers += [model.activity(sound), model.embed_voice(sound)]
    elif role == "things":
        numbers.append(model.embed_patches(picture))
    elif role == "signs":
        model.read(picture)
    elif isinstance(model, _HearsSilence):
        model.hear_silence()
    if not all(np.isfinite(each).all() for each in numbers):
        raise ModelError(f"The {role} model gives results that are not numbers. Run 'scout models prepare {role}'.")
