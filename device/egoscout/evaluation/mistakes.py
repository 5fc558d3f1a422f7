"""The wrong replies of a run, to be read one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from string import ascii_uppercase

from egoscout.evaluation.questions import Question
from egoscout.evaluation.runner import Result


@dataclass(frozen=True)
class Mistake:
    """`answers` would have been accepted, and none of `wrong`. `text` is all that the user read."""

    wearer: str
    id: str
    kind: str
    question: str
    asked_at: datetime
    reply: str
    confidence: float
    answers: tuple[str, ...]
    wrong: tuple[str, ...]
    text: str


def mistakes(results: Sequence[Result]) -> list[Mistake]:
    """The most confident first, because those mislead most."""
    found = [
        Mistake(
            wearer=result.wearer,
            id=result.question.id,
            kind=result.question.kind,
            question=result.question.text,
            asked_at=result.question.asked_at,
            reply=result.stated.reply,
            confidence=result.stated.confidence,
            answers=_accepted(result.question),
            wrong=result.question.wrong,
            text=result.stated.text,
        )
        for result in results
        if result.stated and not result.stated.is_right
    ]
    return sorted(found, key=lambda mistake: -mistake.confidence)


def _accepted(question: Question) -> tuple[str, ...]:
    if question.answers is None and question.answer:
        return (question.choices[ascii_uppercase.index(question.answer)],)
    return question.answers or ()
