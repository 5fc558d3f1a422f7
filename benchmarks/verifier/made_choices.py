"""Questions with choices, made by code. Only the week has real ones, and it is scored by weights fitted without it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from string import ascii_uppercase

from egoscout.evaluation.questions import Question
from egoscout.media.timeline import Line, read_timeline
from egoscout.search.words import subjects
from egoscout.time import Span

CHOICES = 4
OF_EACH_SORT = 3
# So few words leave some doubt about the line that is meant, as a real question does.
WORDS_ASKED = 4

Offer = tuple[str, str, set[str]]
"""A question, its answer, and the choices that are offered with it."""


def among_other_answers(questions: Sequence[Question], count: int) -> list[Question]:
    """Questions offered their own answer and three from others that open with the same word."""
    chance = random.Random(0)
    made: list[Question] = []
    answered = [(each, each.answers[0]) for each in questions if each.answers]
    for question, answer in chance.sample(answered, len(answered)):
        opening = question.text.split()[0]
        others = {text for other, text in answered if other.text.startswith(opening)} - set(question.answers or ())
        if len(others) >= CHOICES - 1 and len(made) < count:
            made.append(_with_choices(replace(question, id=f"{question.id}+"), answer, others, chance))
    return made


def among_times_and_people(timeline: Path) -> Iterator[Question]:
    """When a thing was done, who did it, and who spoke of it."""
    chance, (lines, _) = random.Random(0), read_timeline(timeline, timezone.utc)
    asked_at = _time_of(lines[-1]) + timedelta(hours=1)
    for make in (_when, _who_did, _who_spoke):
        offers = [(line, offer) for line in lines if (offer := make(line, lines)) and len(offer[2]) >= CHOICES]
        for line, (text, answer, offered) in chance.sample(offers, min(OF_EACH_SORT, len(offers))):
            evidence = (Span(line.start, line.end),)
            question = Question(f"{line.start:.0f}+", text, (), asked_at, None, evidence, "made")
            yield _with_choices(question, answer, offered - {answer}, chance)


def _when(line: Line, lines: Sequence[Line]) -> Offer | None:
    if line.kind != "caption" or not line.text.startswith("I "):
        return None
    return f"When did I {_deed(line)}?", _part_of_the_week(line), set(map(_part_of_the_week, lines))


def _who_did(line: Line, lines: Sequence[Line]) -> Offer | None:
    doer, speakers = line.text.split()[0], _speakers(lines)
    return (f"Who {_deed(line)}?", doer, speakers) if line.kind == "caption" and doer in speakers else None


def _who_spoke(line: Line, lines: Sequence[Line]) -> Offer | None:
    named = subjects(line.text)
    return (f"Who mentioned the {named[0]}?", line.speaker, _speakers(lines)) if line.speaker and named else None


def _with_choices(question: Question, answer: str, others: set[str], chance: random.Random) -> Question:
    choices = chance.sample([answer, *chance.sample(sorted(others), CHOICES - 1)], CHOICES)
    return replace(question, choices=tuple(choices), answer=ascii_uppercase[choices.index(answer)], answers=None)


def _deed(line: Line) -> str:
    return " ".join(line.text.split()[1 : 1 + WORDS_ASKED]).rstrip(".,")


def _speakers(lines: Sequence[Line]) -> set[str]:
    return {line.speaker for line in lines if line.speaker}


def _part_of_the_week(line: Line) -> str:
    at = _time_of(line)
    return f"{at:%A} {'morning' if at.hour < 12 else 'afternoon' if at.hour < 18 else 'evening'}"


def _time_of(line: Line) -> datetime:
    return datetime.fromtimestamp(line.start, timezone.utc)
