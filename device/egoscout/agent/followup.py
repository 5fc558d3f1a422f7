"""Answering a question that builds on the one before.

A question about the earlier moment, or the time beside it, starts from that moment and needs no search. Code makes
those moves, whatever the policy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from egoscout.agent.answer.tally import OCCASION_GAP_SECONDS
from egoscout.agent.answer.verifier import NAMED
from egoscout.agent.ask import SCOUT_TOOLS, VIDEOSEEK_TOOLS, Method, ask, equip, pursue
from egoscout.agent.findings import Finding
from egoscout.agent.loop import Turns
from egoscout.agent.policies.planner import Planner
from egoscout.agent.question.inquiry import Inquiry, Side, read_inquiry
from egoscout.agent.question.reference import Reference
from egoscout.agent.tools.arguments import NEIGHBOUR_SECONDS
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.tools.toolset import Tools
from egoscout.agent.turns import NOT_FOUND, Call, Turn
from egoscout.agent.types import Answer, Step
from egoscout.errors import InputError
from egoscout.search.moment import Hit
from egoscout.search.searcher import Searcher
from egoscout.search.when import When
from egoscout.search.words import subjects
from egoscout.time import Span, spoken

SAME_SCENE_COSINE = 0.8
SCENE_REACH_SECONDS = 3600


@dataclass(frozen=True)
class Earlier:
    question: str
    answer: Answer


def follow_up(
    searcher: Searcher,
    reference: Reference,
    earlier: Earlier,
    now: datetime,
    method: Method,
    on_step: Callable[[Step], None] | None = None,
) -> tuple[str, Answer]:
    """The question in words that stand alone, and its answer."""
    if reference.to is None:
        return reference.wording, ask(searcher, reference.wording, (), now, method, on_step)
    cited = next(iter(earlier.answer.evidence), None)
    recording = cited and searcher.library.recordings.find(cited.recording_id)
    if not cited or not recording or (at := recording.start + cited.offset * recording.speed) > now.timestamp():
        raise InputError("The last answer found no moment to go on from. Ask the question in full.")
    method = replace(method, model=None, tools=SCOUT_TOOLS + VIDEOSEEK_TOOLS)
    then = spoken(datetime.fromtimestamp(at, cited.start.tzinfo))

    def tools_for(_: Searcher, inquiry: Inquiry, *arguments: Any, **options: Any) -> Tools:
        context = f'It goes on from my question "{earlier.question}", which was about {then}.'
        anchored = replace(_anchored(inquiry, reference, earlier, at), context=context)
        return Tools(searcher, anchored, *arguments, **options)

    toolbox = equip(searcher, reference.wording, (), now, method, make_tools=tools_for)
    if reference.to == "occasion":
        wording = f"{reference.wording.rstrip('?')} {reference.side} {then}?"
        return wording, pursue(Planner(), toolbox, method, on_step)
    hit = searcher.hit_around(recording.id, Span(at, at), Span(end=now.timestamp()))
    if reference.side and recording.has_pictures:
        hit = _at_the_scenes_edge(searcher, hit, reference.side, now.timestamp())
    line = next(iter(toolbox.tools.words.lines(Span(at, at).widened(1e-3))), None)
    listed = toolbox.tools.words.finding(toolbox.tools.words.candidate(line)) if line else None
    anchor = toolbox.case.add(
        replace(listed or Finding(hit, hit.span, cited.text, NAMED), chance=NAMED, objection=None)
    )
    wording = f"What happened just {reference.side} {then}?" if reference.side else reference.wording
    return wording, pursue(_FromTheMoment(anchor, reference.side), toolbox, method, on_step)


def _anchored(inquiry: Inquiry, reference: Reference, earlier: Earlier, at: float) -> Inquiry:
    if reference.to == "occasion":
        is_before = reference.side == "before"
        beyond = Span(end=at - OCCASION_GAP_SECONDS) if is_before else Span(at + OCCASION_GAP_SECONDS)
        when = When(inquiry.topic, f"{reference.side} that", beyond)
        return replace(inquiry, when=when, is_bounded=True, order="last" if is_before else "first")
    before = read_inquiry(earlier.question, (), inquiry.now)
    # An account, or an answer from beside an event, has no topic that would lead back to its moment.
    has_topic = before.side is None and subjects(before.topic)
    known = before.topic if has_topic else earlier.answer.evidence[0].text or earlier.answer.reply
    topic = inquiry.topic if reference.to == "moment" and subjects(inquiry.topic) else known
    kind = "what" if reference.side or inquiry.kind in ("summary", "count") else inquiry.kind
    return replace(
        inquiry, when=When(topic), topic=topic, kind=kind, order=None, side=reference.side, is_habit=False,
        is_bounded=False,
    )  # fmt: skip


def _at_the_scenes_edge(searcher: Searcher, hit: Hit, side: Side, horizon: float) -> Hit:
    """Moves the hit so that the seconds on that side of it centre on the nearest frame that shows something else."""
    around = Span(hit.at, hit.at).widened(SCENE_REACH_SECONDS).within(Span(end=horizon))
    frames = searcher.library.vectors.within(searcher.image_space, around)
    if not len(frames.starts):
        return hit
    direction, half = -1 if side == "before" else 1, (NEIGHBOUR_SECONDS + 1) / 2
    distances = direction * (frames.starts - hit.at)
    is_other = (distances > 1) & (frames.vectors @ frames.vectors[np.abs(distances).argmin()] < SAME_SCENE_COSINE)
    return replace(hit, at=hit.at + direction * float(distances[is_other].min() - half)) if is_other.any() else hit


@dataclass(frozen=True)
class _FromTheMoment:
    anchor: Finding
    side: Side | None

    def turns(self, toolbox: Toolbox, limit: int) -> Turns:
        thought = f"I move to just {self.side} it." if self.side else "I watch it again with this question."
        arguments = {"moment": f"#{self.anchor.handle}"} | ({"part": self.side} if self.side else {})
        (seen,) = yield Turn(f"The last answer gives the moment. {thought}", (Call("video_seg", arguments),))
        if seen.verdict == "supports":
            yield Turn(f"#{seen.findings[0].handle} supports an answer.", answer=f"#{seen.findings[0].handle}")
        else:
            yield Turn("Nothing there supports an answer.", answer=NOT_FOUND)
