"""Between the wearer's "I" and a vision model's "the person". Asked about "I", a small model invents a story."""

import re

_OUTWARD = (
    ("am I", "is the person"),
    ("do I", "does the person"),
    ("I", "the person"),
    ("me", "the person"),
    ("my", "the"),
)
_INWARD = (
    ("the person's", "your"),
    ("the person was", "you were"),
    ("the person is", "you were"),
    ("the person", "you"),
)


def _swapped(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for old, new in pairs:
        text = re.sub(rf"(?i)\b{old}\b", new, text)
    return text


_ADDRESSED = (
    ("my", "your"),
    ("myself", "yourself"),
    ("me", "you"),
    ("I am", "you are"),
    ("I'm", "you're"),
    ("I", "you"),
)


def addressed(own_words: str) -> str:
    """The wearer's own words, as said back to them."""
    return _swapped(own_words, _ADDRESSED)


def about_the_wearer(question: str) -> str:
    return _swapped(question, _OUTWARD)


def to_the_wearer(reply: str) -> str:
    """The reply's first sentence, since a small model goes on to add details of its own."""
    sentence = re.split(r"(?<=[a-z)\"]\.) ", " ".join(reply.split()))[0]
    own = (("their", "your"),) if sentence.lower().startswith("the person ") else ()
    return _swapped(sentence, _INWARD + own).rstrip(".")
