"""Questions made from a library's own text. Each is asked while its evidence is still the one right answer."""

import bisect
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import chain, islice, zip_longest
from string import ascii_uppercase

from egoscout.evaluation.questions import Question
from egoscout.search.words import stem, stems, terms
from egoscout.store.library import Library
from egoscout.store.texts import StoredLine
from egoscout.time import Span
from egoscout_training.questions.days import BELONGINGS
from egoscout_training.questions.deeds import Deed, read_deed

CHOICES = 4
LEAST_WAIT_SECONDS, MOST_WAIT_SECONDS = 240, 3 * 86400
NEXT_DEED_SECONDS = 30
# Lines of one deed that follow this closely are one occasion, as "wash carrot" and "still washing carrot" are.
OCCASION_SECONDS = 60
DISTRACTOR_DRAWS = 60


@dataclass(frozen=True)
class _Draft:
    """A question before it has a time. `until` is when it stops being true; `answer` is None where it is a time."""

    kind: str
    text: str
    answer: str | None
    evidence: Span
    until: float
    thing: str = ""


def generate(library: Library, name: str, count: int, zone: tzinfo, seed: int = 0) -> list[Question]:
    """Up to `count` questions, as even over the kinds as the library allows."""
    return list(islice(_Generator(library, zone, random.Random(f"{seed} {name}")).questions(name), count))


