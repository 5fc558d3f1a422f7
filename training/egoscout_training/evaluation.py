"""Scoring a policy as the device runs it, on questions that it was not trained on."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from egoscout.agent import decisions, loop, turns
from egoscout.agent.ask import Method, is_left_to_the_planner, policy_of, pursue, style_of
from egoscout.agent.decisions import Decision
from egoscout.agent.findings import Finding
from egoscout.agent.policies.planner import Planner
from egoscout.agent.tools.judging_toolbox import FIRST_RESULTS
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Call, Turn
from egoscout.agent.types import Answer, Step
from egoscout.evaluation.questions import Question
from egoscout.evaluation.replies import Grade
from egoscout.evaluation.report import Figure, figure_of
from egoscout.evaluation.scoring import Scores, middle, score_answer
from egoscout.models.cache import identity
from egoscout.models.interfaces import Generator, Message, Style
from egoscout_training.environment import Environment
from egoscout_training.episode import region_of
from egoscout_training.evidence_teacher import A_LEAD, NO_LEAD
from egoscout_training.journal import Journal
from egoscout_training.questions.tasks import Task
from egoscout_training.remembering import RememberingTools
from egoscout_training.rewards import grade_of, is_well_formed, keeps_format

MEASURES = (
    "format",
    "right",
    "wrong",
    "net",
    "accuracy",
    "first citation",
    "declined",
    "recovery",
    "leaves wrong",
    "stays on right",
    "turns",
    "reader calls",
    "seconds",
)
_FORCED_STEPS = 2

Grader = Callable[[Question, Answer], Grade]


def sampled(tasks: Sequence[Task], per_group: int, seed: int) -> list[Task]:
    """A smaller sample is part of a larger one, so a slow policy is scored on questions that the others had too."""
    groups: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        groups[task.group].append(task)
    return [task for own in groups.values() for task in random.Random(seed).sample(own, len(own))[: per_group or None]]


def evaluate(
    environment: Environment, policy: str, tasks: Sequence[Task], journal: Journal, *, recovery: bool = True
) -> list[Figure]:
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for task, scores in zip(tasks, score(environment, policy, tasks, journal, recovery=recovery), strict=True):
        for measure, value in scores.items():
            values[task.group, measure].append(float(value))
    label = label_of(environment, policy)
    return [figure_of(label, group, measure, own) for (group, measure), own in values.items()]


def score(
    environment: Environment, policy: str, tasks: Sequence[Task], journal: Journal, *, recovery: bool,
    grader: Grader = grade_of,
) -> list[Scores]:  # fmt: skip
    """For each question. The trials of `recovery` force a first result on the policy, and take as long again."""
    model = Method.configured(environment.settings, policy).model
    setup = (identity(model) if model else None, environment.settings.models, environment.settings.ask, MEASURES)
    scored = []
    for task in tqdm(tasks, desc=f"Scoring {label_of(environment, policy)}", mininterval=10):
        trials, scores = _Trials(environment, policy, task, grader), Scores()
        for trial in (trials.asked, trials.forced)[: 1 + recovery]:
            scores |= journal.once((setup, trial.__name__, task.question, environment.about(task)), trial)
        scored.append(scores)
    return scored


def means(scored: Sequence[Scores]) -> Scores:
    """Each measure over the questions that count towards it."""
    values = {measure: [scores[measure] for scores in scored if measure in scores] for measure in MEASURES}
    return {measure: statistics.fmean(own) for measure, own in values.items() if own}


def label_of(environment: Environment, policy: str) -> str:
    model = Method.configured(environment.settings, policy).model
    return Path(model).stem if model and model.lower().endswith(".gguf") else identity(model or "planner")


class _Watched:
    """Writes the `forced` turns and then the model's own, `most` at most, and remembers both."""

    runs_on = "a wrapper"

    def __init__(self, generator: Generator, style: Style | None) -> None:
        self._generator, self._style = generator, style
        self._known: dict[object, str] = {}
        self.begin()

    def begin(self, forced: Sequence[Turn] = (), *, free: bool = False, most: int | None = None) -> None:
        self._forced, self._free, self._most = list(map(turns.render, forced)), free, most
        if self._style == "judging":  # Code makes its search.
            handles = (turns.cited(turn.calls[0].arguments["moment"])[0] for turn in forced[1:])
            self._forced = [decisions.render(Decision("read", handle, thought=A_LEAD)) for handle in handles]
        self.written: list[str] = []

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        if self._forced:
            return self._forced.pop(0)
        is_lost = self._free and not all(is_well_formed(text, self._style) for text in self.written)
        if len(self.written) == self._most or is_lost:
            declining = decisions.render(Decision("decline", thought=NO_LEAD))
            return declining if self._style == "judging" else turns.render(Turn("I stop.", answer=turns.NOT_FOUND))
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
    def __init__(self, environment: Environment, policy: str, task: Task, grader: Grader) -> None:
        self._environment, self._task, self._question, self._grader = environment, task, task.question, grader
        self._method = Method.configured(environment.settings, policy, one_video=task.one_video)

    @cached_property
    def _model(self) -> tuple[_Watched | None, Style | None]:
        """None for the planner, and for a question that the device would leave to it."""
        if not (source := self._method.model):
            return None, None
        style = style_of(generator := self._environment.models.generator(source), source)
        if is_left_to_the_planner(self._environment.toolbox(self._task, style, self._method), style):
            self._method = Method.configured(self._environment.settings, "planner", one_video=self._task.one_video)
            return None, None
        return _Watched(generator, style), style

    def _toolbox(self) -> Toolbox:
        _, style = self._model
        return self._environment.toolbox(self._task, style, self._method)

    def _ask(
        self, toolbox: Toolbox, forced: Sequence[Turn] = (), *, free: bool = False, most: int | None = None
    ) -> Answer:
        watched, style = self._model
        if not watched:
            return pursue(_ForcedPlanner(forced), toolbox, self._method)
        watched.begin(forced, free=free, most=most)
        return pursue(policy_of(watched, style), toolbox, self._method, policy_writes=style == "full")

    def asked(self) -> Scores:
        """Timed with the model loaded, and each result at what it first cost. Then asked again with no grammar."""
        (watched, style), toolbox, began = self._model, self._toolbox(), time.perf_counter()
        answer, tools = self._ask(toolbox), toolbox.tools
        assert isinstance(tools, RememberingTools)
        scores = score_answer(self._question, answer, with_choices=bool(self._question.choices))
        scores |= {"seconds": time.perf_counter() - began + tools.seconds_saved, "reader calls": tools.reader_calls}
        scores |= {name: self._grader(self._question, answer) == name for name in ("right", "wrong")}
        scores["net"] = scores["right"] - scores["wrong"]
        if watched:
            self._ask(self._toolbox(), free=True)
            scores["format"] = keeps_format(watched.written, style)
        return {name: value for name, value in scores.items() if name in MEASURES}

    def forced(self) -> Scores:
        (_, style), is_hit, scores = self._model, self._question.is_hit, {}
        for lead, forced in _forced_starts(self._toolbox(), self._task, keywords=style != "compact"):
            if is_hit(lead.hit.span.middle):
                # A turn of format 1 is slow, and the first tells.
                answer = self._ask(self._toolbox(), forced, most=None if style == "judging" else 1)
                scores["stays on right"] = float(_stays(answer, lead))
            else:
                answer = self._ask(self._toolbox(), forced)
                scores["leaves wrong"] = not _stays(answer, lead)
                scores["recovery"] = answer.found and is_hit(middle(answer.evidence[0]))
        return scores


