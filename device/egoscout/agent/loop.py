"""The SCOUT loop: the policy takes a turn, the tools answer, and each call is yielded as a step."""

import time
from collections.abc import Generator
from datetime import datetime
from typing import Protocol

from egoscout.agent.findings import Observation
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Turn
from egoscout.agent.types import Move, Place, Step, Verdict
from egoscout.models.offload.home import HomeServer
from egoscout.time import Span

NEIGHBOUR_GAP_SECONDS = 5

Turns = Generator[Turn, list[Observation], None]
"""Yields a turn and is sent its observations."""


class Policy(Protocol):
    def turns(self, toolbox: Toolbox, limit: int) -> Turns:
        """May stop without an answer, which is then drawn from the findings."""


def classify(before: Span | None, after: Span | None) -> Move:
    """SCOUT's Eq. 4: a region inside the last one is a zoom, and any other is a recovery."""
    if after is None:
        return "none"
    if before is None or before == after:
        return "search" if before is None or after.length > 600 else "zoom"
    if before.widened(1).contains(after):
        return "zoom"
    if after.contains(before):
        return "widen"
    return "neighbour" if before.widened(NEIGHBOUR_GAP_SECONDS).overlaps(after) else "switch"


class _Whereabouts:
    def __init__(self, server: HomeServer) -> None:
        self._server, self._counts = server, (server.answered, server.missed)

    def since_last_step(self) -> Place:
        (answered, missed), self._counts = self._counts, (self._server.answered, self._server.missed)
        return "server" if self._server.answered > answered and self._server.missed == missed else "device"


def run(policy: Policy, toolbox: Toolbox, limit: int) -> Generator[Step, None, str | None]:
    """Returns the policy's answer, or None if it gave none within `limit` turns. The last step is always the answer."""
    turns, pictures = policy.turns(toolbox, limit), toolbox.tools.pictures
    region: Span | None = None
    verdict: Verdict | None = None
    number, began = 1, time.perf_counter()
    where = _Whereabouts(toolbox.tools.searcher.models.server)
    turn = next(turns, None)
    while turn and turn.answer is None:
        observations = []
        for call in turn.calls:
            looks, embedded = pictures.looks, pictures.footage.embedded_frames
            observations.append(seen := toolbox.run(call))
            start, end = _edges(seen.region, toolbox.inquiry.now)
            yield Step(
                number, turn.thought, call.name, call.arguments, seen.text, classify(region, seen.region), verdict,
                start, end, pictures.looks - looks, pictures.footage.embedded_frames - embedded,
                round(time.perf_counter() - began, 3), where.since_last_step(),
            )  # fmt: skip
            region, verdict, began = seen.region or region, seen.verdict, time.perf_counter()
        if not turn.calls:
            observations.append(Observation(turn.problem))
            yield Step(number, turn.thought, "none", {}, turn.problem, "none", verdict, ran_on=where.since_last_step())
        if number == limit:
            turn = None
            break
        number += 1
        try:
            turn = turns.send(observations)
        except StopIteration:
            turn = None
    turns.close()
    thought = turn.thought if turn else "No turn is left, so I answer from what I have."
    seconds = round(time.perf_counter() - began, 3)
    yield Step(number, thought, "answer", {}, "", "answer", verdict, seconds=seconds, ran_on=where.since_last_step())
    return turn.answer if turn else None


def _edges(region: Span | None, now: datetime) -> tuple[datetime | None, datetime | None]:
    if region is None:
        return None, None
    start, end = (
        datetime.fromtimestamp(round(at, 3), now.tzinfo) if at > 0 else None for at in (region.start, region.end)
    )
    return start, end
