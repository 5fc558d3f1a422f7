"""From what the product returned to numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from egoscout.agent.types import Answer
from egoscout.evaluation.questions import Question
from egoscout.evaluation.replies import begins_with, grade, token_f1
from egoscout.search.moment import Moment
from egoscout.search.words import stems

Scores = dict[str, float]
RECALL_DEPTHS = (1, 5, 10)
REPLY_MEASURES = ("right", "wrong", "declined", "F1", "unanswerable declined", "stated right", "wrong yes")
"""What a question with `answers` is scored on, in the order shown."""


@dataclass(frozen=True)
class Stated:
    """A reply that the product committed to. `text` is all that the user read."""

    reply: str
    text: str
    confidence: float
    is_right: bool


@dataclass(frozen=True)
class Attempt:
    """`stated` is None where there was no reply, or nothing to judge it by."""

    scores: Scores
    stated: Stated | None = None


def middle(moment: Moment) -> float:
    return (moment.start.timestamp() + moment.end.timestamp()) / 2


def score_search(question: Question, moments: Sequence[Moment]) -> Scores:
    hits = [question.is_hit(middle(moment)) for moment in moments]
    return {f"recall@{depth}": any(hits[:depth]) for depth in RECALL_DEPTHS}


def names_the_answer(question: Question, reply: str) -> bool:
    """Whether a reply has a larger share of the right choice's words than of any other's, the question's aside."""
    said, given = stems(reply), stems(question.text)
    words = [stems(choice) - given or stems(choice) for choice in question.choices]
    shares = [len(own & said) / max(len(own), 1) for own in words]
    right = ascii_uppercase.index(question.answer or "A")
    return (
        all(shares[right] > share for own, share in zip(words, shares, strict=True) if own != words[right])
        and shares[right] > 0
    )


def is_right(question: Question, choice: str | None) -> bool:
    """A choice with the same text as the right one is right too."""
    texts = dict(zip(ascii_uppercase, question.choices, strict=False))
    return choice is not None and texts[choice] == texts[question.answer or "A"]


def score_answer(question: Question, answer: Answer, *, with_choices: bool) -> Scores:
    """Declining here means "not found": an answer that shows a moment without a reply has not declined."""
    scores = _effort(answer)
    if question.is_absent:
        return scores | {"declined": not answer.found}
    if question.answer:
        said = answer.found and names_the_answer(question, answer.reply)
        scores["accuracy"] = is_right(question, answer.choice) if with_choices else said
    scores |= _citation(question, answer)
    return scores if with_choices else scores | {"wrongly declined": not answer.found}


def score_reply(question: Question, reply: str) -> Scores:
    """For a question with `answers`. Each measure is there only if the question counts towards it."""
    graded = grade(question, reply)
    scores: Scores = {name: graded == name for name in ("right", "wrong", "declined")}
    if question.answers:
        scores["F1"] = token_f1(reply, question.answers)
    else:
        scores["unanswerable declined"] = not reply
    if reply:
        scores["stated right"] = graded == "right"
    if question.answers == ("no",):
        scores["wrong yes"] = begins_with(reply, "yes")
    return scores


def score_free_text(question: Question, answer: Answer) -> Attempt:
    if question.answers is None:
        scores = score_answer(question, answer, with_choices=False)
        right = grade(question, answer.reply) == "right" if question.is_absent else scores.get("accuracy")
    else:
        scores = score_reply(question, answer.reply) | _effort(answer) | _citation(question, answer)
        right = scores["right"]
    if not answer.reply or right is None:
        return Attempt(scores)
    stated = Stated(reply=answer.reply, text=answer.text, confidence=float(answer.confidence), is_right=bool(right))
    return Attempt(scores, stated)


def _effort(answer: Answer) -> Scores:
    return {
        "turns": answer.steps[-1].turn,
        "switches": sum(step.move == "switch" for step in answer.steps),
        "looks": answer.looks,
        "embedded": answer.embedded_frames,
    }


def _citation(question: Question, answer: Answer) -> Scores:
    if not question.evidence:
        return {}
    return {"first citation": answer.found and question.is_hit(middle(answer.evidence[0]))}
