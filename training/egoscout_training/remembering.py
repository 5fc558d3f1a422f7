"""Tools that compute each result once, so that a rollout costs little more than the policy's own writing."""

import hashlib
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from egoscout.agent.answer.verifier import Heads, Verifier
from egoscout.agent.tools.arguments import Request
from egoscout.agent.tools.toolset import Result, Tools
from egoscout.evaluation.caching import SharedModels
from egoscout.models.interfaces import Reader, Reply


@dataclass(frozen=True)
class Computed:
    """A tool's result, with what it cost when it was computed."""

    value: Any
    reader_calls: int
    seconds: float


class Results:
    """Kept in a file where one is named, so that they outlast a stage. They quote the libraries, so it is private."""

    def __init__(self, path: Path | None = None) -> None:
        if path:
            path.touch(mode=0o600)
        self._db = Database(path) if path else Database(memory=True)
        # A result that a crash loses is only computed again.
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("PRAGMA busy_timeout = 60000")
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS results (question BLOB, call BLOB, value BLOB, PRIMARY KEY (question, call))"
        )

    def once(self, question: object, call: object, compute: Callable[[], Computed]) -> Computed:
        """`question` and `call` must print all that the result depends on."""
        key = [_digest(question), _digest(call)]
        if not (row := self._db.execute("SELECT value FROM results WHERE question = ? AND call = ?", key).fetchone()):
            row = [pickle.dumps(compute())]
            with self._db.atomic():
                self._db.execute("REPLACE INTO results VALUES (?, ?, ?)", [*key, row[0]])
        found: Computed = pickle.loads(row[0])
        return found

    def forget(self, question: object) -> None:
        with self._db.atomic():
            self._db.execute("DELETE FROM results WHERE question = ?", [_digest(question)])

    def close(self) -> None:
        self._db.close()


def _digest(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode(errors="replace")).digest()


class CountingModels(SharedModels):
    """Counts the calls to the reader of words. The tools count their own looks at pictures."""

    readings = 0

    @cached_property
    def reader(self) -> Reader:
        return _CountingReader(self._models.reader, self)


class _CountingReader:
    def __init__(self, reader: Reader, counter: CountingModels) -> None:
        self._reader, self._counter = reader, counter
        self.runs_on, self.context_characters = reader.runs_on, reader.context_characters

    def replies(self, prompt: str, count: int) -> list[Reply]:
        self._counter.readings += 1
        return self._reader.replies(prompt, count)

    def weigh(self, prompt: str, openings: Sequence[str]) -> list[float]:
        self._counter.readings += 1
        return self._reader.weigh(prompt, openings)


@dataclass(frozen=True)
class Source:
    """Where one question's results come from. `tools` gives the real ones, which all its episodes share."""

    results: Results
    question: object
    tools: Callable[[], Tools]
    heads: Heads


class RememberingTools(Tools):
    """One episode's tools. They count what the episode would have cost with nothing remembered."""

    def __init__(self, source: Source, *arguments: Any, **options: Any) -> None:
        def verifier(_: object) -> Verifier:
            return Verifier(source.heads, lambda: self._setting)

        super().__init__(*arguments, make_verifier=verifier, **options)
        self._source = source
        self.reader_calls = 0
        self.seconds_saved = 0.0

    @cached_property
    def _setting(self) -> Any:
        return self._once("setting", lambda tools: tools.words.setting())

    def rag(self, request: Request) -> Result:
        return self._result(Tools.rag, replace(request, text=request.text or self._default_words(request)))

    def video_seg(self, request: Request) -> Result:
        return self._result(Tools.video_seg, request)

    def frame_probe(self, request: Request) -> Result:
        return self._result(Tools.frame_probe, request)

    def _default_words(self, request: Request) -> str:
        return self.inquiry.topic if request.level == "moment" else ""

    def _result(self, tool: Callable[[Tools, Request], Result], request: Request) -> Result:
        # A handle only tells in which order an episode came upon its findings.
        parent = request.parent and replace(request.parent, handle=0, lead=0)
        result: Result = self._once((tool.__name__, replace(request, parent=parent)), lambda own: tool(own, request))
        return result

    def _once(self, call: object, work: Callable[[Tools], Any]) -> Any:
        began, source = time.perf_counter(), self._source
        if self.examiner.reader:
            # A large reader's judgement depends on all that this episode has shown it.
            computed = _measured(self, work)
        else:
            computed = source.results.once(source.question, call, lambda: _measured(self._searched(call), work))
        self.reader_calls += computed.reader_calls
        self.seconds_saved += computed.seconds - (time.perf_counter() - began)
        return computed.value

    def _searched(self, call: object) -> Tools:
        """Every finding is weighed against the question's own search, so tools that are new have to make it first."""
        tools = self._source.tools()
        if isinstance(call, tuple) and call[0] != "rag" and not tools.has_searched:
            tools.rag(Request("", None, None, "", "moment"))
        return tools


def _measured(tools: Tools, work: Callable[[Tools], Any]) -> Computed:
    models = tools.searcher.models

    def calls() -> int:
        assert isinstance(models, CountingModels)
        return models.readings + tools.pictures.looks

    before, began = calls(), time.perf_counter()
    value = work(tools)
    return Computed(value, calls() - before, time.perf_counter() - began)
