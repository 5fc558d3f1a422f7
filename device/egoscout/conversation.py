"""Questions that follow one another, and their saved answers."""

import json
import logging
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from pydantic import TypeAdapter, ValidationError

from egoscout.agent.ask import Method, ask
from egoscout.agent.followup import Earlier, follow_up
from egoscout.agent.question.reference import read_reference
from egoscout.agent.types import Answer, Step
from egoscout.errors import InputError, LibraryError
from egoscout.json_text import as_json
from egoscout.search.traces import Trace, TracingSearcher
from egoscout.store.library import Library
from egoscout.time import Span, offset_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exchange:
    """`understood` is the question in words that stand alone. `at` is the time of asking, if one was given."""

    id: str
    asked: datetime
    question: str
    understood: str
    at: datetime | None
    follows: str | None
    answer: Answer
    traces: list[Trace]
    things: list[str] = field(default_factory=list)
    """The keys of the registered things that it speaks of. It is erased with any of them."""


def converse(
    searcher: TracingSearcher,
    question: str,
    asked: datetime,
    at: datetime | None,
    follows: str | None,
    method: Method,
    on_step: Callable[[Step], None] | None,
) -> Exchange:
    """Only a question that refers to the earlier one follows it, and keeps its time of asking."""
    earlier = next((each for each in saved(searcher.library) if each.id == follows), None)
    if follows is not None and not earlier and read_reference(question, "", asked):
        raise InputError("The answer that this follows has been erased. Ask the question in full.")
    then = (at or (earlier and earlier.at) or asked).astimezone(asked.tzinfo)
    if earlier and (reference := read_reference(question, earlier.understood, then)):
        context, at = Earlier(earlier.understood, earlier.answer), then if at or earlier.at else None
        understood, answer = follow_up(searcher, reference, context, then, method, on_step)
    else:
        earlier = None
        understood, answer = question, ask(searcher, question, (), at or asked, method, on_step)
    for step in answer.steps:
        if step.looks and step.end:
            searcher.note_watched(Span(step.start.timestamp() if step.start else 0, step.end.timestamp()))
    return Exchange(
        id=secrets.token_hex(8),
        asked=asked,
        question=question,
        understood=understood,
        at=at,
        follows=earlier.id if earlier else None,
        answer=answer,
        traces=[*searcher.traces(), *(earlier.traces if earlier else ())],
        things=sorted(searcher.things.union(earlier.things if earlier else ())),
    )


@cache
def _format() -> TypeAdapter[Exchange]:
    return TypeAdapter(Exchange)


def saved(library: Library) -> list[Exchange]:
    """Oldest first."""
    exchanges = []
    for record in library.answers.records():
        try:
            exchanges.append(_format().validate_python(record))
        except ValidationError:
            log.warning("The saved answer %s is damaged, and is not shown. Ask it again.", record.get("id"))
    return exchanges


def sources(library: Library, traces: Iterable[Trace]) -> object:
    """What forgetting, retention or a corrected clock would change about the recordings that were read, or a name."""
    found = {trace.recording_id: library.recordings.find(trace.recording_id) for trace in traces}
    read = {key: (each.start if each else None, library.forgotten.offsets(key)) for key, each in found.items()}
    return read, library.people.forgotten_count()


def save(library: Library, exchange: Exchange, as_read: object) -> None:
    """Drops the answer if anything behind it was erased since `sources` gave `as_read`."""
    asked = exchange.asked.timestamp()
    try:
        with library.guarded(), library.transaction():
            is_orphan = exchange.follows is not None and exchange.follows not in library.answers.ids()
            is_stale = sources(library, exchange.traces) != as_read
            is_stale |= not {each.key for each in library.things.all()}.issuperset(exchange.things)
            is_forgotten = any(span.hides(asked, asked) for span in library.ranges.on_clock(offset_of(exchange.asked)))
            if not (is_orphan or is_stale or is_forgotten):
                library.answers.add(json.loads(as_json(exchange)))
    except LibraryError as error:
        log.warning("The answer is not saved. %s", error)


def delete(library: Library, exchange_id: str | None) -> None:
    """One answer with its follow-ups, or with None all of them."""
    with library.transaction():
        library.answers.erase(library.answers.ids() if exchange_id is None else [exchange_id])
        library.note_change()
    library.write_ledger()
    library.empty_log()
