"""A bare "How many ...?" asks either for a count of occasions or for a figure that someone gave."""

from dataclasses import replace
from itertools import pairwise

from egoscout.agent.question import people
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.values import values_in
from egoscout.search.lexicon import Lexicon
from egoscout.search.searcher import TEXT_GAP_SECONDS, Searcher
from egoscout.search.words import stems, terms
from egoscout.store.texts import StoredLine
from egoscout.time import Span

LATEST_MENTIONS = 20


def as_amount_or_count(inquiry: Inquiry, searcher: Searcher) -> Inquiry:
    """ "How many tablets?" asks for the figure if someone else gave one, and for a count if not."""
    is_bare = inquiry.counted and inquiry.topic.rstrip("?!. ").endswith(inquiry.counted) and not inquiry.when.phrase
    if not (is_bare and (words := terms(inquiry.counted))):
        return inquiry
    lexicon = Lexicon(searcher.library, inquiry.horizon)
    for at in lexicon.times(max(words, key=lexicon.rarity))[-LATEST_MENTIONS:]:
        lines = searcher.lines(Span(at, at + TEXT_GAP_SECONDS), inquiry.horizon)
        spoken = [line for line in lines if line.kind == "speech"]
        for line, reply in pairwise([*spoken, *spoken[-1:]]):
            if stems(inquiry.counted) <= stems(line.text) and (_gives_a_figure(line) or _gives_a_figure(reply)):
                return replace(inquiry, kind="what")
    return inquiry


def _gives_a_figure(line: StoredLine) -> bool:
    is_anothers = people.WEARER not in people.names_of(line.speaker, None)
    return is_anothers and "number" in values_in(line.text) and not line.text.endswith("?")
