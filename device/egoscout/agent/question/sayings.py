"""A bare "What did the nurse say?" names no matter, so its answer is that person's own words."""

import re
from dataclasses import replace

from egoscout.agent.question import people
from egoscout.agent.question.inquiry import Inquiry
from egoscout.search.lexicon import Lexicon
from egoscout.search.searcher import TEXT_GAP_SECONDS, Searcher
from egoscout.search.words import terms
from egoscout.store.texts import StoredLine
from egoscout.time import Span

_BARE = (
    r"(?i)what (?:did|has|was) (.+?) (?:say|said|saying|tell|told|talk|talking)(?: about| to)?(?: me| us)?(?: last)?\W*"
)
LATEST_MENTIONS, MOST_SAYINGS = 200, 12
# A longer silence of theirs ends a conversation.
GAP_SECONDS = 600


def as_sayings(inquiry: Inquiry, searcher: Searcher) -> Inquiry:
    """Only for someone who is known to speak. Another's words may be reported in any line."""
    is_bare = not (inquiry.choices or inquiry.context) and re.fullmatch(_BARE, inquiry.topic)
    return replace(inquiry, kind="sayings") if is_bare and last_conversation(inquiry, searcher) else inquiry


def last_conversation(inquiry: Inquiry, searcher: Searcher) -> list[StoredLine]:
    """The person's last lines in the time that the question names, or else in the last stretch in which they spoke."""
    found = re.fullmatch(_BARE, inquiry.topic)
    if not (found and (names := people.names_of(found[1], None))):
        return []

    def theirs(span: Span) -> list[StoredLine]:
        lines = searcher.lines(span.within(inquiry.scope), inquiry.horizon)
        return [line for line in lines if line.kind == "speech" and names <= people.names_of(line.speaker, None)]

    if inquiry.is_bounded:
        return theirs(inquiry.scope)[-MOST_SAYINGS:]
    # A key holds its speakers' names, and the wearer's is "Me".
    mentions = Lexicon(searcher.library, inquiry.horizon).times(max(terms(found[1]), key=len, default="me"))
    near = (theirs(Span(at, at + TEXT_GAP_SECONDS)) for at in mentions[: -LATEST_MENTIONS - 1 : -1])
    lines = next(filter(None, near), [])
    while 0 < len(lines) < MOST_SAYINGS and (
        earlier := theirs(Span(lines[0].start - GAP_SECONDS, lines[0].start - 1e-3))
    ):
        lines = earlier + lines
    return lines[-MOST_SAYINGS:]
