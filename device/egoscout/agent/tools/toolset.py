"""SCOUT's three tools and VideoSeek's three. Each returns the region that it covered and what it found there."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from egoscout.agent.answer.tally import LISTED_TO_COUNT, OCCASION_GAP_SECONDS
from egoscout.agent.answer.verifier import Setting, Verifier, fitted_verifier
from egoscout.agent.findings import Finding, likeliest_first
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.tools.arguments import BadCallError, Request
from egoscout.agent.tools.examiner import Examiner
from egoscout.agent.tools.later import Later
from egoscout.agent.tools.lists import Lists
from egoscout.agent.tools.pictures import Pictures
from egoscout.agent.tools.recap import Recap
from egoscout.agent.tools.words import Words
from egoscout.journal.digest import LEVELS, Digest
from egoscout.search.moment import Hit
from egoscout.search.query import Query
from egoscout.search.searcher import Preference, Searcher
from egoscout.time import Span

Result = tuple[Span, list[Finding]]

LISTED, LISTED_BESIDES = 10, 4
LONGEST_SEGMENT_SECONDS = 600
# How long after a time people still tell of it as "last week" or "last month".
TOLD_WITHIN_SECONDS = 31 * 86400


class Tools:
    def __init__(
        self,
        searcher: Searcher,
        inquiry: Inquiry,
        alpha: int,
        *,
        sheets: bool,
        one_video: bool,
        make_verifier: Callable[[Callable[[], Setting]], Verifier] = fitted_verifier,
    ) -> None:
        self.searcher, self.inquiry, self.alpha, self.one_video = searcher, inquiry, alpha, one_video
        self.verifier, self._sheets = make_verifier(cache(lambda: self.words.setting())), sheets
        self._query = Query(inquiry.topic, searcher.models)
        self._own_hits = cache(lambda: self._find(inquiry.topic, inquiry.scope, self._limit))
        self.words = Words(searcher, inquiry, self._query, self.verifier, self._own_hits, self._find_besides)
        self.pictures = Pictures(searcher, inquiry, self._query, self.verifier)
        self.examiner = Examiner(searcher, inquiry, self.verifier, self.words, self.pictures)
        self._lists = Lists(self.words, inquiry, self.verifier, searcher)
        self._later = Later(self.words, searcher.models, inquiry, self.verifier, self._find_besides)

    def rag(self, request: Request) -> Result:
        inquiry, span = self.inquiry, request.span or self.inquiry.scope
        if request.level not in ("moment", *LEVELS):
            raise BadCallError(f"'level' is one of moment, {', '.join(LEVELS)}.")
        if request.level != "moment":
            return span, self._summaries(request, span)
        if inquiry.is_a_list and inquiry.kind != "summary" and not request.span:
            return span, self._lists.items()
        text = request.text or inquiry.topic
        is_own = (text, span) == (inquiry.topic, inquiry.scope)
        findings = self._listed(self._own_hits() if is_own else self._find(text, span, self._limit), span)
        if inquiry.is_bounded and not request.span and span.end < inquiry.horizon:
            # What was done at that time may have been told of since.
            since = Span(span.end, min(span.end + TOLD_WITHIN_SECONDS, inquiry.horizon))
            told = (each for hit in self._find_besides(text, since) for each in self.words.listed(hit, since))
            findings += [finding for finding in told if finding.objection != "wrong_time"]
        return span, sorted(findings, key=likeliest_first)[: self._limit]

    def video_seg(self, request: Request) -> Result:
        anchor, side = request.parent, self.inquiry.side
        if anchor and request.part == "later":
            span = Span(anchor.hit.at, max(anchor.hit.span.end, self.inquiry.scope.end))
            return span, self._examine_later(anchor, span) if anchor.is_examined else self._later.findings(anchor, span)
        span = self._needs_region(request)
        if span.length > LONGEST_SEGMENT_SECONDS:
            raise BadCallError("That is over 10 minutes. Search or skim it first.")
        if examined := self._examine(request, span):
            return examined[0].region if request.rivals else span, examined
        if anchor and side and request.part == side:
            seen = self.pictures.watch(span, 4 * self.alpha, beside=anchor) if anchor.is_seen else None
            found = seen or self.words.beside(anchor, side)
        elif anchor and anchor.line and not request.part:
            found = self._watch(span, anchor if anchor.depth == "listed" else self.words.best_in(span))
        else:
            found = self._watch(span, self.words.best_in(span))
        return span, [replace(found, depth="watched", region=span)] if found else []

    def frame_probe(self, request: Request) -> Result:
        span = self._needs_region(request)
        anchor = request.parent if not request.part else None
        at = anchor.hit.at if anchor else span.middle
        lead = self.examiner.reader and (anchor or self._lead_in(Span(at, at)))
        if lead and (examined := self.examiner.look_closely(lead, request.text)):
            return Span(at, at), [replace(each, depth="probed") for each in examined]
        if not (found := self.pictures.probe(at, request.text, anchor)):
            raise BadCallError("There is no picture at that time.")
        return Span(at, at), [found]

    def overview(self, request: Request) -> Result:
        return self._sample(request.span or self.inquiry.scope, 16 * self.alpha, request.text)

    def skim(self, request: Request) -> Result:
        return self._sample(self._needs_region(request), 4 * self.alpha, request.text)

    def focus(self, request: Request) -> Result:
        span, seconds = self._needs_region(request), 4 * self.alpha
        if span.length > seconds and not request.rivals:
            middle = request.parent.hit.at if request.parent and not request.part else span.middle
            span = Span(middle, middle).widened(seconds / 2).within(span)
        return self.video_seg(replace(request, span=span))

    @property
    def has_searched(self) -> bool:
        """Whether the question's own search has been made."""
        return bool(self._own_hits.cache_info().currsize)

    @property
    def _limit(self) -> int:
        return LISTED_TO_COUNT if self.inquiry.kind == "count" else LISTED

    def _examine(self, request: Request, span: Span) -> list[Finding] | None:
        """The large reader's findings, with its pick first."""
        examiner, anchor, part = self.examiner, request.parent, request.part
        if not examiner.reader:
            return None
        if anchor and request.rivals:
            found = examiner.compare([anchor, *request.rivals], request.text)
        elif anchor and part in ("before", "after"):
            found = examiner.look_beside(anchor, "before" if part == "before" else "after", request.text)
        else:
            lead = anchor or self._lead_in(span)
            found = examiner.watch(lead, span, request.text) if lead else None
        return found and sorted(found, key=likeliest_first)

    def _examine_later(self, anchor: Finding, span: Span) -> list[Finding]:
        """The anchor is compared with the likeliest moments since that the reader has not seen."""
        since = Span(anchor.hit.span.end + 1e-3, span.end)
        listed = self._listed(self._find_besides(self.inquiry.topic, since), since) if since.length > 0 else []
        rivals: list[Finding] = []
        for found in sorted([*listed, *self._later.mentions(anchor, span)], key=lambda each: -each.support):
            is_apart = all(not rival.region.overlaps(found.region) for rival in rivals)
            if is_apart and not self.examiner.has_shown(found):
                rivals.append(found)
        if not rivals:
            return []
        # If the reader is lost now, nothing has checked the answer, so the moment is only shown.
        examined = self.examiner.compare([anchor, *rivals]) or [replace(anchor, draft=None)]
        return sorted(examined, key=likeliest_first)

    def _lead_in(self, span: Span) -> Finding | None:
        return _likelier(self.words.best_in(span), self.pictures.watch(span, 4 * self.alpha))

    def _watch(self, span: Span, listed: Finding | None) -> Finding | None:
        """The words are read first. Where they give no sure answer, the pictures may be the likelier evidence."""
        read = self.words.read(listed) if listed and (listed.is_hopeful or self.inquiry.choices) else listed
        if read and read.draft and read.draft.chance.is_enough:
            return read
        return _likelier(read, self.pictures.watch(span, 4 * self.alpha))

    def _sample(self, span: Span, count: int, question: str) -> Result:
        seen = self.pictures.sample(span, count, question, sheets=self._sheets)
        said = self._listed(self._find_besides(question or self.inquiry.topic, span), span)
        return span, sorted([*seen, *said], key=likeliest_first)

    def _summaries(self, request: Request, span: Span) -> list[Finding]:
        digest = Digest(self.searcher, self.words.lexicon, self.inquiry.now)
        if request.text:
            hits = self._find(request.text, span, LISTED)
            periods = list(dict.fromkeys(digest.period(hit.at, request.level) for hit in hits))
        else:
            periods = digest.recorded_periods(span, request.level)
        if not periods:
            return []
        covered = Span(min(periods).start, max(periods).end).within(span)
        recap = Recap(self.words, digest, covered)
        found = recap.summaries(periods)
        if self.inquiry.kind == "summary" and not request.text:
            promises = (each for each in self._lists.promises(covered) if each.line and recap.still_stands(each.line))
            kept = [*recap.decisions(), *(replace(each, draft=None) for each in promises if each.is_evidence)]
            kept = list({each.hit.at: each for each in kept}.values())
            found += [each for each in kept if not any(each.text in summary.text for summary in found)]
        return found

    def _listed(self, hits: list[Hit], bounds: Span) -> list[Finding]:
        findings: list[Finding] = []
        for hit in hits:
            read, seen = self.words.listed(hit, bounds), self.pictures.glance(hit)
            same = next((each for each in read if hit.span.start <= each.hit.at <= hit.span.end), None)
            own = [each for each in (_likelier(same, seen), *(each for each in read if each is not same)) if each]
            if self.examiner.reader and (lead := _likelier(next(iter(read), None), seen)):
                # It is shown the lines around a lead, so one lead is enough, and no hit is crowded out.
                own = [replace(lead, hit=replace(lead.hit, score=hit.score))]
            findings += own
        # Neighbouring hits share lines.
        return list({(finding.line, finding.hit.at): finding for finding in findings}.values())

    def _needs_region(self, request: Request) -> Span:
        if request.span is None or math.isinf(request.span.length):
            raise BadCallError("Name a 'moment', a 'time', or a 'start' and an 'end'.")
        return request.span

    def _find(self, text: str, span: Span, limit: int) -> list[Hit]:
        inquiry = self.inquiry
        query = self._query if text == inquiry.topic else Query(text, self.searcher.models)
        gap = OCCASION_GAP_SECONDS if inquiry.kind == "count" else None
        return self.searcher.find(query, span, Preference(inquiry.now, inquiry.when, inquiry.order), limit, gap)

    def _find_besides(self, text: str, span: Span) -> list[Hit]:
        return self._find(text, span, LISTED_BESIDES)


def _likelier(read: Finding | None, seen: Finding | None) -> Finding | None:
    """The likelier of a moment's words and pictures carries it, and the other is shown beside it."""
    if not read or not seen:
        return read or seen
    best, other = sorted((read, seen), key=likeliest_first)
    return replace(best, text=f"{best.text} {other.text}".strip())
