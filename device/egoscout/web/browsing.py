"""What the page reads: searches, days, words and earlier answers."""

from datetime import date

from egoscout import Memory, Moment
from egoscout.search.excerpts import excerpt
from egoscout.viewing.listing import Calendar, TimedLine
from egoscout.viewing.playback import NothingToShowError
from egoscout.web.questions import shown_exchange
from egoscout.web.reading import Photo
from egoscout.web.shapes import DayWithRecordings, ListedAnswer, MomentWithExcerpt, Seconds, ShownExchange

RESULTS = 24


def search(
    memory: Memory, text: str, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[MomentWithExcerpt]:
    """The moments that best match some words, best first."""
    found = memory.search(text, since, before, limit)
    return [MomentWithExcerpt(**vars(each), excerpt=excerpt(each.text, text)) for each in found]


def search_by_photo(
    memory: Memory, photo: Photo, since: str | None = None, before: str | None = None, limit: int = RESULTS
) -> list[Moment]:
    """The moments that look most like the photo that is the body."""
    return memory.search_by_photo(photo, since, before, limit)


def calendar(memory: Memory) -> Calendar:
    """Each day that has a recording."""
    return memory.calendar()


def day(memory: Memory, when: date) -> DayWithRecordings:
    """One day on the wearer's clock, in chapters."""
    found = memory.day(when)
    near = memory.recordings(found.chapters[0].start, found.chapters[-1].end) if found.chapters else []
    shown = {key for chapter in found.chapters for key in chapter.recording_ids}
    return DayWithRecordings(**vars(found), recordings=[each for each in near if each.id in shown])


def lines(memory: Memory, start: Seconds, end: Seconds, kind: str | None = None) -> list[TimedLine]:
    """The words of at most two hours, given in seconds since the epoch."""
    return memory.lines(start, end, kind)


def answers(memory: Memory) -> list[ListedAnswer]:
    """The saved answers that open a conversation, newest first."""
    saved = memory.answers()
    kept = {each.id for each in saved}
    return [
        ListedAnswer(
            id=each.id, question=each.understood, asked=each.asked, found=each.answer.found, outcome=each.answer.outcome
        )
        for each in reversed(saved)
        if each.follows not in kept
    ]


def conversation(memory: Memory, exchange_id: str) -> list[ShownExchange]:
    """An answer and its follow-ups, in order."""
    thread: dict[str | None, ShownExchange] = {}
    for each in memory.answers():
        if each.id == exchange_id or each.follows in thread:
            thread[each.id] = shown_exchange(each, memory.settings.zone)
    if not thread:
        raise NothingToShowError("That answer has been erased. Ask the question again.")
    return list(thread.values())
