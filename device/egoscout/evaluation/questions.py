"""Question files: one JSON object a line."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeVar

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.timeline import json_records
from egoscout.text import one_line
from egoscout.time import Span, parse_time

INTERVAL_TOLERANCE_SECONDS, POINT_TOLERANCE_SECONDS = 15, 45

Item = TypeVar("Item")


@dataclass(frozen=True)
class Question:
    """Only `text`, `choices` and `asked_at` may reach the agent. An absent thing has no answer or evidence."""

    id: str
    text: str
    choices: tuple[str, ...]
    asked_at: datetime
    answer: str | None
    evidence: tuple[Span, ...]
    kind: str
    answers: tuple[str, ...] | None = None
    """The phrases that a right reply may hold, for a question without choices. Empty if there is no answer."""
    wrong: tuple[str, ...] = ()
    """The phrases that make a reply wrong."""

    @property
    def is_absent(self) -> bool:
        return not self.answers if self.answers is not None else self.answer is None and not self.evidence

    def is_hit(self, at: float) -> bool:
        """Evidence given as a point says less about where the event ends, so it gets more room."""
        return any(
            span.widened(INTERVAL_TOLERANCE_SECONDS if span.length else POINT_TOLERANCE_SECONDS).contains(Span(at, at))
            for span in self.evidence
        )


def read_questions(path: Path, zone: tzinfo) -> list[Question]:
    questions: dict[str, Question] = {}
    try:
        for number, record in json_records(path):
            try:
                question = question_from(record, f"line-{number}", zone)
                if question.id in questions:
                    raise InputError(f"Its id '{question.id}' is used twice. Give each question its own.")
            except InputError as error:
                raise InputError(f"Cannot read {path}, line {number}: {error}") from error
            questions[question.id] = question
    except UnreadableFileError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if not questions:
        raise InputError(f"{path} holds no questions. Write one JSON object on each line.")
    return list(questions.values())


def sampled(items: Sequence[Item], count: int | None, seed: int) -> list[Item]:
    return random.Random(seed).sample(items, count) if count and count < len(items) else list(items)


def question_from(record: dict[str, Any], default_id: str, zone: tzinfo) -> Question:
    if missing := [key for key in ("question", "asked_at") if not str(record.get(key) or "").strip()]:
        raise InputError(f"It has no '{missing[0]}'. Each line needs question and asked_at.")
    choices, evidence = record.get("choices") or [], record.get("evidence") or []
    if not isinstance(choices, list):
        raise InputError('Its choices are not a list. Write them like ["Red", "Blue"].')
    if not isinstance(evidence, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in evidence):
        raise InputError("Its evidence is not a list of pairs. Write it like [[start, end]].")
    answer = str(record.get("answer") or "").strip().upper() or None
    if answer and answer not in tuple(ascii_uppercase[: len(choices)]):
        raise InputError(f"Its answer '{answer[:20]}' is not the letter of one of its choices. Write a letter or null.")
    answers = None if record.get("answers") is None else _phrases(record["answers"], "answers")
    if answer and answers == ():
        raise InputError(f"Its answer is {answer}, but its empty 'answers' says there is none. Remove one of them.")
    has_wrong = answers is not None and record.get("wrong") not in (None, "")
    return Question(
        default_id if record.get("id") is None else str(record["id"]).strip(),
        " ".join(str(record["question"]).split()),
        tuple(" ".join(str(choice).split()) for choice in choices),
        parse_time(str(record["asked_at"]).strip(), zone),
        answer,
        tuple(Span(*sorted(parse_time(str(edge).strip(), zone).timestamp() for edge in pair)) for pair in evidence),
        str(record.get("kind") or "other").strip().lower(),
        answers=answers,
        wrong=_phrases(record["wrong"], "wrong") if has_wrong else (),
    )


def _phrases(value: Any, field: str) -> tuple[str, ...]:
    """One text or number stands for a list of one."""
    phrases = [_phrase(each) for each in (value if isinstance(value, list) else [value])]
    if not all(phrases):
        raise InputError(f"""Its '{field}' is not a list of phrases. Write it like ["Friday"], ["yes"] or [].""")
    return tuple(dict.fromkeys(phrases))


def _phrase(value: Any) -> str:
    """Empty for what cannot be one."""
    if type(value) is float and math.isfinite(value):
        value = str(value).removesuffix(".0")  # A spreadsheet saves 2 as 2.0.
    text = one_line(value) if type(value) in (str, int) else ""
    return text.lower() if text.lower() in ("yes", "no") else text
