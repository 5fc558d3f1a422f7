"""A word as a speech model heard it."""

from collections.abc import Iterable
from dataclasses import dataclass

SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")


@dataclass(frozen=True)
class Word:
    """`text` keeps its punctuation and any space before it. `confidence` is the model's own, from 0 to 1."""

    start: float
    end: float
    text: str
    confidence: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def shifted(self, seconds: float) -> "Word":
        return Word(self.start + seconds, self.end + seconds, self.text, self.confidence)


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()
