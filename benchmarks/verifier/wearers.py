"""The libraries and questions that the verifier is fitted on. Each wearer is kept out of the fit that scores them."""

import random
from dataclasses import dataclass, replace
from datetime import timezone
from itertools import chain
from pathlib import Path
from string import ascii_uppercase

from egoscout.evaluation.questions import Question, read_questions
from egoscout_training import households
from verifier.made_choices import among_other_answers, among_times_and_people

OWN_DIARIES = Path(households.__file__).with_name("diaries")
FOLDS = 5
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
        ("footage", footage, [footage / "recordings"]),
    ]
    wearers = [
        Wearer(group, folder.name, tuple(sources), _questions(group, folder), number % FOLDS)
        for number, (group, folder, sources) in enumerate(found)
    ]
    # The same questions, in a library whose words hold nothing of what the footage shows.
    alone = wearers[-1]
    return [*wearers, replace(alone, group="mixed", sources=(week / "timeline", *alone.sources))]


def by_lot(wearer: Wearer) -> list[Question]:
    """Always in the same order, so that benchmarks which take the first few share the models' outputs."""
    return random.Random(0).sample(wearer.questions, len(wearer.questions))


def _folders(parent: Path) -> list[Path]:
    return sorted(file.parent for file in parent.glob("*/questions.jsonl"))


def _questions(group: str, folder: Path) -> tuple[Question, ...]:
    questions = read_questions(folder / "questions.jsonl", timezone.utc)
    if group == "own":
        more = (read_questions(folder / name, timezone.utc) for name in ("pairs.jsonl", "lists.jsonl"))
        return tuple(chain(questions, *more, among_times_and_people(folder / "timeline.jsonl")))
    if group == "footage":
        with_choices = (replace(each, id=f"{each.id}+") for each in questions if not each.is_absent)
        return (*map(_without_choices, questions), *with_choices)
    return (*questions, *among_other_answers(questions, CHOICE_QUESTIONS.get(group, 0)))


def _without_choices(question: Question) -> Question:
    """A colour is the one answer whose choice gives the phrases that a right reply must hold."""
    if question.kind != "colour" or not question.answer:
        return replace(question, choices=())
    right = question.choices[ascii_uppercase.index(question.answer)]
    return replace(question, choices=(), answers=tuple(right.split("-")))
