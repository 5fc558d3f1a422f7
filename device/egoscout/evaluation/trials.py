"""The ways in which a question can be put to the product, and the baselines that it is compared with."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from string import ascii_uppercase
from typing import Any

import numpy as np

from egoscout.agent.ask import Method, equip, pursue
from egoscout.agent.policies.planner import Planner, Strategy
from egoscout.agent.tools.arguments import Request
from egoscout.agent.tools.pictures import LOOKING_SIDE, weigh_choices
from egoscout.agent.tools.toolset import Result, Tools
from egoscout.arrays import Picture
from egoscout.evaluation.questions import Question
from egoscout.evaluation.scoring import (
    RECALL_DEPTHS,
    Attempt,
    Scores,
    is_right,
    score_answer,
    score_free_text,
    score_search,
)
from egoscout.memory import Memory, ask_video
from egoscout.search.footage import Footage
from egoscout.search.searcher import Searcher
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

EVEN_FRAMES = 32
TOO_EARLY_SECONDS = 600

Trial = Callable[[Memory, Question], Attempt | Scores | None]
"""Gives None for a question to which it does not apply."""


class MisleadingTools(Tools):
    """Lists the best wrong moment first, with the chance of the one it displaces, so nothing marks it as planted."""

    def __init__(self, question: Question, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._question, self._has_misled = question, False

    def rag(self, request: Request) -> Result:
        span, listed = super().rag(request)
        wrong = next((each for each in listed if not self._question.is_hit(each.hit.span.middle)), None)
        if self._has_misled or wrong is None:
            return span, listed
        self._has_misled, top = True, listed[0]
        planted = replace(wrong, chance=replace(top.chance, odds=top.chance.odds + 1e-3), objection=top.objection)
        return span, [planted, *(each for each in listed if each is not wrong)]


def _search(memory: Memory, question: Question) -> Scores | None:
    if not question.evidence:
        return None
    return score_search(question, memory.search(question.text, before=question.asked_at, limit=max(RECALL_DEPTHS)))


def _choices(memory: Memory, question: Question) -> Scores | None:
    if not question.answer:
        return None
    return score_answer(question, memory.ask(question.text, question.asked_at, question.choices), with_choices=True)


def _free_text(memory: Memory, question: Question) -> Attempt:
    return score_free_text(question, memory.ask(question.text, question.asked_at))


def _too_early(memory: Memory, question: Question) -> Scores | None:
    """A near miss: the question is asked before its event, when the library holds only things like it."""
    if not question.evidence:
        return None
    before = min(question.evidence).start - TOO_EARLY_SECONDS
    if not memory.library.recordings.within(Span(end=before)):
        return None
    return {"declined": not memory.ask(question.text, datetime.fromtimestamp(before, memory.settings.zone)).found}


def _planned(memory: Memory, question: Question, strategy: Strategy, *, misled: bool = False) -> Scores | None:
    if not question.answer or (misled and not question.evidence):
        return None
    searcher, method = Searcher(memory.library, memory.models), Method.configured(memory.settings, "planner")
    now = question.asked_at.astimezone(memory.settings.zone)
    make_tools = partial(MisleadingTools, question) if misled else Tools
    memory.models.server.wake()
    toolbox = equip(searcher, question.text, question.choices, now, method, make_tools=make_tools)
    return score_answer(question, pursue(Planner(strategy), toolbox, method), with_choices=True)


def _from_pictures(memory: Memory, question: Question, pictures: list[Picture]) -> Scores:
    weights = weigh_choices(memory.models.for_questions, pictures, question.text, question.choices)
    return {"accuracy": is_right(question, ascii_uppercase[int(np.argmax(weights))]), "looks": len(pictures)}


def _no_evidence(memory: Memory, question: Question) -> Scores | None:
    return _from_pictures(memory, question, []) if question.answer else None


def _right_video(memory: Memory, question: Question) -> StoredRecording | None:
    if not question.answer or not question.evidence:
        return None
    return next((each for each in memory.library.recordings.within(question.evidence[0]) if each.kind == "video"), None)


def _video(memory: Memory, question: Question) -> Scores | None:
    if not (video := _right_video(memory, question)):
        return None
    answer = ask_video(video.path, question.text, question.choices, settings=memory.settings, models=memory.models)
    return score_answer(question, answer, with_choices=True)


def _even_frames(memory: Memory, question: Question) -> Scores | None:
    if not (video := _right_video(memory, question)):
        return None
    footage = Footage(Searcher(memory.library, memory.models), video.span.end)
    shots = footage.shots(footage.spread(video.span, EVEN_FRAMES), LOOKING_SIDE)
    return _from_pictures(memory, question, [shot.picture for shot in shots])


TRIALS: dict[str, Trial] = {
    "choices": _choices,
    "free-text": _free_text,
    "search": _search,
    "too-early": _too_early,
    "no-evidence": _no_evidence,
    "one-search": partial(_planned, strategy="once"),
    "rerank": partial(_planned, strategy="rerank"),
    "zoom-only": partial(_planned, strategy="zoom"),
    "recovery": partial(_planned, strategy="recover"),
    "zoom-only-misled": partial(_planned, strategy="zoom", misled=True),
    "recovery-misled": partial(_planned, strategy="recover", misled=True),
    "video": _video,
    "even-frames": _even_frames,
}

PAIRS = (
    ("recovery", "no-evidence"),
    ("recovery", "one-search"),
    ("recovery", "rerank"),
    ("recovery", "zoom-only"),
    ("recovery-misled", "zoom-only-misled"),
    ("recovery-misled", "recovery"),
    ("video", "even-frames"),
)
"""Trials whose accuracy is compared question by question."""