class _Generator:
    def __init__(self, library: Library, zone: tzinfo, chance: random.Random) -> None:
        self._zone, self._chance = zone, chance
        self._lines = sorted((line for line, _ in library.texts.everything(Span())), key=lambda line: line.start)
        self._captions = [line for line in self._lines if line.kind == "caption"]
        self._deeds = [(line, deed) for line in self._captions if (deed := read_deed(line.text))]
        self._uses: dict[str, list[StoredLine]] = defaultdict(list)
        for line in self._lines:
            for word in stems(line.text):
                self._uses[word].append(line)

    def questions(self, name: str) -> Iterator[Question]:
        drafts = [*self._details(), *self._times(), *self._neighbours(), *self._mentions()]
        by_kind: dict[str, list[_Draft]] = defaultdict(list)
        for draft in drafts:
            by_kind[draft.kind].append(draft)
        answers = {kind: [draft.answer for draft in own if draft.answer] for kind, own in by_kind.items()}
        by_kind["absent"] = [replace(draft, kind="absent") for draft in drafts if draft.thing]

        def finished(own: list[_Draft]) -> Iterator[Question]:
            for draft in self._chance.sample(own, len(own)):
                if question := self._finish(draft, answers.get(draft.kind, [])):
                    yield question

        in_turn = filter(None, chain.from_iterable(zip_longest(*map(finished, by_kind.values()))))
        for number, question in enumerate(in_turn, 1):
            yield replace(question, id=f"{name}-{number}")

    def _occasions(self, key: Callable[[Deed], object]) -> Iterator[tuple[Deed, Span, float, bool]]:
        """Each occasion of the deeds with one key: the deed, its span, the next's start, and whether it is first."""
        runs: dict[object, list[tuple[Deed, Span]]] = defaultdict(list)
        for line, deed in self._deeds:
            if own := key(deed):
                run, span = runs[own], Span(line.start, line.end)
                if run and run[-1][0] == deed and line.start - run[-1][1].end <= OCCASION_SECONDS:
                    span = Span(run.pop()[1].start, line.end)
                run.append((deed, span))
        for run in runs.values():
            for index, (deed, span) in enumerate(run):
                yield deed, span, run[index + 1][1].start if index + 1 < len(run) else math.inf, index == 0

    def _details(self) -> Iterator[_Draft]:
        for deed, span, until, is_first in self._occasions(lambda deed: deed.is_placing and stem(deed.thing)):
            if deed.preposition in ("in", "on", "under"):
                verb = self._chance.choice(("leave", deed.verb if is_first else f"last {deed.verb}"))
                text = f"Where did I {verb} {self._chance.choice(('the', 'the', 'my'))} {deed.thing}?"
                yield _Draft(
                    "where", text, f"{deed.preposition} the {deed.place}".capitalize(), span, until, deed.thing
                )
        for deed, span, until, is_first in self._occasions(lambda deed: (deed.verb, stem(deed.thing))):
            if deed.preposition in ("with", "from"):
                asked = f"{'' if is_first else 'last '}{deed.action} the {deed.thing} {deed.preposition}"
                yield _Draft("how", f"What did I {asked}?", f"The {deed.place}", span, until, deed.thing)
        for deed, span, until, is_first in self._occasions(lambda deed: deed.place and (deed.verb, stem(deed.place))):
            asked = f"{'' if is_first else 'last '}{deed.verb} {deed.preposition} the {deed.place}"
            yield _Draft("what", f"What did I {asked}?", f"The {deed.thing}", span, until, deed.place)

    def _times(self) -> Iterator[_Draft]:
        for deed, span, until, is_first in self._occasions(lambda deed: (deed.verb, stem(deed.thing))):
            order = self._chance.choice(("", "first ")) if is_first else "last "
            text = f"When did I {order}{deed.phrase}?"
            yield _Draft("when", text, None, span, math.inf if order == "first " else until, deed.thing)

    def _neighbours(self) -> Iterator[_Draft]:
        starts = [line.start for line in self._captions]
        for deed, span, until, is_first in self._occasions(lambda deed: (deed.verb, stem(deed.thing))):
            side = self._chance.choice(("after", "before"))
            index = bisect.bisect_left(starts, span.start) + (1 if side == "after" else -1)
            if is_first and 0 <= index < len(starts) and abs(starts[index] - span.start) <= NEXT_DEED_SECONDS:
                beside = self._captions[index]
                if stem(deed.thing) not in stems(beside.text):
                    both = Span(min(span.start, beside.start), max(span.end, beside.end))
                    text = f"What did I do right {side} I went to {deed.phrase}?"
                    yield _Draft("order", text, beside.text.rstrip(".").capitalize(), both, until)

    def _mentions(self) -> Iterator[_Draft]:
        """Any other line is asked about by its two rarest words, unless an earlier line has both."""
        for line in self._lines:
            words = [word for word in terms(line.text) if len(word) > 3 and word.isalpha()]
            if len(words) < (4 if line.kind == "caption" else 2) or (line.kind == "caption" and read_deed(line.text)):
                continue
            rarest, other = sorted(words, key=lambda word: len(self._uses[stem(word)]))[:2]
            alike = (use for use in self._uses[stem(rarest)] if stem(other) in stems(use.text))
            first, later = next(alike), next(alike, None)
            if first is not line:
                continue
            span, until = Span(line.start, line.end), later.start if later else math.inf
            named = " and ".join(sorted((rarest, other), key=words.index))
            if line.kind != "speech":
                yield _Draft("seen", f"When did I come across {named}?", None, span, until)
            elif line.speaker and self._chance.random() < 0.5:
                yield _Draft("who", f"Who said something about {named}?", line.speaker, span, until)
            else:
                yield _Draft("said", f"What was said about {named}?", line.text[:200].rstrip("."), span, until)

    def _finish(self, draft: _Draft, others: Sequence[str]) -> Question | None:
        if (longest := min(draft.until - draft.evidence.end - 1, MOST_WAIT_SECONDS)) < LEAST_WAIT_SECONDS:
            return None
        now = math.floor(
            draft.evidence.end + LEAST_WAIT_SECONDS * (longest / LEAST_WAIT_SECONDS) ** self._chance.random()
        )
        asked_at = datetime.fromtimestamp(now, self._zone)
        if draft.kind == "absent":
            text = self._about_nothing(draft, now)
            return Question("", text, (), asked_at, None, (), "absent") if text else None
        answer = draft.answer or self._time(draft.evidence.start)
        if draft.answer:
            choices = _distinct(answer, (self._chance.choice(others) for _ in range(DISTRACTOR_DRAWS)))
        else:
            choices = [answer, *map(self._time, self._other_times(draft.evidence.start, now))]
        if len(choices) < CHOICES:
            return None
        self._chance.shuffle(choices)
        letter = ascii_uppercase[choices.index(answer)]
        return Question("", draft.text, tuple(choices), asked_at, letter, (draft.evidence,), draft.kind)

    def _about_nothing(self, draft: _Draft, now: float) -> str | None:
        """The same question about a thing that no line has named by then."""
        for _ in range(DISTRACTOR_DRAWS):
            is_near = self._chance.random() < 0.5
            thing = self._chance.choice(self._deeds)[1].thing if is_near else self._chance.choice(BELONGINGS)
            if all(not self._uses[word] or self._uses[word][0].start > now for word in stems(thing)):
                return thing.join(draft.text.rsplit(draft.thing, 1))
        return None

    def _other_times(self, at: float, now: float) -> list[float]:
        steps = [step * 5 * 3600 + self._chance.uniform(-3000, 3000) for step in range(-8, 9) if step]
        possible = sorted((at + step for step in steps if at + step < now), key=lambda time: abs(time - at))
        return self._chance.sample(possible[: 2 * CHOICES], CHOICES - 1)

    def _time(self, at: float) -> str:
        moment = datetime.fromtimestamp(at, self._zone)
        return f"{moment.day} {moment:%B %Y at %H:%M}"


def _distinct(answer: str, candidates: Iterable[str]) -> list[str]:
    """The answer, then other choices that share less than half their words with it and with each other."""
    choices = [answer]
    for candidate in candidates:
        own = stems(candidate)
        if own and all(2 * len(own & stems(choice)) < min(len(own), len(stems(choice))) for choice in choices):
            choices.append(candidate)
        if len(choices) == CHOICES:
            break
    return choices
