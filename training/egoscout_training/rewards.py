"""What a trajectory and each of its turns are worth.

Eq. 8: a turn's reward is the best match between its region and any evidence interval: IoU for a segment, and 1 or 0
for a point. Evidence that is itself a point has no IoU with anything, so it is widened by a margin on each side.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from egoscout.agent import decisions, turns
from egoscout.agent.ask import SCOUT_TOOLS
from egoscout.agent.types import Answer
from egoscout.evaluation.questions import Question
from egoscout.evaluation.replies import Grade, grade
from egoscout.evaluation.scoring import is_right, middle
from egoscout.models.interfaces import Style
from egoscout.time import Span
from egoscout_training.episode import Episode, Exchange
from egoscout_training.remembering import RememberingTools

FORMAT_REWARD = 0.2
SHOWING_REWARD = 0.25
"""For showing the right moment with no reply. Showing a wrong one costs as much."""
WRONG_COST = 1.5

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


def is_well_formed(text: str, style: Style | None = None) -> bool:
    """Stricter than the device, which forgives what it can."""
    if style == "judging":
        return decisions.parse(text) is not None
    turn = turns.parse(text)
    return bool(_TURN.fullmatch(text)) and not turn.problem and all(call.name in SCOUT_TOOLS for call in turn.calls)


def keeps_format(texts: Sequence[str], style: Style | None = None) -> bool:
    if not (texts and all(is_well_formed(text, style) for text in texts)):
        return False
    last = decisions.parse(texts[-1]) if style == "judging" else None
    return last.verb in decisions.ENDINGS if last else turns.parse(texts[-1]).answer is not None


def could_be_made(exchange: Exchange) -> bool:
    return not exchange.turn.problem and all(exchange.regions)


def is_right_reply(question: Question, reply: str) -> bool:
    """Stricter than grading, in that a No needs proof too: where nothing was recorded, no reply is right."""
    if not reply or question.is_absent:
        return False
    if question.answers is not None and not question.choices:
        return grade(question, reply) == "right"
    return reply == question.choices[ascii_uppercase.index(question.answer or "A")].rstrip(". ")


def grade_of(question: Question, answer: Answer) -> Grade:
    """Of what was stated. A choice that is called a guess is not."""
    if not question.choices and (question.answers is not None or question.is_absent):
        return grade(question, answer.reply)
    if not answer.reply:
        return "right" if question.is_absent else "declined"
    return "right" if question.answer and is_right(question, answer.choice) else "wrong"


def is_correct(question: Question, answer: Answer) -> bool:
    """A guess that no evidence backs earns nothing, even when it is lucky."""
    if question.is_absent:
        return not answer.found
    return answer.found and (
        is_right(question, answer.choice) if question.choices else grade_of(question, answer) == "right"
    )


def outcome_reward(question: Question, answer: Answer, wrong_cost: float = WRONG_COST) -> float:
    """A right answer earns 1, and a declined one nothing. A wrong one costs."""
    graded = grade_of(question, answer)
    if answer.reply:
        return 1 if graded == "right" and not question.is_absent else -wrong_cost
    shows_the_moment = answer.found and question.is_hit(middle(answer.evidence[0]))
    return (graded == "right") + answer.found * (SHOWING_REWARD if shows_the_moment else -SHOWING_REWARD)


def reader_calls(episode: Episode) -> int:
    tools = episode.toolbox.tools
    return tools.reader_calls if isinstance(tools, RememberingTools) else 0


def trajectory_reward(
    episode: Episode, question: Question, wrong_cost: float = WRONG_COST, reader_cost: float = 0
) -> float:
    """With no answer of its own the policy earns nothing, whatever the device would draw from the findings."""
    has_looked = episode.style == "judging" or any(any(exchange.regions) for exchange in episode.exchanges)
    if episode.said is None or not has_looked:
        return 0
    formatted = keeps_format([exchange.text for exchange in episode.exchanges], episode.style)
    if episode.style == "judging":
        formatted = formatted and all(map(could_be_made, episode.exchanges))
    outcome = outcome_reward(question, episode.answer(), wrong_cost)
    return outcome + FORMAT_REWARD * formatted - reader_cost * reader_calls(episode)
