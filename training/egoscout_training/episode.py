"""The device's loop, advanced one turn at a time, so that many conversations can share a batch."""

from dataclasses import dataclass

from egoscout.agent import loop, turns
from egoscout.agent.conclusion import conclude
from egoscout.agent.findings import Finding
from egoscout.agent.policies import judging
from egoscout.agent.policies.model import LAST_TURN, opening
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Turn
from egoscout.agent.types import Answer, Step
from egoscout.models.interfaces import Message, Style
from egoscout.time import Span


@dataclass(frozen=True)
class Exchange:
    """A turn and what came of it. `regions` has one entry for each call, None where the call was refused."""

    turn: Turn
    text: str
    regions: tuple[Span | None, ...] = ()
    shown: tuple[Finding, ...] = ()


class Episode:
    """In turn format 2, code makes the first search, which is not among the `exchanges`."""

    def __init__(self, toolbox: Toolbox, style: Style, limit: int) -> None:
        self.toolbox, self.style, self.limit = toolbox, style, limit
        self.exchanges: list[Exchange] = []
        self._steps: list[Step] = []
        self._loop = loop.run(self, toolbox, limit)
        if style == "judging":
            self.messages = judging.opening(toolbox, self._run(judging.first_search(toolbox))[0].observation)
        else:
            self.messages = opening(toolbox, limit, style)

    def turns(self, toolbox: Toolbox, limit: int) -> loop.Turns:
        """As the loop's policy, it hands over the turn that it was last given."""
        while True:
            yield self._turn

    @property
    def said(self) -> str | None:
        return self.exchanges[-1].turn.answer if self.exchanges else None

    @property
    def has_seen_a_result(self) -> bool:
        return bool(self._steps)

    @property
    def is_over(self) -> bool:
        return self.said is not None or (self.has_seen_a_result and self._steps[-1].turn == self.limit)

    def take(self, text: str) -> Exchange:
        turn = judging.turn_of(text, self.toolbox) if self.style == "judging" else turns.parse(text)
        steps = self._run(turn)
        handles = (line.partition(" ")[0] for step in steps for line in step.observation.splitlines())
        shown = filter(None, map(self.toolbox.case.get, turns.cited(" ".join(handles))))
        self.exchanges.append(Exchange(turn, text, tuple(map(region_of, steps[: len(turn.calls)])), tuple(shown)))
        self.messages.append(Message("assistant", text))
        if not self.is_over:
            self.messages.append(Message("user", self._information([step.observation for step in steps])))
        return self.exchanges[-1]

    def _run(self, turn: Turn) -> list[Step]:
        self._turn = turn
        self._steps += (steps := [next(self._loop) for _ in turn.calls or [None]])
        return steps

    def _information(self, observations: list[str]) -> str:
        if self.style == "judging":
            return "\n".join(observations)
        is_last = self.style == "full" and len(self.exchanges) == self.limit - 1
        return turns.render_information(observations) + LAST_TURN * is_last

    def answer(self, supposing: str | None = None) -> Answer:
        return conclude(self.toolbox, self._steps, supposing or self.said, policy_writes=self.style == "full")


def region_of(step: Step) -> Span | None:
    if step.end is None:
        return None
    return Span(step.start.timestamp() if step.start else Span().start, step.end.timestamp())
