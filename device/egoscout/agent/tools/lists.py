"""Questions with several answers: promises, visitors, what is on for a day, what someone said. Each item is cited."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time

import numpy as np

from egoscout.agent.answer import wording
from egoscout.agent.answer.exhibit import PAUSE_SECONDS
from egoscout.agent.answer.verifier import NAMED, Claim, Features, HeadName, Verifier
from egoscout.agent.findings import Draft, Finding
from egoscout.agent.question import clauses, dates, people
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.people import WEARER
from egoscout.agent.question.sayings import last_conversation
from egoscout.agent.question.values import values_in
from egoscout.agent.tools.words import Words
from egoscout.search.moment import quoted
from egoscout.search.searcher import Searcher
from egoscout.search.words import stems
from egoscout.store.texts import StoredLine
from egoscout.time import Span, merged

# Where a question names no time, and for how far ahead things are arranged.
RECENT_SECONDS, ARRANGED_WITHIN_SECONDS = 14 * 86400, 90 * 86400
MOST_CANDIDATES = 40
CONVERSATION_SECONDS = 300

_PROMISING, _FOR_SOMEONE = r"\b(?:promise|swear)\b", r"\b(?:(?<!thank )you|your|him|her|them)\b"
_ARRIVING = (
    r"(?i)\b(?:door|doorstep|doorbell|knock\w*|arriv\w+|come (?:on )?in|comes? (?:in|round|by)|lets? \w+ in|visit\w*)\b"
)
_CALLING = r"(?i)\b(?:phone|mobile|ring\w*|rang|call\w*|voicemail|dial\w*|speaking|(?:me|[A-Z]\w+) (?:again|here))\b"


class Lists:
    def __init__(self, words: Words, inquiry: Inquiry, verifier: Verifier, searcher: Searcher) -> None:
        self._words, self._inquiry, self._verifier, self._searcher = words, inquiry, verifier, searcher

    def items(self) -> list[Finding]:
        inquiry = self._inquiry
        if inquiry.kind == "agenda":
            return self._agenda()
        if inquiry.kind == "sayings":
            return self._sayings()
        span = inquiry.scope if inquiry.is_bounded else Span(inquiry.horizon - RECENT_SECONDS, inquiry.horizon)
        return self.promises(span) if inquiry.kind == "promises" else self._visitors(span)

    def promises(self, span: Span) -> list[Finding]:
        """The wearer's, unless the question asks for someone else's, and only to those whom it names."""
        inquiry = self._inquiry
        promiser = inquiry.doer if inquiry.kind == "promises" and inquiry.doer else WEARER
        told = {name.lower() for name in inquiry.names} - {promiser}
        own = [
            line
            for line in self._words.lines(span)
            if line.kind == "speech"
            and promiser in self._voice(line, promiser)
            and not self._words.cues.cannot_tell_if_said_by(promiser, line)
        ]
        offered = [line for line in own if clauses.is_commitment(line.text) or self._agrees_to_a_request(line)]
        items = []
        for line in offered[-MOST_CANDIDATES:]:
            around, asked = self._around(line, PAUSE_SECONDS), self._words.exhibit(line).lead_in_to(line)
            if told and not any(told & people.words_for_people(near.said) for near in self._around(line, 60)):
                continue
            if self._is_said_to_nobody(line):
                continue
            features = {
                "commits": clauses.is_commitment(line.text),
                "says so": bool(re.search(_PROMISING, line.text, re.IGNORECASE)),
                "commits when asked": clauses.is_request(asked) and clauses.is_commitment(line.text),
                "assents": clauses.is_assent(line.text),
                "for someone": bool(re.search(_FOR_SOMEONE, line.text, re.IGNORECASE)),
                "by a time": bool(values_in(line.text) & {"day", "clock"}),
                "to someone": any(near.label not in (None, line.label) for near in around),
                "asks": line.text.endswith("?"),
                "negates": clauses.has_negation(line.text),
                "length": math.log1p(len(line.text.split())),
            }
            items.append(self._item("promise", features, line, self._with_what_it_answers(line, around)))
        return items

    def _sayings(self) -> list[Finding]:
        """The last lines, in order, so that whatever they took back is followed by its correction."""
        lines = last_conversation(self._inquiry, self._searcher)
        hits = map(self._words.hit_of, lines)
        return [Finding(hit, hit.span, quoted(line), NAMED, "summary") for hit, line in zip(hits, lines, strict=True)]

    def _visitors(self, span: Span) -> list[Finding]:
        lines, items = self._words.lines(span), []
        captions = [line for line in lines if line.kind == "caption"]
        firsts = {line.speaker: line for line in reversed(lines) if line.speaker and WEARER not in self._voice(line)}
        heard = {name for speaker in firsts for name in people.names_of(speaker, None)}
        arrivals = {name: line for line in reversed(captions) if (name := _arriving(line.text))}
        firsts |= {name: line for name, line in arrivals.items() if name.lower() not in heard}
        for name, first in list(firsts.items())[:MOST_CANDIDATES]:
            if people.is_broadcast(name):
                continue
            names = people.names_of(name, None)
            seen = [line for line in captions if names & people.words_for_people(line.text)]
            spoken = [line.start for line in lines if line.speaker == name] or [first.start]
            near = " ".join(line.text for line in self._around(first, CONVERSATION_SECONDS))
            features = {
                "seen": bool(seen),
                "seen arriving": any(re.search(_ARRIVING, line.text) for line in seen),
                "an arrival near": bool(re.search(_ARRIVING, near)),
                "a call near": bool(re.search(_CALLING, near)),
                "gives their name": bool(names & people.words_for_people(first.text)) and first.kind == "speech",
                "hours about": math.log1p((max(spoken) - min(spoken)) / 3600),
                "days about": math.log1p(self._days_heard(names)),
                "lines": math.log1p(len(spoken)),
            }
            items.append(self._item("visitor", features, first, name))
        return items

    def _agenda(self) -> list[Finding]:
        inquiry, items = self._inquiry, []
        if not (wanted := dates.days_named(inquiry.question, inquiry.now)):
            return []
        naming = self._last_lines_naming(wanted)
        afterwards = [Span(line.start + 1e-3, min(line.start + RECENT_SECONDS, inquiry.horizon)) for line in naming]
        moves = [
            each for span in merged(afterwards) for each in self._words.lines(span) if self._may_move(each, wanted)
        ]
        for line, later in zip(naming, afterwards, strict=True):
            said, around = self._local(line), self._around(line, PAUSE_SECONDS)
            changes = [each for each in moves if later.start - 1e-4 <= each.start <= later.end + 1e-4]
            sentence = next(
                (each for each in clauses.sentences(line.text) if dates.days_named(each, said) & wanted), ""
            )
            features = {
                "changed by that voice": any(each.speaker == line.speaker for each in changes if _is_a_change(each)),
                "another day from that voice": any(each.speaker == line.speaker for each in changes),
                "changed in like words": max((_shared(line, each) for each in changes), default=0),
                "is itself a change": clauses.is_repair(line.text),
                "has a time": "clock" in values_in(line.text),
                "names other days": bool(dates.days_named(wording.without_former_time(line.text), said) - wanted),
                "asks": sentence.endswith("?"),
                "negates": clauses.has_negation(sentence),
                "past tense": bool(re.search(r"(?i)\b(?:was|were|did|had|last|since)\b", sentence)),
                "the wearer's": WEARER in self._voice(line),
                "length": math.log1p(len(line.text.split())),
            }
            items.append(self._item("engagement", features, line, self._with_what_it_answers(line, around)))
        return items

    def _last_lines_naming(self, wanted: set[date]) -> list[StoredLine]:
        inquiry, lexicon = self._inquiry, self._words.lexicon
        first = datetime.combine(min(wanted), time(), inquiry.now.tzinfo).timestamp()
        earliest = inquiry.horizon - ARRANGED_WITHIN_SECONDS
        mentions = [
            lexicon.times(word)[lexicon.times(word) > max(first - reach.total_seconds(), earliest)]
            for word, reach in dates.words_with_reach(wanted).items()
        ]
        found: dict[StoredLine, None] = {}
        for at in np.unique(np.concatenate(mentions))[::-1].tolist():
            for line in reversed(self._words.lines(Span(at, at + PAUSE_SECONDS))):
                days = dates.days_named(wording.without_former_time(line.text), self._local(line))
                if days & wanted and not people.is_broadcast(line.speaker):
                    found[line] = None
            if len(found) >= MOST_CANDIDATES:
                break
        return list(found)[:MOST_CANDIDATES][::-1]

    def _may_move(self, later: StoredLine, wanted: set[date]) -> bool:
        days = dates.days_named(wording.without_former_time(later.text), self._local(later))
        return bool(days - wanted) or bool(re.search(r"(?i)\b(?:cancel\w*|called off|postpon\w+)\b", later.text))

    def _is_said_to_nobody(self, line: StoredLine) -> bool:
        """ "I'll take my pills later", with no other voice about, is a plan and no promise."""
        voices = {near.speaker for near in self._around(line, CONVERSATION_SECONDS) if near.kind == "speech"}
        return (
            line.speaker is not None
            and len(voices) == 1
            and not re.search(rf"{_PROMISING}|{_FOR_SOMEONE}", line.text, re.IGNORECASE)
        )

    def _agrees_to_a_request(self, line: StoredLine) -> bool:
        return clauses.is_request(self._words.exhibit(line).lead_in_to(line)) and not clauses.opens_with_no(line.text)

    def _with_what_it_answers(self, line: StoredLine, around: Sequence[StoredLine]) -> str:
        """ "I'll do that" needs the line before it."""
        before = [near for near in around if near.start < line.start and near.label not in (None, line.label)][-1:]
        leans = re.search(r"(?i)\b(?:it|that|those|them|one)\b", line.text) or len(stems(line.text)) < 4
        return " ".join(map(quoted, [*(each for each in before if leans or "?" in each.text), line]))

    def _item(self, head: HeadName, features: Features, line: StoredLine, text: str) -> Finding:
        hit, chance = self._words.hit_of(line), self._verifier.weigh(head, features, Claim(line.start, text))
        shown = quoted(line) if head == "visitor" else text
        return Finding(hit, hit.span, shown, chance, "summary", line=line, draft=Draft(text, chance))

    def _around(self, line: StoredLine, reach: float) -> list[StoredLine]:
        return self._words.lines(Span(line.start, line.end).widened(reach))

    def _voice(self, line: StoredLine, unlabelled: str = "") -> set[str]:
        return people.names_of(line.speaker, self._words.cues.wearer) or {unlabelled}

    def _days_heard(self, names: set[str]) -> int:
        """Someone who is about on most days lives or works there."""
        return len({int(at // 86400) for name in names for at in self._words.lexicon.times(name)[-500:]})

    def _local(self, line: StoredLine) -> datetime:
        return datetime.fromtimestamp(line.start, self._inquiry.now.tzinfo)


def _arriving(caption: str) -> str:
    """The name of whoever arrives in it, if anyone does."""
    named = re.search(r"^(?!The )([A-Z][a-z]+) \w+s\b|\b(?:let|for|to|greet|welcome) ([A-Z][a-z]+)\b", caption)
    return (named[1] or named[2]) if named and re.search(_ARRIVING, caption) else ""


def _is_a_change(line: StoredLine) -> bool:
    return clauses.is_repair(line.text) or clauses.has_negation(line.text) or "cancel" in line.text.lower()


def _shared(line: StoredLine, later: StoredLine) -> float:
    return len(stems(line.text) & stems(later.text)) / math.sqrt(len(stems(line.text)) or 1)
