"""The words of a question that say what to look for."""

import re
import unicodedata
from functools import lru_cache
from itertools import takewhile

import snowballstemmer

from egoscout.store.texts import UNSPACED

MAX_TERMS = 32
# Vowel signs and accents are not letters to Python, yet lie inside words.
_MARKS = "".join(sign for sign in map(chr, range(0x300, 0x1000)) if unicodedata.category(sign).startswith("M"))

_FUNCTION_WORDS = frozenset(
    """
    a about after again ago all also always am an and any anyone anything are as at be because been before being both
    but by can could d did didn do does doesn doing don done during each earlier else ever first for from get got had
    has have having he her here hers him his how i if in into is isn it its just kind last later ll m many may me
    might mine most much my myself no not now of often on one or other our ours previous previously re recently right
    s she should so some someone something t than that the their them then there these they thing things this those
    time times to today too type us usually ve very was wasn we were what when where whether which while who whom
    whose why will with would yesterday you your
    """.split()  # noqa: SIM905
)
_PLACE_WORDS = frozenset(
    """
    above across along around behind below beside between down inside near next off onto out outside over through
    under up
    """.split()  # noqa: SIM905
)


def content_words(text: str) -> list[str]:
    """Scripts without spaces give overlapping pairs of characters."""
    words: list[str] = []
    for run, word in re.findall(rf"([{UNSPACED}]+)|((?:(?![{UNSPACED}])[^\W_]|[{_MARKS}])+)", text.lower()):
        words += [word] if word else [run[index : index + 2] for index in range(max(len(run) - 1, 1))]
    return [word for word in words if word not in _FUNCTION_WORDS]


def terms(text: str) -> list[str]:
    """Distinct content words, in order."""
    return list(dict.fromkeys(content_words(text)))[:MAX_TERMS]


@lru_cache(20_000)
def stem(word: str) -> str:
    """Porter's stem, as in the keyword index."""
    return str(snowballstemmer.stemmer("porter").stemWord(word))


def stems(text: str) -> set[str]:
    return set(map(stem, content_words(text)))


def subjects(text: str) -> list[str]:
    """The things that a text names: each run of content words after an article, such as "oven glove"."""
    found = []
    for after_article in re.findall(
        r"\b(?:the|my|a|an|our|his|her|their|this|that|these|those|some) (?=((?:[\w'-]+ ?){1,4}))", text.lower()
    ):
        if run := list(takewhile(lambda word: content_words(word) and word not in _PLACE_WORDS, after_article.split())):
            found.append(" ".join(run))
    return list(dict.fromkeys(found))
