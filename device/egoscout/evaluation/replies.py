"""Scoring a reply against a question's accepted phrases."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Literal

from egoscout.evaluation.questions import Question
from egoscout.search.words import stem

Grade = Literal["right", "wrong", "declined"]


def grade(question: Question, reply: str) -> Grade:
    """Where there is no answer, or it is No, saying nothing is right too."""
    answers = [answer.lower() for answer in question.answers or ()]
    if answers in ([], ["no"]):
        return "right" if not reply or begins_with(reply, "no") else "wrong"
    if not reply:
        return "declined"
    if answers == ["yes"]:
        return "right" if begins_with(reply, "yes") else "wrong"
    return "right" if holds_any(reply, answers) and not holds_any(reply, question.wrong) else "wrong"


def begins_with(reply: str, word: str) -> bool:
    return bool(re.match(rf"\W*{word}\b", reply, re.IGNORECASE))


def holds_any(text: str, phrases: Iterable[str]) -> bool:
    """As whole words, in any letter case. An ISO date may be written as "9 February"."""
    text = _plain(text)
    spellings = (spelling for phrase in phrases for spelling in _spellings(_plain(phrase)))
    return any(re.search(rf"(?<!\w){re.escape(spelling)}(?!\w)", text, re.IGNORECASE) for spelling in spellings)


def overlap(reply: str, answer: str) -> tuple[float, float]:
    """LoCoMo's token precision and recall: on Porter stems, without punctuation, articles or "and"."""
    said, wanted = (Counter(map(stem, _tokens(text))) for text in (reply, answer))
    shared = (said & wanted).total()
    return (shared / said.total(), shared / wanted.total()) if shared else (0, 0)


def token_f1(reply: str, answers: Iterable[str]) -> float:
    scores = (overlap(reply, answer) for answer in answers)
    return max((2 * precision * recall / (precision + recall) for precision, recall in scores if precision), default=0)


def _plain(text: str) -> str:
    """Phones and word processors curl an apostrophe as it is typed."""
    return text.replace("\u2019", "'")


def _tokens(text: str) -> list[str]:
    return [word for word in re.sub(r"[^\w\s]", "", text.lower()).split() if word not in ("a", "an", "the", "and")]


def _spellings(phrase: str) -> list[str]:
    try:
        day = date.fromisoformat(phrase) if re.fullmatch(r"\d{4}-\d\d-\d\d", phrase) else None
    except ValueError:
        day = None
    return [phrase, f"{day.day} {day:%B}"] if day else [phrase]
