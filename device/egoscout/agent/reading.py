"""What the words of a moment say about the question: speech, the source's captions, and writing in view."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from egoscout.agent import people
from egoscout.agent.findings import Finding
from egoscout.agent.inquiry import Inquiry, Side
from egoscout.agent.lexicon import Lexicon
from egoscout.agent.voting import shares
from egoscout.arrays import Floats
from egoscout.search.moment import Hit, quoted
from egoscout.search.searcher import Searcher
from egoscout.search.words import stem, stems, subjects, terms
from egoscout.store.texts import StoredLine
from egoscout.time import Span

PASSAGE_SECONDS, CONTEXT_SECONDS, CHOICE_REACH_SECONDS = 10, 60, 90
PASSAGE_CHARACTERS = 500
PASSAGES_READ_CLOSELY = 4
NEIGHBOUR_LINES, NEIGHBOUR_REACH_SECONDS = 4, 3600
# Support is log-odds: so much for the reranker's score, and so much for the share of the question's words nearby.
RELEVANCE_WEIGHT, COVERAGE_WEIGHT, EVEN_BET = 0.35, 4.0, 0.75
MISSING_SUBJECT_PENALTY = 2.0
LEAST_PRESENCE = 0.15


class Reader:
    def __init__(self, searcher: Searcher, lexicon: Lexicon, inquiry: Inquiry) -> None:
        self._searcher, self._lexicon, self._inquiry = searcher, lexicon, inquiry
        self._wearer: dict[None, str | None] = {}

    @cached_property
    def _weights(self) -> dict[str, float]:
        return {stem(term): self._lexicon.rarity(term) for term in terms(self._inquiry.topic)}

    def _bearing(self, text: str) -> float:
        return sum(self._weights.get(word, 0) for word in stems(text))

    def _lines(self, span: Span) -> list[StoredLine]:
        return [line for line in self._searcher.lines(span, self._inquiry.horizon) if line.kind != "scene"]

    def read(self, region: Span, bounds: Span, *, closely: bool) -> Finding | None:
        """The best passage in a region. Reading closely weighs several, and each line of the best."""
        if not (lines := self._lines(region)):
            return None
        passages: list[tuple[StoredLine, list[StoredLine]]] = []
        for line in sorted(lines, key=lambda line: (-self._bearing(line.said), abs(line.start - region.middle))):
            if len(passages) == (PASSAGES_READ_CLOSELY if closely else 1):
                break
            if all(line not in taken for _, taken in passages):
                passages.append(
                    (line, [near for near in lines if abs(near.start - line.start - 1) <= PASSAGE_SECONDS / 2 + 1])
                )
        texts = [" ".join(line.said for line in passage)[:PASSAGE_CHARACTERS] for _, passage in passages]
        # The line alone is scored too: chatter around it can drown a short one.
        texts += [line.said[:PASSAGE_CHARACTERS] for line, _ in passages]
        relevance = self._searcher.models.reranker.relevance(self._inquiry.topic, texts).reshape(2, -1).max(axis=0)
        supports = [self._support(float(score), line) for score, (line, _) in zip(relevance, passages, strict=True)]
        line, passage = passages[int(np.argmax(supports))]
        return self._finding(line, passage, max(supports), bounds)

    def beside(self, anchor: Finding, side: Side) -> Finding | None:
        """What was done next to a moment. It is as well supported as that moment is."""
        at, visible = anchor.hit.at, Span(end=self._inquiry.horizon)
        after = side == "after"
        lines = self._lines(
            Span(at + 0.01, at + NEIGHBOUR_REACH_SECONDS) if after else Span(at - NEIGHBOUR_REACH_SECONDS, at - 0.01)
        )
        nearest_first = lines if after else lines[::-1]
        if not (
            near := ([line for line in nearest_first if line.kind == "caption"] or nearest_first)[:NEIGHBOUR_LINES]
        ):
            return None
        near = [line for line in near if abs(line.start - near[0].start) <= CONTEXT_SECONDS / 2]

        def news(line: StoredLine) -> float:
            fresh = [self._lexicon.rarity(term) for term in terms(line.text) if stem(term) not in self._weights]
            return max(fresh, default=0) - near.index(line)

        best = max(near, key=news)
        return self._finding(
            best, sorted(near, key=lambda line: line.start), anchor.support, visible, reach=PASSAGE_SECONDS
        )

    def _support(self, relevance: float, line: StoredLine) -> float:
        def nearness(term: str, reach: float) -> float:
            return self._nearness(term, line.start, reach)

        wanted = terms(self._inquiry.topic)
        covered = sum(self._weights[stem(term)] * nearness(term, CONTEXT_SECONDS / 2) for term in wanted)
        support = (
            RELEVANCE_WEIGHT * relevance + COVERAGE_WEIGHT * covered / (sum(self._weights.values()) or 1) - EVEN_BET
        )
        # "I put the mug down" shares most of "Where did I put the keys down?", but not the thing asked about.
        if named := subjects(self._inquiry.topic):
            present = max(min(nearness(term, CONTEXT_SECONDS) for term in terms(subject)) for subject in named)
            support -= MISSING_SUBJECT_PENALTY * (1 - present)
        return support

    def _nearness(self, term: str, at: float, reach: float) -> float:
        times = self._lexicon.times(term)
        after = int(np.searchsorted(times, at))
        # A key is timed by its first line, so a word may come up to a passage later than its key.
        gaps = [max(at - time - PASSAGE_SECONDS, time - at, 0) for time in times[max(after - 1, 0) : after + 1]]
        return math.exp(-min(gaps, default=math.inf) / reach)

    def _finding(
        self,
        line: StoredLine,
        passage: Sequence[StoredLine],
        support: float,
        bounds: Span,
        reach: float = CHOICE_REACH_SECONDS,
    ) -> Finding:
        hit = self._searcher.hit_around(line.recording_id, Span(line.start, line.end), bounds)
        finding = Finding(hit, hit.span, " ".join(map(quoted, passage)), support, reply=quoted(line))
        if self._inquiry.kind == "who":
            finding = self._with_people(finding)
        return (
            finding
            if finding.votes or not self._inquiry.choices
            else replace(finding, votes=self._word_votes(hit, reach))
        )

    def _word_votes(self, hit: Hit, reach: float) -> tuple[float, ...]:
        """How near each choice's telling words are, and failing those, its meaning."""
        given, votes = stems(self._inquiry.question), []
        for choice in self._inquiry.choices:
            own = [term for term in terms(choice) if stem(term) not in given] or terms(choice)
            near = sum(self._lexicon.rarity(term) * self._nearness(term, hit.at, reach) for term in own)
            votes.append(near / math.sqrt(len(own) or 1) / 8)
        context = Span(hit.at, hit.at).widened(min(reach, CONTEXT_SECONDS)).within(Span(end=self._inquiry.horizon))
        keys = self._searcher.library.vectors.within(self._searcher.text_space, context)
        meaning = (keys.vectors @ self._choice_vectors.T).max(axis=0) if len(keys.starts) else 0
        return tuple((np.array(votes) + meaning / 2).tolist())

    @cached_property
    def _choice_vectors(self) -> Floats:
        return self._searcher.models.text.embed_texts(self._inquiry.choices)

    def _with_people(self, finding: Finding) -> Finding:
        inquiry, instant = self._inquiry, Span(finding.hit.at, finding.hit.at)
        if not self._wearer:
            self._wearer[None] = people.infer_wearer(self._lines(instant.widened(3600)))
        wearer, lines = self._wearer[None], self._lines(instant.widened(CONTEXT_SECONDS))
        speakers = {
            name: line.speaker for line in lines if line.speaker for name in people.names_in(line.speaker, wearer)
        }
        offered = [people.names_in(choice, wearer) for choice in inquiry.choices]
        names = set(speakers).union(*offered)
        of_names = set(map(stem, names))
        present = people.presence(
            lines,
            finding.hit.at,
            names,
            wearer,
            lambda line: sum(self._weights.get(w, 0) for w in stems(line.text) - of_names),
        )
        fits = np.array([np.mean([math.log(present.get(name, 0) + 0.03) for name in own or {""}]) for own in offered])
        is_negated = re.search(r"(?i)\b(not|never|missing|absent|least)\b|n['\u2019]t\b", inquiry.question)
        if any(own & present.keys() for own in offered):
            finding = replace(finding, votes=tuple(shares(-fits if is_negated else fits).tolist()))
        asked_about = people.names_in(inquiry.question, wearer)
        others = [
            name
            for name in sorted(present, key=lambda name: -present[name])
            if name in speakers and name not in asked_about
        ]
        wants_all = re.search(r"(?i)\b(there|with|else|present|nearby|around|people)\b", inquiry.question)
        chosen = [name for name in others if wants_all or present[name] >= LEAST_PRESENCE][: 6 if wants_all else 1]
        if not chosen or is_negated:
            return finding
        who = ", ".join(dict.fromkeys("you" if name == people.WEARER else str(speakers[name]) for name in chosen))
        return replace(finding, reply=f"{who} ({finding.reply})")
