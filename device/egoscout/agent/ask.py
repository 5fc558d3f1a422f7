"""From a question to an answer: choosing the policy and tools, and running the loop."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from egoscout.agent import loop
from egoscout.agent.conclusion import conclude
from egoscout.agent.policies.judging import JudgingPolicy
from egoscout.agent.policies.model import ModelPolicy
from egoscout.agent.policies.planner import Planner, Strategy
from egoscout.agent.question.amounts import as_amount_or_count
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.agent.question.sayings import as_sayings
from egoscout.agent.tools.arguments import Clock
from egoscout.agent.tools.judging_toolbox import JudgingToolbox
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.tools.toolset import Tools
from egoscout.agent.types import Answer, Step
from egoscout.agent.whereabouts import with_sightings
from egoscout.config import Settings, is_endpoint
from egoscout.errors import InputError
from egoscout.models.interfaces import Generator, Style
from egoscout.models.interfaces import style_of as style_of
from egoscout.models.offload.routing import PolicyLostError
from egoscout.search.meals import with_real_meal_time
from egoscout.search.searcher import Searcher
from egoscout.time import Span

SCOUT_TOOLS = ("rag", "video_seg", "frame_probe")
VIDEOSEEK_TOOLS = ("overview", "skim", "focus")
# Ego-R1's limit, since SCOUT states none, and VideoSeek's.
SCOUT_TURNS, VIDEOSEEK_TURNS = 9, 20


@dataclass(frozen=True)
class Method:
    """`model` is None for the planner. With `sheets`, overview and skim show their frames to the vision model."""

    model: str | None
    tools: tuple[str, ...]
    max_turns: int
    alpha: int
    sheets: bool = False
    one_video: bool = False
    strategy: Strategy = "recover"
    server_tools: tuple[str, ...] = ()
    """The tools of a large policy on the home server. Empty if the policy is not to be offloaded."""

    @classmethod
    def configured(cls, settings: Settings, policy: str | None = None, *, one_video: bool = False) -> "Method":
        ask = settings.ask
        named = (policy or ask.policy).strip()
        model = {"planner": None, "model": settings.models.policy}.get(named.lower(), named)
        is_path = "/" in named or named.lower().endswith(".gguf") or os.path.isdir(named)  # noqa: PTH112
        if model == named and not (is_endpoint(named) or is_path):
            raise InputError(f"There is no policy '{named[:60]}'. Use planner, model, a .gguf file, a folder or a URL.")
        is_small = model is not None and not is_endpoint(model)
        if is_small and ask.profile == "videoseek-paper":
            raise InputError("A local model has only SCOUT's tools. Use the planner or a URL with videoseek-paper.")
        tools, turns = {
            "default": (
                SCOUT_TOOLS if is_small else SCOUT_TOOLS + VIDEOSEEK_TOOLS,
                VIDEOSEEK_TURNS if one_video else SCOUT_TURNS,
            ),
            "scout-paper": (SCOUT_TOOLS, SCOUT_TURNS),
            "videoseek-paper": (VIDEOSEEK_TOOLS, VIDEOSEEK_TURNS),
        }[ask.profile]
        sheets = ask.profile == "videoseek-paper"
        method = cls(model, tools, ask.max_turns or turns, ask.alpha, sheets, one_video)
        server_tools = SCOUT_TOOLS + VIDEOSEEK_TOOLS if ask.profile == "default" else tools
        return replace(method, server_tools=server_tools) if named.lower() == "model" else method


def ask(
    searcher: Searcher,
    question: str,
    choices: tuple[str, ...],
    now: datetime,
    method: Method,
    on_step: Callable[[Step], None] | None = None,
) -> Answer:
    answer = _from_the_footage(searcher, question, choices, now, method, on_step)
    return answer if choices else with_sightings(answer, searcher, question, now, on_step)


def _from_the_footage(
    searcher: Searcher,
    question: str,
    choices: tuple[str, ...],
    now: datetime,
    method: Method,
    on_step: Callable[[Step], None] | None,
) -> Answer:
    searcher.models.server.wake()
    if (source := method.model) is None or read_inquiry(question, choices, now).kind == "request":
        return pursue(Planner(method.strategy), equip(searcher, question, choices, now, method), method, on_step)
    generator: Generator
    offloaded = searcher.models.for_questions.server_policy() if method.server_tools else None
    if offloaded and (offloaded.style == "full" or "rag" in method.tools):
        generator, style = offloaded, offloaded.style
        method = replace(method, tools=method.server_tools) if style == "full" else method
    else:
        generator = searcher.models.generator(source)
        style = style_of(generator, source)
    toolbox = equip(searcher, question, choices, now, method, style)
    if is_left_to_the_planner(toolbox, style):
        tools = SCOUT_TOOLS + VIDEOSEEK_TOOLS
        return _from_the_footage(searcher, question, choices, now, replace(method, model=None, tools=tools), on_step)
    policy = _WithPlannerInReserve(policy_of(generator, style))
    return pursue(policy, toolbox, method, on_step, policy_writes=style == "full")


def is_left_to_the_planner(toolbox: Toolbox, style: Style | None) -> bool:
    """A policy that points at one indexed moment cannot sum up, count, or search a video with no index."""
    inquiry = toolbox.inquiry
    is_about_many = inquiry.is_a_list or inquiry.kind == "count" or inquiry.is_habit
    needs_more = toolbox.tools.one_video or (is_about_many and not inquiry.choices)
    return inquiry.kind == "request" or (style in ("compact", "judging") and needs_more)


def policy_of(generator: Generator, style: Style | None) -> ModelPolicy | JudgingPolicy:
    if style == "judging":
        return JudgingPolicy(generator)
    return ModelPolicy(generator, small=style != "full", trained=style is not None)


class _WithPlannerInReserve:
    """When a policy is lost in mid-question, the planner goes on from its findings, and repeats none of its calls."""

    def __init__(self, policy: loop.Policy) -> None:
        self._policy = policy

    def turns(self, toolbox: Toolbox, limit: int) -> loop.Turns:
        turns, taken = self._policy.turns(toolbox, limit), 0
        try:
            turn = next(turns)
            while True:
                taken += 1
                turn = turns.send((yield turn))
        except StopIteration:
            return
        except PolicyLostError:
            yield from Planner().turns(toolbox, limit - taken)


def equip(
    searcher: Searcher,
    question: str,
    choices: tuple[str, ...],
    now: datetime,
    method: Method,
    style: Style | None = None,
    make_tools: Callable[..., Tools] = Tools,
) -> Toolbox:
    inquiry = read_inquiry(question, choices, now, one_video=method.one_video)
    inquiry = replace(inquiry, when=with_real_meal_time(inquiry.when, searcher.library, now))
    inquiry = as_sayings(as_amount_or_count(inquiry, searcher), searcher)
    origin = searcher.library.recordings.within(Span())[0].start if method.one_video else None
    tools = make_tools(searcher, inquiry, method.alpha, sheets=method.sheets, one_video=method.one_video)
    if style == "judging":
        return JudgingToolbox(tools, method.tools, Clock(now, origin))
    is_brief = method.model is not None and style != "full"
    return Toolbox(tools, method.tools, Clock(now, origin), brief=is_brief, compact=style == "compact")


def pursue(
    policy: loop.Policy,
    toolbox: Toolbox,
    method: Method,
    on_step: Callable[[Step], None] | None = None,
    *,
    policy_writes: bool = False,
) -> Answer:
    steps: list[Step] = []
    toolbox.tools.examiner.get_ready()
    running = loop.run(policy, toolbox, method.max_turns)
    while True:
        try:
            steps.append(next(running))
        except StopIteration as end:
            return conclude(toolbox, steps, end.value, policy_writes=policy_writes)
        if on_step:
            on_step(steps[-1])
