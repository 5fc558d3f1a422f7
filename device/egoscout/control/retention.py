"""Erasing what is older than index.keep_days. Unlike forgetting, a longer retention brings it back."""

import logging

from egoscout.period import Period
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

log = logging.getLogger(__name__)


def expiring(library: Library, kept_since: float) -> list[StoredRecording]:
    return [each for each in library.recordings.within(Span(end=kept_since)) if each.span.end < kept_since]


def expire(library: Library, kept_since: float) -> None:
    with library.transaction():
        answers = library.answers.asked_in(Period(Span(end=kept_since)))
        if expired := expiring(library, kept_since):
            log.warning("Erasing %d recordings that are older than index.keep_days allows.", len(expired))
        for each in expired:
            answers |= library.answers.drawn_from(each, Span())
            library.recordings.remove(each.id)
        if answers or expired:
            library.answers.erase(answers)
            library.note_erasing()
