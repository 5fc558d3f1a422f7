"""The features by which the verifier judges whether a line is the one asked about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from egoscout.agent.answer.exhibit import Exhibit
from egoscout.agent.answer.proof import Statement, statement_in
from egoscout.agent.answer.verifier import Features
from egoscout.agent.question import clauses, people
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.people import WEARER
from egoscout.agent.question.states import agreement, is_state_word
from egoscout.agent.question.values import values_in
from egoscout.search.lexicon import Lexicon
from egoscout.search.words import stem, stems, subjects, terms
from egoscout.store.texts import StoredLine


@dataclass(frozen=True)
class Candidate:
    """A line that may be the one asked about.

    `relevance` is the reranker's score, `meaning` the embedder's cosine, and `rank` the score of the search's hit.
    """

    exhibit: Exhibit
    around: tuple[StoredLine, ...]
    relevance: float
    meaning: float
    rank: float


@dataclass(frozen=True)
class Background:
    """What the question's own search finds, against which one line is judged."""

    relevances: Sequence[float]
    ranks: Sequence[float]


class Cues:
    """`speakers` are the labels heard near the search's hits, and `wearer` is the one inferred to be the wearer's.

    `named_voices` are all whom the owner has named by their voice.
    """

    def __init__(
        self,
        inquiry: Inquiry,
        lexicon: Lexicon,
        speakers: set[str],
        wearer: str | None,
        named_voices: Sequence[str] = (),
    ) -> None:
        self._inquiry, self._lexicon, self.wearer = inquiry, lexicon, wearer
        self.known_by_voice = {name for speaker in named_voices for name in people.names_of(speaker, None)}
        self.speakers = {
            name for speaker in speakers for name in people.names_of(speaker, wearer)
        } | self.known_by_voice
        self.named = (self.speakers & people.words_for_people(inquiry.question)) - {WEARER}
        self.words = [word for word in inquiry.words if word not in self.named]
        self._weights = {stem(word): lexicon.rarity(word) for word in self.words}
        self.things = [words for subject in subjects(inquiry.topic) if (words := self._thing_words(subject))]

    def cannot_tell_if_said_by(self, doer: str, line: StoredLine) -> bool:
        """Where a person's lines get their name, one without a name is not to be passed off as theirs."""
        is_told_apart = doer != WEARER or line.voice is not None
        return line.kind == "speech" and not line.speaker and doer in self.known_by_voice and is_told_apart

    def coverage(self, text: str) -> float:
        """The share of the question's words that a text has, rare ones counting for more."""
        return sum(self._weights.get(word, 0) for word in stems(text)) / (sum(self._weights.values()) or 1)

    def statement(self, exhibit: Exhibit, line: StoredLine) -> Statement:
        lead_in = exhibit.lead_in_to(line)

        def bearing(text: str) -> float:
            """In "The side room is cold, so I shut the window", the clause that sets the state is what counts."""
            return self.coverage(text) + (text != lead_in and self.state_agreement(text) != 0)

        return statement_in(line, lead_in, bearing, self.wearer)

    def names_the_thing(self, text: str) -> bool:
        """By its last word, as "the window" names "the side room window", or by most of its words."""
        return bool(self.things) and (stem(self.things[0][-1]) in stems(text) or self._shares_of_things(text)[0] > 0.5)

    def names_another_of_its_kind(self, text: str) -> bool:
        """As "the gas bill" does, where the water bill is asked about."""
        described = {stem(noun) for subject in subjects(text) for noun in terms(subject)[1:]}
        return any(
            asked and stem(noun) in described and not stems(text) & set(map(stem, asked))
            for *asked, noun in self.things
        )

    def state_agreement(self, text: str) -> int:
        state = self._inquiry.state
        return agreement(state, text, self.names_the_thing) if state else 0

    def of_line(self, candidate: Candidate, background: Background) -> Features:
        inquiry, exhibit, line = self._inquiry, candidate.exhibit, candidate.exhibit.line
        statement, own = self.statement(exhibit, line), f"{exhibit.lead_in_to(line)} {line.text}"
        around = " ".join(near.text for near in candidate.around)
        voices_around = {name for near in candidate.around for name in people.names_of(near.speaker, self.wearer)}
        age = math.log1p((inquiry.horizon - line.start) / 3600)
        return {
            "relevance": candidate.relevance,
            "relevance above zero": max(candidate.relevance, 0),
            "behind the best line": min(candidate.relevance - max(background.relevances, default=0), 0),
            "above the usual line": candidate.relevance - _median(background.relevances),
            "meaning": candidate.meaning,
            "rank": candidate.rank,
            "behind the best hit": candidate.rank - max(background.ranks, default=0),
            "above the usual hit": candidate.rank - _median(background.ranks),
            "words in the line": self.coverage(own),
            "words in the exhibit": self.coverage(exhibit.text),
            "words around": self.coverage(around),
            "words never recorded": self._never_recorded,
            "thing in the line": self._thing_in(own),
            "a thing not in the line": 1 - min(self._shares_of_things(own), default=1),
            "rarest word in the exhibit": max(self._weights, key=self._weights.__getitem__, default="")
            in stems(exhibit.text),
            "thing missing around": bool(self.things) * (1 - self._thing_in(around)),
            "thing named only elsewhere": any(
                self._is_recorded(words[-1]) and stem(words[-1]) not in stems(exhibit.text) for words in self.things
            ),
            "another of its kind": self.names_another_of_its_kind(exhibit.text),
            "thing never recorded": any(not any(map(self._is_recorded, words)) for words in self.things),
            "library size": math.log1p(self._lexicon.keys),
            "length": math.log1p(len(line.text.split())),
            "speech": line.kind == "speech",
            "age": age * inquiry.is_about_the_wearer * (inquiry.order != "first"),
            "age, for the last time": age * (inquiry.order == "last"),
            "age, for the first time": age * (inquiry.order == "first"),
            "about the wearer": inquiry.is_about_the_wearer,
            "named person absent": bool(self.named - voices_around - people.words_for_people(around)),
            "has the wanted value": bool(inquiry.wanted & values_in(line.text, is_sentence=True)),
            "wants a value": bool(inquiry.wanted),
            "names the state": abs(self.state_agreement(line.text)),
            **self.of_statement(statement),
        }

    def of_statement(self, statement: Statement) -> Features:
        inquiry, line = self._inquiry, statement.line
        doer = {inquiry.doer} & (self.speakers | {WEARER}) or self.named
        is_doers = bool(doer & statement.voice)
        is_anothers = bool(doer and statement.voice) and not is_doers and line.kind == "speech"
        is_about_others = not inquiry.is_about_the_wearer
        return {
            "doer's voice": is_doers,
            "doer's voice, about others": is_doers and is_about_others,
            "another's voice, about others": is_anothers and is_about_others,
            "another's own deed": is_anothers and statement.subject == "speaker",
            "said to the doer": is_anothers and "you" in people.words_for_people(line.text),
            "broadcast": people.is_broadcast(line.speaker),
            "asks": statement.clause.endswith("?"),
            "plans": statement.mood == "plan",
            "denies": statement.mood == "denial",
            "replies": statement.is_reply,
            "promise by the doer": inquiry.is_about_a_promise and is_doers and clauses.is_commitment(line.text),
            "promise by another": inquiry.is_about_a_promise and is_anothers and clauses.is_commitment(line.text),
            "promise in a caption": inquiry.is_about_a_promise and line.kind != "speech",
        }

    @cached_property
    def _never_recorded(self) -> float:
        return self.coverage(" ".join(word for word in self.words if not self._is_recorded(word)))

    def _is_recorded(self, word: str) -> bool:
        return len(self._lexicon.times(word)) > 0

    def _thing_words(self, subject: str) -> list[str]:
        return [
            word
            for word in terms(subject)
            if word not in self.named and not (self._inquiry.kind == "yes_no" and is_state_word(word))
        ]

    def _thing_in(self, text: str) -> float:
        """ "I put the mug down" shares most of "Where did I put the keys down?", but not the thing asked about."""
        return max(self._shares_of_things(text), default=0)

    def _shares_of_things(self, text: str) -> list[float]:
        present = stems(text)
        return [sum(stem(word) in present for word in words) / len(words) for words in self.things]


def _median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2] if values else 0
