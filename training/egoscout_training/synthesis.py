"""RA-CoTT (SCOUT, section 3.3) for turn format 1: right trajectories, mistakes put in, and thoughts that notice them.

Departure from the paper: an inserted mistake takes no loss, so that the policy learns to leave one and not to make one.
"""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tqdm import tqdm

from egoscout.agent import turns
from egoscout.agent.ask import SCOUT_TURNS
from egoscout.agent.tools.arguments import read_request
from egoscout.agent.turns import Call, Turn
from egoscout.errors import ContextFullError
from egoscout_training import rewards
from egoscout_training.environment import Environment
from egoscout_training.episode import Episode
from egoscout_training.journal import Journal
from egoscout_training.questions.tasks import Task
from egoscout_training.recipe import Recipe
from egoscout_training.teachers import Teacher

MOST_TOOL_TURNS = 7
LAST_TURN_SECONDS = 120
SECOND_MISTAKE_SHARE = 0.2


class _RejectedError(Exception):
    """The message is the reason, as it is counted."""


@dataclass
class Synthesis:
    """`tries` has, for each question that was solved, how many it took."""

    trajectories: list[dict[str, Any]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    tries: dict[str, int] = field(default_factory=dict)


def synthesise(
    environment: Environment, teacher: Teacher, tasks: Sequence[Task], recipe: Recipe, journal: Journal
) -> Synthesis:
    """Takes the questions in a seeded order until there are enough trajectories."""
    made, wanted = Synthesis(), recipe.data.trajectories
    setup = recipe.seed, recipe.model.style, recipe.data.model_dump(exclude={"trajectories", "drop_long"})
    with tqdm(total=wanted, desc="Trajectories", mininterval=10) as bar:
        for task in random.Random(recipe.seed).sample(list(tasks), len(tasks)):
            if len(made.trajectories) >= wanted:
                break
            one = journal.once((setup, task.question), _Synthesiser(environment, teacher, task, recipe).run)
            made.trajectories += one["trajectories"]
            made.counts.update(one["counts"])
            if one["trajectories"]:
                made.tries[task.question.id] = one["counts"]["stage 1: tries"]
            bar.update(len(one["trajectories"]))
    return made


class _Synthesiser:
    def __init__(self, environment: Environment, teacher: Teacher, task: Task, recipe: Recipe) -> None:
        self._teacher, self._question, self._data, self._style = teacher, task.question, recipe.data, recipe.model.style
        self._toolbox = partial(environment.toolbox, task, self._style)
        self._evidence = rewards.targets(task.question, recipe.data.point_margin_seconds)
        self._chance = random.Random(f"{recipe.seed} {task.question.id}")
        self._counts = Counter({"questions": 1})

    def run(self) -> dict[str, Any]:
        kept = []
        if solved := self._solve():
            kept.append(self._record(solved, set()))
            for _ in range(self._data.recoveries if self._evidence else 0):
                try:
                    if (record := self._record(*self._with_mistakes(solved))) in kept:
                        raise _RejectedError("stage 2 rejected: the same as another")
                    kept.append(record)
                    self._counts["stage 3: kept"] += 1
                except _RejectedError as reason:
                    self._counts[str(reason)] += 1
        numbered = [{"id": f"{self._question.id}/{number}", **record} for number, record in enumerate(kept, 1)]
        return {"trajectories": numbered, "counts": dict(self._counts)}

    def _solve(self) -> Episode | None:
        for attempt in range(self._data.tries):
            self._counts["stage 1: tries"] += 1
            episode = Episode(self._toolbox(), self._style, SCOUT_TURNS)
            try:
                self._teacher.solve(episode, self._chance if attempt else None)
                fault = self._fault(episode)
            except ContextFullError:
                fault = "too long for the teacher"
            if not fault:
                self._counts["stage 1: kept, not found" if self._question.is_absent else "stage 1: kept"] += 1
                return episode
            self._counts[f"stage 1 rejected: {fault}"] += 1
        self._counts["questions never solved"] += 1
        return None

    def _fault(self, episode: Episode) -> str | None:
        regions = [region for exchange in episode.exchanges for region in exchange.regions]
        looked = [region for region in regions if region]
        if not all(rewards.is_well_formed(exchange.text) for exchange in episode.exchanges):
            return "malformed turn"
        if episode.said is None or len(episode.exchanges) - 1 > MOST_TOOL_TURNS:
            return "over seven tool turns"
        if not looked or len(looked) < len(regions):
            return "refused call" if regions else "no tool call"
        if not rewards.is_correct(self._question, episode.answer()):
            return "wrong answer"
        if self._question.is_absent:
            return None if turns.NOT_FOUND in episode.said.lower() else "wrong answer"
        if not all(rewards.touches(region, self._evidence) for region in looked):
            return "a turn misses the evidence"
        if not any(span.widened(LAST_TURN_SECONDS).contains(looked[-1]) for span in self._evidence):
            return "last turn is not within two minutes"
        return None

    def _with_mistakes(self, solved: Episode) -> tuple[Episode, set[int]]:
        """Plays the solved turns again with mistakes before some, and gives the numbers of the mistaken turns."""
        # Before its first search a compact policy has nothing to be wrong about: it names no times.
        places = range(self._style == "compact", len(solved.exchanges) - 1)
        count = min(1 + (self._chance.random() < SECOND_MISTAKE_SHARE), SCOUT_TURNS - len(solved.exchanges))
        watches = [place for place in places if solved.exchanges[place].turn.calls[0].name != "rag"]
        before = Counter([*watches[:1], *(self._chance.choices(places, k=count) if places else [])][:count])
        episode, mistaken = Episode(self._toolbox(), self._style, SCOUT_TURNS), set()
        handles: dict[int, int] = {}
        for place, exchange in enumerate(solved.exchanges):
            turn = _renumbered(exchange.turn, handles)
            for _ in range(before[place]):
                if wrong := next(
                    filter(partial(self._is_wrong, episode), self._teacher.mistakes(episode, turn, self._chance)), None
                ):
                    mistaken.add(len(episode.exchanges))
                    episode.take(turns.render(wrong))
            if len(episode.exchanges) - 1 in mistaken:
                turn = replace(turn, thought=self._teacher.recovery(episode, turn))
            again = {(found.hit, found.depth): found.handle for found in episode.take(turns.render(turn)).shown}
            handles |= {
                found.handle: again[key] for found in exchange.shown if (key := (found.hit, found.depth)) in again
            }
        if not mistaken:
            raise _RejectedError("stage 2 rejected: no plausible mistake")
        if not (
            all(all(each.regions) for each in episode.exchanges)
            and rewards.is_correct(self._question, episode.answer())
        ):
            raise _RejectedError("stage 2 rejected: the mistake changes what follows")
        self._counts["stage 2: kept"] += 1
        if not rewards.keeps_format([exchange.text for exchange in episode.exchanges]):
            raise _RejectedError("stage 3 rejected: no usable thought")
        return episode, mistaken

    def _is_wrong(self, episode: Episode, turn: Turn) -> bool:
        toolbox = episode.toolbox
        if len(turn.calls) != 1 or not toolbox.is_new(turn.calls[0]) or not rewards.is_well_formed(turns.render(turn)):
            return False
        span = read_request(turn.calls[0].arguments, toolbox.case, toolbox.inquiry, toolbox.clock).span
        return span is not None and not rewards.touches(span, self._evidence) and not self._question.is_hit(span.middle)

    def _record(self, episode: Episode, mistaken: set[int]) -> dict[str, Any]:
        messages, written = list[dict[str, Any]](), 0
        for message in episode.messages:
            messages.append({"role": message.role, "content": message.content})
            if message.role == "assistant":
                messages[-1] |= {"mistake": True} if written in mistaken else {}
                written += 1
        return {"stage": 3 if mistaken else 1, "messages": messages}


def _renumbered(turn: Turn, handles: dict[int, int]) -> Turn:
    """A mistake's results take handles, so the later ones change."""

    def renumber(value: Any) -> Any:
        def moved(handle: re.Match[str]) -> str:
            if int(handle[1]) not in handles:
                raise _RejectedError("stage 2 rejected: the mistake changes what follows")
            return f"#{handles[int(handle[1])]}"

        return re.sub(r"#(\d{1,4})\b", moved, value) if isinstance(value, str) else value

    calls = (Call(call.name, {key: renumber(value) for key, value in call.arguments.items()}) for call in turn.calls)
    return Turn(renumber(turn.thought), tuple(calls), renumber(turn.answer))
