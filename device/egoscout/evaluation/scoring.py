"""From what the product returned to numbers."""

from collections.abc import Sequence
from string import ascii_uppercase

from egoscout.agent.answer import Answer
from egoscout.evaluation.questions import Question
from egoscout.search.moment import Moment
from egoscout.search.words import stems

Scores = dict[str, float]
RECALL_DEPTHS = (1, 5, 10)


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
    scores: Scores = {
        "turns": answer.steps[-1].turn,
        "switches": sum(step.move == "switch" for step in answer.steps),
        "looks": answer.looks,
        "embedded": answer.embedded_frames,
    }
    if question.is_absent:
        return scores | {"declined": not answer.found}
    if question.answer:
        said = answer.found and names_the_answer(question, answer.reply)
        scores["accuracy"] = is_right(question, answer.choice) if with_choices else said
    if question.evidence:
        scores["first citation"] = answer.found and question.is_hit(middle(answer.evidence[0]))
    return scores if with_choices else scores | {"wrongly declined": not answer.found}
