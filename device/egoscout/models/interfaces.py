"""What the rest of the product may ask of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from egoscout.arrays import Floats, Picture

TURN_FORMAT = 1
"""The version of the prompts, turns and observations that policies are trained on. Any change to them raises it."""

Style = Literal["compact", "full"]
"""A compact policy reads short results and points at its evidence. A full one reads all, and writes the answer."""


@dataclass(frozen=True)
class Utterance:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


class Backend(Protocol):
    @property
    def runs_on(self) -> str:
        """Where the loaded model really computes, for `scout doctor`."""


class TextEmbedder(Backend, Protocol):
    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """One unit vector a text."""


class ImageEmbedder(TextEmbedder, Protocol):
    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        """One unit vector a picture, in the same space as the texts."""


class Reranker(Backend, Protocol):
    def relevance(self, query: str, passages: Sequence[str]) -> Floats:
        """For each passage, the log-odds that it answers the query."""


class Transcriber(Backend, Protocol):
    def transcribe(self, samples: Floats) -> list[Utterance]:
        """Speech in 16 kHz mono sound, timed in seconds from its first sample."""


class SignReader(Backend, Protocol):
    def read(self, picture: Picture) -> list[str]:
        """The writing in view, a line at a time from the top."""


class Looker(Backend, Protocol):
    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        """A reply in words."""

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        """The log-likelihood of each possible reply, up to a shared constant."""


class Generator(Backend, Protocol):
    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        """The assistant's next message. A back end that cannot apply the GBNF grammar ignores it."""


@runtime_checkable
class Trainable(Protocol):
    @property
    def style(self) -> Style | None:
        """What a generator was trained to read and write, or None for a general model."""
