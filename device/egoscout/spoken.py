"""A question that is spoken."""

from egoscout.arguments import PathLike
from egoscout.models.model_loader import Models


def question_in(audio: PathLike | bytes, models: Models) -> str:
    raise NotImplementedError
