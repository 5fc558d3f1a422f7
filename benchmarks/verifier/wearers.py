"""The libraries and questions that the verifier is fitted on. Each wearer is kept out of the fit that scores them."""

import random
from dataclasses import dataclass, replace
from datetime import timezone
from itertools import chain
from pathlib import Path
from string import ascii_uppercase

from egoscout.evaluation.questions import Question, read_questions

OWN_DIARIES = Path(__file__).parent.parent / "diaries"
FOLDS = 5
CHOICES = 4
CHOICE_QUESTIONS = {"conversations": 25, "kitchens": 12}


@dataclass(frozen=True)
class Wearer:
    group: str
    name: str
    sources: tuple[Path, ...]
    questions: tuple[Question, ...]
    fold: int


def all_wearers(data: Path) -> list[Wearer]:
    week, footage = data / "egolife", data / "footage"
    found = [
        *(("diaries", each, [each / "timeline.jsonl"]) for each in _folders(data / "diaries")),
        *(("own", each, [each / "timeline.jsonl"]) for each in _folders(OWN_DIARIES)),
        *(("conversations", each, [each / "timeline.jsonl"]) for each in _folders(data / "conversations")),
        *(("kitchens", each, [each / "recordings"]) for each in _folders(data / "kitchens")),
        ("week", week, [week / "timeline"]),
        ("footage", footage, [week / "timeline", footage / "recordings"]),
    ]
    return [
        Wearer(group, folder.name, tuple(sources), _questions(group, folder), number % FOLDS)
        for number, (group, folder, sources) in enumerate(found)
    ]


def _folders(parent: Path) -> list[Path]:
    return sorted(file.parent for file in parent.glob("*/questions.jsonl"))


def _questions(group: str, folder: Path) -> tuple[Question, ...]:
    questions = read_questions(folder / "questions.jsonl", timezone.utc)
    if group == "own":
        more = (read_questions(folder / name, timezone.utc) for name in ("pairs.jsonl", "lists.jsonl"))
        return tuple(chain(questions, *more))
    if group == "footage":
        return tuple(replace(each, choices=()) for each in questions)
    return (*questions, *_with_choices(questions, CHOICE_QUESTIONS.get(group, 0)))


def _with_choices(questions: list[Question], count: int) -> list[Question]:
    """Questions offered their own answer and three from others that open with the same word."""
    chance = random.Random(0)
    made: list[Question] = []
    answered = [(each, each.answers[0]) for each in questions if each.answers]
    for question, answer in chance.sample(answered, len(answered)):
        opening = question.text.split()[0]
        others = sorted(
            {text for other, text in answered if other.text.startswith(opening)} - set(question.answers or ())
        )
        if len(others) >= CHOICES - 1 and len(made) < count:
            choices = chance.sample([answer, *chance.sample(others, CHOICES - 1)], CHOICES)
            letter = ascii_uppercase[choices.index(answer)]
            made.append(replace(question, id=f"{question.id}+", choices=tuple(choices), answer=letter, answers=None))
    return made
