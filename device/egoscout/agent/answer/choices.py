"""Deciding among the user's choices. Each is scored alone, so its place in the list cannot matter."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from egoscout.agent.answer.cues import Cues
from egoscout.agent.answer.verifier import Claim, Verifier
from egoscout.agent.findings import Finding
from egoscout.agent.question import clauses, people
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.people import WEARER
from egoscout.arrays import Floats, shares
from egoscout.search.lexicon import Lexicon
from egoscout.search.moment import Hit
from egoscout.search.searcher import Searcher, at_the_right_time
from egoscout.search.when import When, read_when
from egoscout.search.words import stem, stems, terms
from egoscout.store.texts import KEY_SECONDS, StoredLine
from egoscout.store.vectors import Times
from egoscout.time import Span

Votes = Mapping[str, tuple[float, ...]]

LOOKED = "the vision model's log-likelihood"
"""Taken at its word, since any model may stand in that role."""
NEAR_SECONDS, FAR_SECONDS = 20, 120


def chances_of_choices(leads: Sequence[Finding], inquiry: Inquiry, verifier: Verifier) -> Times:
    """Several leads share the vote by their own chances, because the likeliest is often not the right one."""
    count, times = len(inquiry.choices), choice_times(inquiry)
    weights = shares(np.clip([lead.support for lead in leads], -50, 50)) if leads else np.zeros(0)
    signs: dict[str, Times] = {}
    for lead, weight in zip(leads, weights, strict=True):
        for name, values in (_time_votes(times, lead.hit.at, inquiry) if times else lead.votes).items():
            signs[name] = signs.get(name, np.zeros(count)) + weight * np.array(values)
    looked = signs.pop(LOOKED, np.zeros(count))
    odds = [
        verifier.weigh(
            "choice", {name: own[index] - own.mean() for name, own in signs.items()}, Claim(reply=choice)
        ).odds
        for index, choice in enumerate(inquiry.choices)
    ]
    return shares(odds + looked)


def choice_times(inquiry: Inquiry) -> list[When] | None:
    """The time that each choice names, where most of them are times."""
    times = [read_when(choice, inquiry.now) for choice in inquiry.choices]
    are_times = sum(bool(when.phrase) and len(when.rest.split()) <= 2 for when in times) > len(times) / 2
    return times if are_times else None


def _time_votes(times: Sequence[When], at: float, inquiry: Inquiry) -> Votes:
    """A moment votes for the choice nearest to it. Of two that both hold it, the narrower says more."""

    def distance(when: When) -> tuple[float, float]:
        if not when.phrase:
            return math.inf, math.inf
        if math.isinf(when.span.length):
            return 0 if at_the_right_time([at], when, inquiry.now)[0] else math.inf, math.inf
        return max(when.span.start - at, at - when.span.end, 0), when.span.length

    distances = [distance(when) for when in times]
    return {
        "nearest time": tuple(float(own == min(distances)) for own in distances),
        "holds the time": tuple(float(own[0] == 0) for own in distances),
    }


class Ballot:
    """The signs of each choice in the words around a moment. `find` searches for a text in a span."""

    def __init__(
        self, searcher: Searcher, lexicon: Lexicon, inquiry: Inquiry, cues: Cues, find: Callable[[str, Span], list[Hit]]
    ) -> None:
        self._searcher, self._lexicon, self._inquiry, self._cues = searcher, lexicon, inquiry, cues
        self._find = find

    def votes_at(self, at: float, around: Sequence[StoredLine]) -> Votes:
        offered = [people.words_for_people(choice) & self._cues.speakers for choice in self._inquiry.choices]
        if self._inquiry.kind in ("who", "company") and sum(map(bool, offered)) > len(offered) / 2:
            return {**self._for_people(offered, at, around), "found with the question": self._found}
        return {
            "found with the question": self._found,
            "words near": tuple(self._nearness(words, at, NEAR_SECONDS) for words in self._telling_words),
            "words further off": tuple(self._nearness(words, at, FAR_SECONDS) for words in self._telling_words),
            "meaning near": self._meaning(at),
        }

    @cached_property
    def _telling_words(self) -> list[list[str]]:
        given = stems(self._inquiry.question)
        return [
            [term for term in terms(each) if stem(term) not in given] or terms(each) for each in self._inquiry.choices
        ]

    @cached_property
    def _found(self) -> tuple[float, ...]:
        """The best score of a search for the question with each choice, which may lie at none of the leads."""
        inquiry = self._inquiry
        if inquiry.side:
            return (0,) * len(inquiry.choices)
        found = (self._find(f"{inquiry.topic} {choice}", inquiry.scope) for choice in inquiry.choices)
        sign = -1 if clauses.has_negation(inquiry.topic) and inquiry.kind == "who" else 1
        return tuple(sign * hits[0].score if hits else 0 for hits in found)

    @cached_property
    def _vectors(self) -> Floats:
        return self._searcher.models.text.embed_texts(self._inquiry.choices)

    def _nearness(self, words: Sequence[str], at: float, reach: float) -> float:
        total = 0.0
        for word in words:
            times = self._lexicon.times(word)
            after = int(np.searchsorted(times, at))
            # A key is timed by its first line, so a word may come a little later than its key.
            gaps = [max(at - time - KEY_SECONDS, time - at, 0) for time in times[max(after - 1, 0) : after + 1]]
            total += self._lexicon.rarity(word) * math.exp(-min(gaps, default=math.inf) / reach)
        return total / math.sqrt(len(words) or 1)

    def _meaning(self, at: float) -> tuple[float, ...]:
        near = Span(at, at).widened(FAR_SECONDS / 2).within(Span(end=self._inquiry.horizon))
        keys = self._searcher.library.vectors.within(self._searcher.text_space, near)
        best = (keys.vectors @ self._vectors.T).max(axis=0) if len(keys.starts) else np.zeros(len(self._vectors))
        return tuple(best.tolist())

    def _for_people(self, offered: Sequence[set[str]], at: float, around: Sequence[StoredLine]) -> Votes:
        """A caption says who did a thing, and speech only who was there."""
        cues, sign = self._cues, -1 if clauses.has_negation(self._inquiry.question) else 1
        parts: dict[str, dict[str, float]] = {"acts": {}, "speaks": {}}
        for line in around:
            weight = math.exp(-abs(line.start - at) / NEAR_SECONDS) * (1 + cues.coverage(line.text)) ** 4
            if line.kind == "speech":
                part, names = parts["speaks"], people.names_of(line.speaker, cues.wearer)
            else:
                part, names = parts["acts"], people.words_for_people(line.text) & cues.speakers - {WEARER} or {WEARER}
            for name in names - cues.named:
                part[name] = part.get(name, 0) + weight

        def share(names: set[str], part: Mapping[str, float]) -> float:
            total = sum(part.values()) or 1
            return sign * sum(math.sqrt(part.get(name, 0) / total) for name in names) / max(len(names), 1)

        votes = {name: tuple(share(names, part) for names in offered) for name, part in parts.items()}
        return votes | {"is the wearer": tuple(sign * float(WEARER in names) / max(len(names), 1) for names in offered)}
