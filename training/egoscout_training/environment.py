"""The device's own tools on real libraries, with each question's observations computed once."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from egoscout.agent.ask import SCOUT_TOOLS, SCOUT_TURNS, Method, equip
from egoscout.agent.tools.arguments import Request
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.tools.toolset import Result, Tools
from egoscout.config import ServerSettings, Settings
from egoscout.memory import Memory
from egoscout.models.interfaces import Style
from egoscout.models.model_loader import Models
from egoscout.search.searcher import Searcher
from egoscout_training.questions.tasks import Task

OPEN_LIBRARIES, REMEMBERED_QUESTIONS = 64, 4096


class _RememberingTools(Tools):
    def __init__(self, results: dict[object, Result], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._results = results

    def rag(self, request: Request) -> Result:
        return self._once(super().rag, request)

    def video_seg(self, request: Request) -> Result:
        return self._once(super().video_seg, request)

    def frame_probe(self, request: Request) -> Result:
        return self._once(super().frame_probe, request)

    def _once(self, tool: Callable[[Request], Result], request: Request) -> Result:
        if (key := (tool.__name__, request)) not in self._results:
            self._results[key] = tool(request)
        return self._results[key]


class Environment:
    """Only a question's text, choices and time pass from here to the tools."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        # A policy is trained and scored on this machine's own tools, whatever a home server could add.
        settings = settings.model_copy(update={"server": ServerSettings(offload="never")})
        self.settings, self.models = settings, models or Models(settings)
        self._memories: OrderedDict[Path, Memory] = OrderedDict()
        self._results: OrderedDict[Task, dict[object, Result]] = OrderedDict()

    def memory(self, folder: Path) -> Memory:
        if folder not in self._memories:
            self._memories[folder] = Memory(folder, self.settings, self.models)
        self._memories.move_to_end(folder)
        if len(self._memories) > OPEN_LIBRARIES:
            # Not closed: a rollout may still hold it, and it closes with its last user.
            self._memories.popitem(last=False)
        return self._memories[folder]

    def method(self, task: Task, max_turns: int = SCOUT_TURNS) -> Method:
        return Method("model", SCOUT_TOOLS, max_turns, self.settings.ask.alpha, one_video=task.one_video)

    def toolbox(self, task: Task, style: Style | None, method: Method | None = None) -> Toolbox:
        results = self._results.setdefault(task, {})
        self._results.move_to_end(task)
        if len(self._results) > REMEMBERED_QUESTIONS:
            self._results.popitem(last=False)
        question, searcher = task.question, Searcher(self.memory(task.library).library, self.models)
        now, tools = question.asked_at.astimezone(self.settings.zone), partial(_RememberingTools, results)
        return equip(searcher, question.text, question.choices, now, method or self.method(task), style, tools)

    def forget(self, task: Task) -> None:
        self._results.pop(task, None)

    def close(self) -> None:
        while self._memories:
            self._memories.popitem()[1].close()
