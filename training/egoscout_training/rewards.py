"""What a trajectory and each of its turns are worth.

Eq. 8: a turn's reward is the best match between its region and any evidence interval: IoU for a segment, and 1 or 0
for a point. Evidence that is itself a point has no IoU with anything, so it is widened by a margin on each side.
"""

import re
from collections.abc import Sequence

from egoscout.agent import turns
from egoscout.agent.ask import SCOUT_TOOLS
from egoscout.agent.types import Answer
from egoscout.evaluation.questions import Question
from egoscout.evaluation.scoring import is_right
from egoscout.time import Span
from egoscout_training.episode import Episode

FORMAT_REWARD = 0.2

_TURN = re.compile(r"\s*<think>[^<>]+</think>\s*(?:(?:<tool>[^<]+</tool>\s*)+|<answer>[^<>]+</answer>\s*)")


def targets(question: Question, margin: float) -> list[Span]:
    return [span if span.length else span.widened(margin) for span in question.evidence]


def touches(region: Span, evidence: Sequence[Span]) -> bool:
    return any(region.within(span).length >= 0 for span in evidence)


def alignment(region: Span | None, evidence: Sequence[Span]) -> float:
    if region is None or region.length < 0:
        return 0
    if not region.length:
        return float(touches(region, evidence))
    shared = ((max(region.within(span).length, 0), span) for span in evidence)
    return max((both / (region.length + span.length - both) for both, span in shared), default=0)


def turn_rewards(episode: Episode, question: Question, margin: float) -> list[float | None]:
    """None for an answer, and throughout a question with no evidence: neither has anything to align.

    A turn with several calls gets their mean, so that calling everywhere at once gains nothing.
    """
    evidence = targets(question, margin)
    # A search that names no start covers what was recorded, not all of time.
    recorded = Span(
        min((each.start for each in episode.toolbox.tools.searcher.library.recordings.within(Span())), default=0)
    )
    return [
        None
        if exchange.turn.answer is not None or not evidence
        else sum(alignment(region and region.within(recorded), evidence) for region in exchange.regions)
        / max(len(exchange.regions), 1)
        for exchange in episode.exchanges
    ]


def is_well_formed(text: str) -> bool:
    """Stricter than the device, which forgives what it can."""
    turn = turns.parse(text)
    return bool(_TURN.fullmatch(text)) and not turn.problem and all(call.name in SCOUT_TOOLS for call in turn.calls)


def keeps_format(texts: Sequence[str]) -> bool:
    return bool(texts) and all(map(is_well_formed, texts)) and turns.parse(texts[-1]).answer is not None


def is_correct(question: Question, answer: Answer) -> bool:
    """A guess that no evidence backs earns nothing, even when it is lucky."""
    return not answer.found if question.is_absent else answer.found and is_right(question, answer.choice)


def trajectory_reward(episode: Episode, question: Question) -> float:
    """With no answer of its own the policy earns nothing, though the device would draw one from the findings."""
    has_looked = any(any(exchange.regions) for exchange in episode.exchanges)
    if episode.said is None or not has_looked:
        return 0
    formatted = keeps_format([exchange.text for exchange in episode.exchanges])
    return is_correct(question, episode.answer()) + FORMAT_REWARD * formatted