def _forced_starts(toolbox: Toolbox, task: Task, *, keywords: bool) -> Iterator[tuple[Finding, list[Turn]]]:
    """Two openings: a search, then watching its best right result, or its best wrong one."""
    if not task.question.evidence or "rag" not in toolbox.names:
        return
    search = Turn("I search the index.", (Call("rag", {"keywords": toolbox.inquiry.topic} if keywords else {}),))
    listed = toolbox.run(search.calls[0]).findings[:FIRST_RESULTS]
    for is_right in (True, False):
        if lead := next((each for each in listed if task.question.is_hit(each.hit.span.middle) == is_right), None):
            watch = Call("video_seg", {"moment": f"#{lead.handle}"})
            yield lead, [search, Turn(f"I watch #{lead.handle}.", (watch,))]


def _looks_at_other_times(step: Step) -> bool:
    return step.arguments.get("part") == "later" or (step.tool == "rag" and bool({"start", "end"} & {*step.arguments}))


def _stays(answer: Answer, lead: Finding) -> bool:
    """Whether the move after the forced watch looks at the same place again, or answers from it.

    A look at the time before or after the result is neither staying nor leaving, so the move after that counts.
    """
    place = lead.region.widened(loop.NEIGHBOUR_GAP_SECONDS)
    step = next(step for step in answer.steps[_FORCED_STEPS:] if not _looks_at_other_times(step))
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
