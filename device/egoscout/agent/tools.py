"""SCOUT's three tools and VideoSeek's three. Each returns the region that it covered and what it found there."""

import math
from dataclasses import replace

import numpy as np

from egoscout.agent.arguments import BadCallError, Request
from egoscout.agent.digest import LEVELS, Digest
from egoscout.agent.findings import FOUND_ODDS, Finding
from egoscout.agent.footage import Footage
from egoscout.agent.inquiry import Inquiry
from egoscout.agent.lexicon import Lexicon
from egoscout.agent.reading import Reader
from egoscout.agent.seeing import Seer
from egoscout.agent.selection import OCCASION_GAP_SECONDS
from egoscout.config import is_endpoint
from egoscout.search.moment import Hit
from egoscout.search.query import Query
from egoscout.search.searcher import Preference, Searcher
from egoscout.time import Span

Result = tuple[Span, list[Finding]]

LISTED, LISTED_TO_COUNT, LISTED_BY_OTHER_WORDS = 10, 30, 3
LONGEST_SEGMENT_SECONDS = 600
# Once the index's own score ranks a passage, its support adds only this much to its standing.
TEXT_SUPPORT_IN_RANK = 0.4
AGE_WEIGHT = 0.3


class Tools:
    def __init__(self, searcher: Searcher, inquiry: Inquiry, alpha: int, *, sheets: bool, one_video: bool) -> None:
        self.searcher, self.inquiry, self.alpha, self._sheets, self.one_video = (
            searcher,
            inquiry,
            alpha,
            sheets,
            one_video,
        )
        self._visible = Span(end=inquiry.horizon)
        self._query = Query(inquiry.topic, searcher.models)
        self._has_searched = False
        lexicon = Lexicon(searcher.library, inquiry.horizon)
        self.footage = Footage(searcher, inquiry.horizon)
        self.seer = Seer(
            searcher, self.footage, inquiry, self._query, large=is_endpoint(searcher.models.source("vision"))
        )
        self._reader = Reader(searcher, lexicon, inquiry)
        self._digest = Digest(searcher, lexicon, inquiry.now)

    def rag(self, request: Request) -> Result:
        inquiry, span = self.inquiry, request.span or self.inquiry.scope
        if request.level not in ("moment", *LEVELS):
            raise BadCallError(f"'level' is one of moment, {', '.join(LEVELS)}.")
        if request.level != "moment":
            periods = self._digest.recorded_periods(span, request.level)
            if request.text:
                periods = list(
                    dict.fromkeys(
                        self._digest.period(hit.at, request.level) for hit in self._find(request.text, span, LISTED)
                    )
                )
            return span, [found for period in periods if (found := self._digest.summarise(period.within(span)))]
        text = request.text or inquiry.topic
        is_own = text == inquiry.topic or not self._has_searched
        limit = LISTED_TO_COUNT if inquiry.kind == "count" else LISTED if is_own else LISTED_BY_OTHER_WORDS
        hits = self._find(text, span, limit)
        if text != inquiry.topic or span != inquiry.scope:
            hits = [self._rescored(hit) for hit in hits]
        self._has_searched = True
        return span, [finding for hit in hits if (finding := self._listed(hit, span))]

    def video_seg(self, request: Request) -> Result:
        span = self._needs_region(request)
        if span.length > LONGEST_SEGMENT_SECONDS:
            raise BadCallError("That is over 10 minutes. Search or skim it first.")
        anchor, side = request.parent, self.inquiry.side
        if anchor and side and request.part == side:
            read = self._reader.beside(anchor, side)
            found = (
                read
                if read and not anchor.is_seen
                else self.seer.watch(span, 4 * self.alpha, request.text, beside=True) or read
            )
            # It takes the anchor's place: the anchor is what was asked about, and this is the answer.
            return span, [replace(found, support=anchor.support + 0.01, depth="watched")] if found else []
        read = self._reader.read(span, self._visible, closely=True)
        # The vision model is not fetched for the sake of an answer that the words already give.
        words_will_do = read and read.support >= FOUND_ODDS and not self.searcher.models.is_ready("vision")
        found = _combined(read, None if words_will_do else self.seer.watch(span, 4 * self.alpha, request.text))
        return span, [replace(found, depth="watched", region=span)] if found else []

    def frame_probe(self, request: Request) -> Result:
        span = self._needs_region(request)
        anchor = request.parent if not request.part else None
        at = anchor.hit.at if anchor else span.middle
        if not (found := self.seer.probe(at, request.text, anchor)):
            raise BadCallError("There is no picture at that time.")
        return Span(at, at), [found]

    def overview(self, request: Request) -> Result:
        return self._sample(request.span or self.inquiry.scope, 16 * self.alpha, request.text)

    def skim(self, request: Request) -> Result:
        return self._sample(self._needs_region(request), 4 * self.alpha, request.text)

    def focus(self, request: Request) -> Result:
        span, seconds = self._needs_region(request), 4 * self.alpha
        if span.length > seconds:
            middle = request.parent.hit.at if request.parent and not request.part else span.middle
            span = Span(middle, middle).widened(seconds / 2).within(span)
        return self.video_seg(replace(request, span=span))

    def _sample(self, span: Span, count: int, question: str) -> Result:
        seen = self.seer.sample(span, count, question, sheets=self._sheets)
        said = [
            self._listed(hit, span) for hit in self._find(question or self.inquiry.topic, span, LISTED_BY_OTHER_WORDS)
        ]
        return span, sorted([*seen, *filter(None, said)], key=lambda finding: -finding.standing)

    def _needs_region(self, request: Request) -> Span:
        if request.span is None or math.isinf(request.span.length):
            raise BadCallError("Name a 'moment', a 'time', or a 'start' and an 'end'.")
        return request.span

    def _find(self, text: str, span: Span, limit: int) -> list[Hit]:
        inquiry = self.inquiry
        query = self._query if text == inquiry.topic else Query(text, self.searcher.models)
        gap = OCCASION_GAP_SECONDS if inquiry.kind == "count" else None
        return self.searcher.find(query, span, self._preference, limit, gap)

    def _rescored(self, hit: Hit) -> Hit:
        """A moment found by other words or in a narrower time ranks by the question itself, like all the others."""
        return replace(hit, score=self.searcher.score_at(self._query, self.inquiry.scope, self._preference, hit.at))

    @property
    def _preference(self) -> Preference:
        return Preference(self.inquiry.now, self.inquiry.when, self.inquiry.order)

    def _listed(self, hit: Hit, bounds: Span) -> Finding | None:
        if not (found := _combined(self._reader.read(hit.span, bounds, closely=False), self.seer.glance(hit))):
            return None
        standing = float(np.log(np.expm1(min(math.exp(hit.score), 50)) + 1e-12))
        if not found.is_seen:
            ages = self.inquiry.order != "first" and not self.inquiry.is_habit
            standing += TEXT_SUPPORT_IN_RANK * found.support
            standing -= ages * AGE_WEIGHT * math.log(min(1 + (self.inquiry.horizon - hit.at) / 7200, 100))
        return replace(found, hit=replace(found.hit, score=hit.score), bias=standing - found.support)


def _combined(read: Finding | None, seen: Finding | None) -> Finding | None:
    """The better supported of the two gives the answer, and the other is shown beside it."""
    if not read or not seen:
        return read or seen
    best, other = (read, seen) if read.support > seen.support else (seen, read)
    return replace(best, text=f"{best.text} {other.text}".strip())
