"""What the page reads: searches, days, words and earlier answers."""

from datetime import date
from typing import Annotated, Any

from pydantic import Field

from egoscout.journal.days import GAP_SECONDS
from egoscout.keeping.showing import NothingToShowError
from egoscout.memory import Memory
from egoscout.search.coverage import parts_by_day, recorded_seconds
from egoscout.search.excerpts import excerpt
from egoscout.search.moment import Moment
from egoscout.time import Span, at_offset, is_uncertain, merged
from egoscout.web.questions import shown_exchange

RESULTS = 24
MAX_LINES, LONGEST_READING_SECONDS = 5000, 7200

Instant = Annotated[float, Field(ge=0, le=1e10)]


def search(
    memory: Memory, text: str, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[dict[str, Any]]:
    return [vars(each) | {"excerpt": excerpt(each.text, text)} for each in memory.search(text, since, before, limit)]


def search_by_photo(
    memory: Memory, photo: bytes, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[Moment]:
    return memory.search_by_photo(photo, since, before, limit)


def calendar(memory: Memory) -> dict[str, Any]:
    """Each recorded day, and the stretches of recording in seconds since the epoch."""
    with memory.library.snapshot():
        days = parts_by_day(memory.library, memory.library.recordings.within(Span()))
    return {
        "days": [
            {
                "date": day,
                "seconds": recorded_seconds(parts),
                "uncertain": any(is_uncertain(part.recording.time_source) for part in parts),
            }
            for day, parts in days.items()
        ],
        "stretches": merged((part.span for parts in days.values() for part in parts), GAP_SECONDS),
    }


def day(memory: Memory, when: date) -> dict[str, Any]:
    found = memory.day(when)
    near = memory.recordings(found.chapters[0].start, found.chapters[-1].end) if found.chapters else []
    shown = {key for chapter in found.chapters for key in chapter.recording_ids}
    return vars(found) | {"recordings": [each for each in near if each.id in shown]}


def lines(memory: Memory, start: Instant, end: Instant, kind: str | None = None) -> list[dict[str, Any]]:
    """The words of a short time, each with the recording and offset at which it plays."""
    library, span = memory.library, Span(start, min(end, start + LONGEST_READING_SECONDS))
    with library.snapshot():
        found = [line for line in library.texts.within(span) if kind in (None, line.kind)][:MAX_LINES]
        own = map(library.recordings.get, {line.recording_id for line in found})
        played = {each.id: library.recordings.get(each.follows or each.id) for each in own}
    return [
        {
            "start": at_offset(line.start, recording.utc_offset),
            "kind": line.kind,
            "text": line.text,
            "speaker": line.speaker,
            "recording_id": recording.id,
            "offset": round(line.start - recording.start, 3),
        }
        for line in found
        for recording in [played[line.recording_id]]
    ]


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
