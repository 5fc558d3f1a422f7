"""What the words of a moment say about the question: speech, the source's captions, and writing in view."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from egoscout.agent.answer.choices import Ballot, choice_times
from egoscout.agent.answer.cues import Background, Candidate, Cues
from egoscout.agent.answer.exhibit import LINE_CHARACTERS, Exhibit, exhibit_of
from egoscout.agent.answer.proof import objection_to
from egoscout.agent.answer.reader import Drafter
from egoscout.agent.answer.verifier import Claim, Setting, Verifier
from egoscout.agent.findings import Draft, Finding, likeliest_first
from egoscout.agent.question import people
from egoscout.agent.question.inquiry import Inquiry, Side
from egoscout.agent.question.phrasing import addressed
from egoscout.search.lexicon import Lexicon
from egoscout.search.moment import Hit, quoted
from egoscout.search.query import Query
from egoscout.search.searcher import TEXT_GAP_SECONDS, Searcher
from egoscout.store.texts import StoredLine
from egoscout.time import Span

LINES_PER_HIT, FINDINGS_PER_HIT = 6, 3
# Around one hit, so a caption every six seconds.
NARRATED_CAPTIONS = 20
NEIGHBOUR_REACH_SECONDS, WEARER_REACH_SECONDS = 3600, 1800


class Words:
    """`own_hits` gives the search for the question itself, against which every line is judged.

    `find` searches for another text in a span.
    """

    def __init__(
        self,
        searcher: Searcher,
        inquiry: Inquiry,
        query: Query,
        verifier: Verifier,
        own_hits: Callable[[], list[Hit]],
        find: Callable[[str, Span], list[Hit]],
    ) -> None:
        self._searcher, self._inquiry, self._query, self._verifier = searcher, inquiry, query, verifier
        self._own_hits, self._find = own_hits, find
        self.lexicon = Lexicon(searcher.library, inquiry.horizon)
        self._relevances: dict[str, float] = {}

    @cached_property
    def cues(self) -> Cues:
        hits, library = self._own_hits(), self._searcher.library
        speakers = {line.speaker for hit in hits for line in self.lines_around(hit.at) if line.speaker}
        wide = [hit.span.widened(WEARER_REACH_SECONDS).within(Span(end=self._inquiry.horizon)) for hit in hits[:1]]
        lines = [line for span in wide for line in library.texts.within(span)]
        speakers |= {line.speaker for line in lines if line.speaker}
        named = [person.name for person in library.people.all()]
        return Cues(self._inquiry, self.lexicon, speakers, people.infer_wearer(lines), named)

    @cached_property
    def drafter(self) -> Drafter:
        return Drafter(self._searcher.models, self._inquiry, self.cues, self._verifier)

    def setting(self) -> Setting:
        around = [self.lines_around(hit.at) for hit in self._own_hits()]
        if any(sum(line.kind == "caption" for line in lines) >= NARRATED_CAPTIONS for lines in around):
            return "narrated"
        voices = (
            people.names_of(line.speaker, self.cues.wearer)
            for lines in around
            for line in lines
            if line.kind == "speech"
        )
        is_there = any(voice in (set(), {people.WEARER}) for voice in voices)
        return "others" if self.cues.named and not (is_there or self._inquiry.is_about_the_wearer) else "own"

    def lines(self, span: Span) -> list[StoredLine]:
        """A vision model's captions are left out: they prove nothing."""
        return [line for line in self._searcher.lines(span, self._inquiry.horizon) if line.kind != "scene"]

    def lines_around(self, at: float) -> list[StoredLine]:
        return self.lines(Span(at, at).widened(TEXT_GAP_SECONDS))

    def listed(self, hit: Hit, bounds: Span) -> list[Finding]:
        """The likeliest lines near a hit, best first, without those that a better one's exhibit already shows."""
        findings: list[Finding] = []
        shown: set[StoredLine] = set()
        weighed = [(self.finding(candidate), candidate.exhibit) for candidate in self.candidates(hit.at, bounds)]
        for finding, exhibit in sorted(weighed, key=lambda pair: likeliest_first(pair[0])):
            if exhibit.line not in shown and len(findings) < FINDINGS_PER_HIT:
                findings.append(self._with_votes(finding))
                # A deed is judged one line at a time, so there each line stands for itself alone.
                shown.update(() if self._inquiry.kind == "yes_no" else exhibit.lines)
        return findings

    def best_in(self, region: Span) -> Finding | None:
        if not (lines := self.lines(region)):
            return None
        line = max(lines, key=lambda line: (self.cues.coverage(line.said), -abs(line.start - region.middle)))
        findings = map(self.finding, self.candidates(line.start, region))
        return self._with_votes(min(findings, key=likeliest_first))

    def read(self, finding: Finding) -> Finding:
        """Has the reader read a listed line."""
        assert finding.line
        exhibit, inquiry = self.exhibit(finding.line), self._inquiry
        if finding.objection or inquiry.side or choice_times(inquiry):
            return finding
        if inquiry.choices:
            return replace(finding, votes={**finding.votes, "the reader's pick": self.drafter.pick(exhibit)})
        if inquiry.kind == "company":
            return replace(finding, draft=self._company(finding))
        reading = self.drafter.read(exhibit, finding.features, finding.chance)
        hit = replace(self.hit_of(reading.source), score=finding.hit.score)
        return replace(finding, hit=hit, line=reading.source, chance=reading.chance, draft=reading.draft)

    def beside(self, anchor: Finding, side: Side) -> Finding | None:
        """What was done next to a moment. It is as likely as that moment is."""
        at, reach = anchor.hit.at, NEIGHBOUR_REACH_SECONDS
        lines = (
            self.lines(Span(at + 0.01, at + reach))
            if side == "after"
            else self.lines(Span(at - reach, at - 0.01))[::-1]
        )
        if not (line := next((line for line in lines if line.kind == "caption"), next(iter(lines), None))):
            return None
        hit, reply = self.hit_of(line), addressed(line.text) if line.kind == "caption" else quoted(line)
        draft = Draft(reply, self._verifier.chance("reply", anchor.support))
        return self._with_votes(Finding(hit, hit.span, quoted(line), anchor.chance, line=line, draft=draft))

    def candidates(self, at: float, bounds: Span) -> list[Candidate]:
        """The lines near a time that share most with the question, each with the reranker's score."""
        lines = self.lines_around(at)
        meanings = self._meanings(lines)
        inside = [index for index, line in enumerate(lines) if bounds.start - 1e-3 <= line.start <= bounds.end]
        inside.sort(key=lambda index: -self.cues.coverage(lines[index].text) - meanings[index])
        return self._candidates(lines, meanings, inside[:LINES_PER_HIT])

    def candidate(self, line: StoredLine) -> Candidate:
        lines = self.lines_around(line.start)
        return self._candidates(lines, self._meanings(lines), [lines.index(line)])[0]

    def finding(self, candidate: Candidate) -> Finding:
        exhibit, line = candidate.exhibit, candidate.exhibit.line
        features = self.cues.of_line(candidate, self._background)
        objection = objection_to(self.cues.statement(exhibit, line), self._inquiry, self.cues.speakers)
        hit = replace(self.hit_of(line), score=candidate.rank)
        chance = self._verifier.weigh("line", features, Claim(line.start))
        return Finding(hit, hit.span, exhibit.quotation, chance, line=line, objection=objection, features=features)

    def exhibit(self, line: StoredLine) -> Exhibit:
        lines = self.lines_around(line.start)
        return exhibit_of(lines, lines.index(line))

    def hit_of(self, line: StoredLine) -> Hit:
        return self._searcher.hit_around(line.recording_id, Span(line.start, line.end), Span(end=self._inquiry.horizon))

    @cached_property
    def _background(self) -> Background:
        hits, visible = self._own_hits(), Span(end=self._inquiry.horizon)
        relevances = [candidate.relevance for hit in hits for candidate in self.candidates(hit.at, visible)]
        return Background(relevances, [hit.score for hit in hits])

    @cached_property
    def _ballot(self) -> Ballot:
        return Ballot(self._searcher, self.lexicon, self._inquiry, self.cues, self._find)

    def _candidates(self, lines: list[StoredLine], meanings: list[float], chosen: list[int]) -> list[Candidate]:
        exhibits = [exhibit_of(lines, index) for index in chosen]
        return [
            Candidate(exhibit, tuple(lines), relevance, meanings[index], self._rank_at(exhibit.line.start))
            for index, exhibit, relevance in zip(chosen, exhibits, self._relevance(exhibits), strict=True)
        ]

    def _with_votes(self, finding: Finding) -> Finding:
        # Among times, a moment votes by its own time alone.
        if not self._inquiry.choices or choice_times(self._inquiry):
            return finding
        return replace(finding, votes=self._ballot.votes_at(finding.hit.at, self.lines_around(finding.hit.at)))

    def _rank_at(self, at: float) -> float:
        """A line that the question's own search did not find ranks as its last hit does."""
        hits = self._own_hits()
        near = (hit.score for hit in hits if abs(hit.at - at) <= TEXT_GAP_SECONDS)
        return max(near, default=min((hit.score for hit in hits), default=0))

    def _meanings(self, lines: Sequence[StoredLine]) -> list[float]:
        """The cosine between the question and each line's key."""
        if not lines:
            return []
        span = Span(lines[0].start - TEXT_GAP_SECONDS, min(lines[-1].end + TEXT_GAP_SECONDS, self._inquiry.horizon))
        keys = self._searcher.library.vectors.within(self._searcher.text_space, span)
        if not len(keys.starts):
            return [0.0] * len(lines)
        cosines = (keys.vectors @ self._query.text_vectors.T).mean(axis=1)
        holds = ((keys.starts <= line.start + 1e-3) & (line.end - 1e-3 <= keys.ends) for line in lines)
        return [float(np.max(cosines[own], initial=0)) for own in holds]

    def _relevance(self, exhibits: Iterable[Exhibit]) -> list[float]:
        texts = [f"{each.lead_in_to(each.line)} {each.line.said[:LINE_CHARACTERS]}".strip() for each in exhibits]
        if new := [text for text in dict.fromkeys(texts) if text not in self._relevances]:
            scores = self._searcher.models.reranker.relevance(self._inquiry.topic, new)
            self._relevances.update(zip(new, scores.tolist(), strict=True))
        return [self._relevances[text] for text in texts]

    def _company(self, finding: Finding) -> Draft | None:
        """Whoever spoke around the moment, besides the wearer and those whom the question names."""
        left_out = self.cues.named | {people.WEARER}
        speakers = dict.fromkeys(line.speaker for line in self.lines_around(finding.hit.at))
        others = [
            speaker
            for speaker in speakers
            if speaker
            and not people.is_broadcast(speaker)
            and not people.names_of(speaker, self.cues.wearer) & left_out
        ]
        return Draft(", ".join(others), self._verifier.chance("reply", finding.support)) if others else None
