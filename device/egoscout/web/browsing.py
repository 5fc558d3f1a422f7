"""What the page reads: searches, days, words and earlier answers."""

from datetime import date
from typing import Annotated, Any

from pydantic import Field

from egoscout.memory import Memory
from egoscout.search.excerpts import excerpt
from egoscout.search.moment import Moment
from egoscout.viewing.listing import Calendar, TimedLine
from egoscout.viewing.playback import NothingToShowError
from egoscout.web.questions import shown_exchange

RESULTS = 24

Instant = Annotated[float, Field(ge=0, le=1e10)]


def search(
    memory: Memory, text: str, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[dict[str, Any]]:
    return [vars(each) | {"excerpt": excerpt(each.text, text)} for each in memory.search(text, since, before, limit)]


def search_by_photo(
    memory: Memory, photo: bytes, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[Moment]:
    return memory.search_by_photo(photo, since, before, limit)


def calendar(memory: Memory) -> Calendar:
    return memory.calendar()


def day(memory: Memory, when: date) -> dict[str, Any]:
    found = memory.day(when)
    near = memory.recordings(found.chapters[0].start, found.chapters[-1].end) if found.chapters else []
    shown = {key for chapter in found.chapters for key in chapter.recording_ids}
    return vars(found) | {"recordings": [each for each in near if each.id in shown]}


def lines(memory: Memory, start: Instant, end: Instant, kind: str | None = None) -> list[TimedLine]:
    return memory.lines(start, end, kind)


def answers(memory: Memory) -> list[dict[str, Any]]:
    """Those that open a conversation, newest first."""
    saved = memory.answers()
    kept = {each.id for each in saved}
    return [
        {
            "id": each.id,
            "question": each.understood,
            "asked": each.asked,
            "found": each.answer.found,
            "outcome": each.answer.outcome,
        }
        for each in reversed(saved)
        if each.follows not in kept
    ]


def conversation(memory: Memory, exchange_id: str) -> list[dict[str, Any]]:
    """An answer and its follow-ups, in order."""
    thread: dict[str | None, dict[str, Any]] = {}
    for each in memory.answers():
        if each.id == exchange_id or each.follows in thread:
            thread[each.id] = shown_exchange(each, memory.settings.zone)
    if not thread:
        raise NothingToShowError("That answer has been erased. Ask the question again.")
    return list(thread.values())
