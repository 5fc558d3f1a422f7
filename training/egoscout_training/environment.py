"""The device's own tools on real libraries, with each question's observations computed once."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from egoscout.agent.answer.verifier import Heads, Verifier, fitted_heads
from egoscout.agent.ask import SCOUT_TOOLS, SCOUT_TURNS, Method, equip
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.tools.toolset import Tools
from egoscout.config import ServerSettings, Settings
from egoscout.memory import Memory
from egoscout.models.interfaces import Style
from egoscout.models.model_loader import Models
from egoscout.search.searcher import Searcher
from egoscout_training.questions.tasks import Task
from egoscout_training.remembering import CountingModels, RememberingTools, Results, Source

OPEN_LIBRARIES, OPEN_QUESTIONS = 128, 64
_VERSION = version("egoscout")

Key = TypeVar("Key")
Value = TypeVar("Value")


class Environment:
    """Only a question's text, choices and time pass from here to the tools."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        # A policy is trained and scored on this machine's own tools, whatever a home server could add.
        settings = settings.model_copy(update={"server": ServerSettings(offload="never")})
        self.settings, self.models = settings, models or Models(settings)
        self._counting = CountingModels(settings, self.models)
        self._memories: OrderedDict[Path, Memory] = OrderedDict()
        self._tools: OrderedDict[object, Tools] = OrderedDict()
        self._results = Results()

    def keep_results_in(self, path: Path) -> None:
        self._results.close()
        self._results = Results(path)

    def memory(self, folder: Path) -> Memory:
        # One that is dropped is not closed: a rollout may still hold it, and it closes with its last user.
        return _recent(self._memories, folder, lambda: Memory(folder, self.settings, self.models), OPEN_LIBRARIES)

    def method(self, task: Task, max_turns: int = SCOUT_TURNS) -> Method:
        return Method("model", SCOUT_TOOLS, max_turns, self.settings.ask.alpha, one_video=task.one_video)

    def heads(self, task: Task) -> Heads:
        """The verifier's weights for this question."""
        return fitted_heads()

    def toolbox(self, task: Task, style: Style | None, method: Method | None = None) -> Toolbox:
        question, searcher = task.question, Searcher(self.memory(task.library).library, self._counting)
        now, heads, about = question.asked_at.astimezone(self.settings.zone), self.heads(task), self.about(task)
        equipped = partial(equip, searcher, question.text, question.choices, now, method or self.method(task), style)

        def real_tools() -> Tools:
            return equipped(partial(Tools, make_verifier=partial(Verifier, heads))).tools

        source = Source(self._results, about, lambda: _recent(self._tools, about, real_tools, OPEN_QUESTIONS), heads)
        return equipped(partial(RememberingTools, source))

    def about(self, task: Task) -> tuple[object, ...]:
        """All that the tools' results for this question depend on."""
        question, outline, settings = task.question, self.memory(task.library).outline(), self.settings
        library = str(task.library), outline.revision, outline.recordings, outline.pending
        models = [self.models.source(role) for role in ("image", "text", "reranker", "reader", "vision")]
        weights = sum(head.bias for head in self.heads(task).values())
        tools = _VERSION, weights, *models, settings.ask.alpha, settings.ask.profile, str(settings.zone), task.one_video
        return question.text, question.choices, question.asked_at.timestamp(), *library, *tools

    def forget(self, task: Task) -> None:
        self._results.forget(about := self.about(task))
        self._tools.pop(about, None)

    def close(self) -> None:
        self._tools.clear()
        while self._memories:
            self._memories.popitem()[1].close()
        self._results.close()
        self._results = Results()


def _recent(kept: OrderedDict[Key, Value], key: Key, make: Callable[[], Value], most: int) -> Value:
    if key not in kept:
        kept[key] = make()
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)
    return kept[key]
