"""Scoring a policy as the device runs it, on questions that it was not trained on."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from egoscout.agent import loop, turns
from egoscout.agent.ask import Method, policy_of, pursue, style_of
from egoscout.agent.findings import Finding
from egoscout.agent.policies.planner import Planner
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Call, Turn
from egoscout.agent.types import Answer
from egoscout.evaluation.report import Figure, figure_of
from egoscout.evaluation.scoring import Scores, middle, score_answer
from egoscout.models.cache import identity
from egoscout.models.interfaces import Generator, Message, Style
from egoscout_training.environment import Environment
from egoscout_training.episode import region_of
from egoscout_training.journal import Journal
from egoscout_training.questions.tasks import Task
from egoscout_training.rewards import is_well_formed, keeps_format

MEASURES = (
    "format",
    "accuracy",
    "first citation",
    "declined",
    "recovery",
    "leaves wrong",
    "stays on right",
    "turns",
    "seconds",
)
_GIVING_UP = turns.render(Turn("I stop.", answer=turns.NOT_FOUND))


def sampled(tasks: Sequence[Task], per_group: int, seed: int) -> list[Task]:
    """A smaller sample is part of a larger one, so a slow policy is scored on questions that the others had too."""
    groups: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        groups[task.group].append(task)
    return [task for own in groups.values() for task in random.Random(seed).sample(own, len(own))[: per_group or None]]


def evaluate(
    environment: Environment, policy: str, tasks: Sequence[Task], journal: Journal, *, recovery: bool = True
) -> list[Figure]:
    """The trials of `recovery` force a first result on the policy, and take as long again."""
    model = Method.configured(environment.settings, policy).model
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    label = Path(model).stem if model and model.lower().endswith(".gguf") else identity(model or "planner")
    setup = (identity(model) if model else None, environment.settings.models, environment.settings.ask)
    for task in tqdm(tasks, desc=f"Scoring {label}", mininterval=10):
        trials = _Trials(environment, policy, task)
        for trial in (trials.asked, trials.forced)[: 1 + recovery]:
            for measure, value in journal.once(
                (setup, trial.__name__, task.question, task.library.name), trial
            ).items():
                values[task.group, measure].append(float(value))
    return [figure_of(label, group, measure, own) for (group, measure), own in values.items()]


class _Watched:
    """Writes the `forced` turns and then the model's own, `most` at most, and remembers both."""

    runs_on = "a wrapper"

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._known: dict[object, str] = {}
        self.begin()

    def begin(self, forced: Sequence[Turn] = (), *, free: bool = False, most: int | None = None) -> None:
        self._forced, self._free, self._most = list(map(turns.render, forced)), free, most
        self.written: list[str] = []

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        if self._forced:
            return self._forced.pop(0)
        if len(self.written) == self._most or (self._free and not all(map(is_well_formed, self.written))):
            return _GIVING_UP
        grammar = None if self._free else grammar
        if (key := (*messages, grammar)) not in self._known:
            corrections = getattr(self._generator, "corrections", None)
            self._known[key] = self._generator.generate(messages, max_tokens, grammar)
            # Where the grammar changed nothing, the model would have written the same without it.
            if corrections == getattr(self._generator, "corrections", 0):
                self._known[(*messages, None)] = self._known[key]
        self.written.append(self._known[key])
        return self.written[-1]


class _Trials:
    def __init__(self, environment: Environment, policy: str, task: Task) -> None:
        self._environment, self._task, self._question = environment, task, task.question
        self._method = Method.configured(environment.settings, policy, one_video=task.one_video)

    @cached_property
    def _model(self) -> tuple[_Watched | None, Style | None]:
        if not (source := self._method.model):
            return None, None
        generator = self._environment.models.generator(source)
        return _Watched(generator), style_of(generator, source)

    def _ask(self, forced: Sequence[Turn] = (), *, free: bool = False, most: int | None = None) -> Answer:
        watched, style = self._model
        toolbox = self._environment.toolbox(self._task, style, self._method)
        if not watched:
            return pursue(_ForcedPlanner(forced), toolbox, self._method)
        watched.begin(forced, free=free, most=most)
        return pursue(policy_of(watched, style), toolbox, self._method, policy_writes=style == "full")

    def asked(self) -> Scores:
        """Timed with the model loaded and no observation remembered. Then asked again with no grammar."""
        watched, _ = self._model
        self._environment.forget(self._task)
        began = time.perf_counter()
        scores = score_answer(self._question, self._ask(), with_choices=bool(self._question.choices))
        scores["seconds"] = time.perf_counter() - began
        if watched:
            self._ask(free=True)
            scores["format"] = keeps_format(watched.written)
        return {name: value for name, value in scores.items() if name in MEASURES}

    def forced(self) -> Scores:
        (_, style), is_hit, scores = self._model, self._question.is_hit, {}
        toolbox = self._environment.toolbox(self._task, style, self._method)
        for lead, forced in _forced_starts(toolbox, self._task, keywords=style != "compact"):
            if is_hit(lead.hit.span.middle):
                scores["stays on right"] = float(_stays(self._ask(forced, most=1), lead))
            else:
                answer = self._ask(forced)
                scores["leaves wrong"] = not _stays(answer, lead)
                scores["recovery"] = answer.found and is_hit(middle(answer.evidence[0]))
        return scores


def _forced_starts(toolbox: Toolbox, task: Task, *, keywords: bool) -> Iterator[tuple[Finding, list[Turn]]]:
    """Two openings: a search, then watching its best right result, or its best wrong one."""
    if not task.question.evidence or "rag" not in toolbox.names:
        return
    search = Turn("I search the index.", (Call("rag", {"keywords": toolbox.inquiry.topic} if keywords else {}),))
    listed = toolbox.run(search.calls[0]).findings
    for is_right in (True, False):
        if lead := next((each for each in listed if task.question.is_hit(each.hit.span.middle) == is_right), None):
            watch = Call("video_seg", {"moment": f"#{lead.handle}"})
            yield lead, [search, Turn(f"I watch #{lead.handle}.", (watch,))]


def _stays(answer: Answer, lead: Finding) -> bool:
    """Whether the move after the forced watch looks at the same place again, or answers from it."""
    place, step = lead.region.widened(loop.NEIGHBOUR_GAP_SECONDS), answer.steps[2]
    if step.tool == "answer":
        return answer.found and place.start <= middle(answer.evidence[0]) <= place.end
    region = region_of(step)
    return step.tool != "rag" and region is not None and place.start <= region.middle <= place.end


class _ForcedPlanner:
    def __init__(self, forced: Sequence[Turn]) -> None:
        self._forced = forced

    def turns(self, toolbox: Toolbox, limit: int) -> loop.Turns:
        for turn in self._forced:  # noqa: UP028 (a list cannot be sent observations)
            yield turn
        yield from Planner().turns(toolbox, limit - len(self._forced))
