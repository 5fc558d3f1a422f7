"""Answering from the page: one question at a time, each step sent as a line of JSON as it happens."""

import asyncio
import logging
import re
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from egoscout import Step
from egoscout.conversation import Exchange
from egoscout.errors import ScoutError, first_line
from egoscout.json_text import as_json
from egoscout.web.aloud import for_the_ear
from egoscout.web.endpoints import OpenMemory
from egoscout.web.headlines import headline_and_detail
from egoscout.web.reading import Sound
from egoscout.web.shapes import AnswerEvent, ErrorEvent, Heard, Lead, Question, ShownExchange, ShownStep, StepEvent

log = logging.getLogger(__name__)

MAX_WAITING = 4
JSON_LINES = "application/x-ndjson"
# Text from footage cannot pose as a handle, so only the toolbox writes lines that start like this.
_LEAD = re.compile(r"^#(\d+) \w+ (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:\((matches|weak)\)|to \w+ \S+ \S+) ?(.*)", re.M)

Event = StepEvent | AnswerEvent | Exception


class _CancelledError(Exception):
    pass


def shown_step(step: Step, zone: tzinfo) -> ShownStep:
    """The times in an observation are in the configured zone."""
    leads = [
        Lead(handle=int(handle), at=datetime.fromisoformat(at).replace(tzinfo=zone), fits=fit != "weak", text=text)
        for handle, at, fit, text in _LEAD.findall(step.observation)
    ]
    return ShownStep(**vars(step), leads=leads)


def shown_exchange(exchange: Exchange, zone: tzinfo) -> ShownExchange:
    steps = [shown_step(step, zone) for step in exchange.answer.steps]
    headline, detail = headline_and_detail(exchange.answer)
    fields: dict[str, Any] = vars(exchange) | vars(exchange.answer) | {"steps": steps}
    del fields["answer"], fields["traces"], fields["things"]
    return ShownExchange(**fields, headline=headline, detail=detail, spoken=for_the_ear(exchange.answer))


class Questions:
    """One thread owns the speech, vision and language models, which cannot serve two callers."""

    def __init__(self, open_memory: OpenMemory) -> None:
        self._open_memory = open_memory
        self._thread = ThreadPoolExecutor(1, "questions")
        self._waiting: set[threading.Event] = set()

    def warm_up(self) -> None:
        def load() -> None:
            # The first question meets the same trouble, and reports it.
            with suppress(ScoutError), self._open_memory() as memory:
                memory.warm_up()

        self._thread.submit(load)

    def close(self) -> None:
        for cancelled in list(self._waiting):
            cancelled.set()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def is_busy(self) -> bool:
        return bool(self._waiting)

    def in_turn(self, question: Callable[[], list[str]]) -> list[str] | None:
        """For a question from the command line. None if one from the page is under way."""
        if self.is_busy():
            return None
        self._waiting.add(turn := threading.Event())
        try:
            return self._thread.submit(question).result()
        finally:
            self._waiting.discard(turn)

    def _require_room(self) -> None:
        if len(self._waiting) >= MAX_WAITING:
            raise HTTPException(429, f"{MAX_WAITING} questions are waiting already. Ask again when one is answered.")

    async def hear(self, sound: Sound) -> Heard:
        """The words in a recording of at most 60 s, by this device's own speech model. Nothing is asked or kept."""

        def listen() -> str:
            with self._open_memory() as memory:
                return memory.hear(sound)

        self._require_room()
        self._waiting.add(turn := threading.Event())
        try:
            return Heard(await asyncio.wrap_future(self._thread.submit(listen)))
        finally:
            self._waiting.discard(turn)

    async def ask(self, request: Request, asked: Question) -> Response:
        """Sends a line of JSON for each step, then one for the answer, which is saved.

        Closing the connection cancels the question, at the end of its current step.
        """
        self._require_room()
        loop, events, cancelled = asyncio.get_running_loop(), asyncio.Queue[Event](), threading.Event()

        def emit(event: Event) -> None:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(events.put_nowait, event)

        async def cancel_on_leaving() -> None:
            await request.receive()
            cancelled.set()
            self._waiting.discard(cancelled)
            events.put_nowait(HTTPException(400, "The question was cancelled."))

        self._waiting.add(cancelled)
        self._thread.submit(self._answer, asked, emit, cancelled)
        watching = asyncio.create_task(cancel_on_leaving())
        # The status waits for the first step, so that a bad question gets a 4xx.
        first = await events.get()
        watching.cancel()
        if isinstance(first, Exception):
            raise first
        return StreamingResponse(self._lines(first, events, cancelled), media_type=JSON_LINES)

    async def _lines(
        self, event: Event, events: "asyncio.Queue[Event]", cancelled: threading.Event
    ) -> AsyncIterator[str]:
        try:
            while isinstance(event, StepEvent):
                yield as_json(event) + "\n"
                event = await events.get()
            yield as_json(ErrorEvent(_explained(event)) if isinstance(event, Exception) else event) + "\n"
        finally:
            cancelled.set()
            self._waiting.discard(cancelled)

    def _answer(self, asked: Question, emit: Callable[[Event], None], cancelled: threading.Event) -> None:
        def on_step(step: Step) -> None:
            if cancelled.is_set():
                raise _CancelledError
            emit(StepEvent(shown_step(step, memory.settings.zone)))

        try:
            if not cancelled.is_set():
                with self._open_memory() as memory:
                    exchange = memory.converse(asked.question, asked.at, follows=asked.follows, on_step=on_step)
                    emit(AnswerEvent(shown_exchange(exchange, memory.settings.zone)))
        except Exception as error:  # Whatever it is, the request that waits must hear of it.
            emit(error)
        finally:
            self._waiting.discard(cancelled)


def _explained(error: Exception) -> str:
    if isinstance(error, ScoutError):
        return str(error)
    log.warning("A question failed: %s: %s.", type(error).__name__, first_line(error))
    return f"The question failed: {first_line(error)}. Ask it again."
