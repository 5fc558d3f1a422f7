"""What the rest of the product may ask of a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from egoscout.arrays import Floats, Picture
from egoscout.config import is_endpoint
from egoscout.heard import Word, text_of

Style = Literal["compact", "full", "judging"]
"""A compact policy reads short results and points at its evidence. A full one reads all, and writes the answer.
A judging one reads the reader's drafts, and decides whether to trust them."""

TURN_FORMATS: dict[Style, int] = {"compact": 1, "full": 1, "judging": 2}
"""The version of the prompts, turns and observations that each style is trained on. A change to them is a new style."""
TURN_FORMAT = 1
"""That of a model with no style."""


@dataclass(frozen=True)
class Utterance:
    """Without `text`, it is speech that could not be made out."""

    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()
    """Empty where the back end does not tell them."""

    @classmethod
    def of(cls, words: Sequence[Word]) -> "Utterance":
        return cls(words[0].start, words[-1].end, text_of(words), tuple(words))

    def shifted(self, seconds: float) -> "Utterance":
        words = tuple(word.shifted(seconds) for word in self.words)
        return Utterance(self.start + seconds, self.end + seconds, self.text, words)


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Reply:
    """`likelihood` is the logarithm of the chance that the model gives this very reply."""

    text: str
    likelihood: float


@dataclass(frozen=True)
class Sight:
    """What a vision model is shown: how many frames in one call, and the longest side of a frame seen closely."""

    frames: int = 1
    side: int = 512

    @property
    def moments(self) -> int:
        """How many it compares at once. It takes two to compare, and about three frames to show a deed."""
        return min(max(self.frames // 3, 2), 5)

    @property
    def frames_each(self) -> int:
        return max(self.frames // self.moments, 1)


@dataclass
class LargeReader:
    """A model that reads words and pictures together, wherever it runs. `look` is a `Looker`'s."""

    name: str
    sight: Sight
    look: Callable[[Sequence[Picture], str, int], str]

    def show_less(self) -> bool:
        """For a context that has proved too small. False if there is no less to show."""
        if self.sight.frames <= 2:
            return False
        self.sight = Sight(self.sight.frames // 2, self.sight.side * 3 // 4)
        return True


class Frames(list[Picture]):
    """The pictures of one moment, in order. `best` stands for them all before a model that takes only one."""

    def __init__(self, pictures: Iterable[Picture], best: Picture) -> None:
        super().__init__(pictures)
        self.best = best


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


@runtime_checkable
class Glancer(Protocol):
    """An image embedder that may have a quicker way to rougher vectors, in the same space."""

    @property
    def can_glance(self) -> bool: ...

    def glance_at(self, pictures: Sequence[Picture]) -> Floats: ...


class Reranker(Backend, Protocol):
    def relevance(self, query: str, passages: Sequence[str]) -> Floats:
        """For each passage, the log-odds that it answers the query."""


class Reader(Backend, Protocol):
    @property
    def context_characters(self) -> int:
        """How long a prompt it can read."""

    def replies(self, prompt: str, count: int) -> list[Reply]:
        """Up to `count` short replies that begin differently, likeliest first."""

    def weigh(self, prompt: str, openings: Sequence[str]) -> list[float]:
        """The log-likelihood that the reply begins with each of these words."""


class Transcriber(Backend, Protocol):
    def transcribe(self, samples: Floats) -> list[Utterance]:
        """Speech in 16 kHz mono sound, timed in seconds from its first sample."""


@runtime_checkable
class Multilingual(Protocol):
    def speaking(self, language: str) -> Transcriber:
        """The same transcriber, told which language it hears."""


class VoiceModel(Backend, Protocol):
    def activity(self, samples: Floats) -> Floats:
        """For ten seconds of 16 kHz sound: by frame, the chance that each of a few speakers talks.

        Frames divide the sound evenly. A speaker's column means nothing in another stretch of sound.
        """

    def embed_voice(self, samples: Floats) -> Floats:
        """A unit vector for one speaker's speech."""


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


@runtime_checkable
class Forgetful(Protocol):
    def forget(self) -> None:
        """Wipes whatever the model keeps of earlier calls to make later ones faster."""


def style_of(generator: Generator, source: str) -> Style | None:
    """A model behind a URL is taken to be capable."""
    return "full" if is_endpoint(source) else generator.style if isinstance(generator, Trainable) else None
