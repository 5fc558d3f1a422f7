"""Checking the time after a moment, for a correction, a move or a change of state."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from egoscout.agent.answer import wording
from egoscout.agent.answer.cues import Candidate
from egoscout.agent.answer.exhibit import PAUSE_SECONDS
from egoscout.agent.answer.verifier import Claim, Features, Verifier
from egoscout.agent.findings import Draft, Finding
from egoscout.agent.question import clauses
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.values import values_in
from egoscout.agent.tools.words import Words
from egoscout.models.model_loader import Models
from egoscout.search.moment import Hit, quoted
from egoscout.search.words import stem, stems, subjects
from egoscout.store.texts import StoredLine
from egoscout.time import Span

NEXT_LINES, LATEST_MENTIONS, LINES_READ = 5, 4, 3


class Later:
    """`find` searches for a text in a span."""

    def __init__(
        self, words: Words, models: Models, inquiry: Inquiry, verifier: Verifier, find: Callable[[str, Span], list[Hit]]
    ) -> None:
        self._words, self._models, self._inquiry, self._verifier, self._find = words, models, inquiry, verifier, find

    def findings(self, anchor: Finding, span: Span) -> list[Finding]:
        """What is said in `span` that may replace the anchor's draft, in order."""
        if not anchor.line or not anchor.draft:
            return []
        candidates = self._candidates(anchor.line, span)
        if self._inquiry.kind == "yes_no":
            found = self._verdicts(candidates)
        else:
            found = self._updates(anchor.line, anchor.draft, candidates)
        return sorted((replace(each, depth="later") for each in found), key=lambda finding: finding.hit.at)

    def mentions(self, anchor: Finding, span: Span) -> list[Finding]:
        """The lines in `span` that could bear on the anchor, unread."""
        return list(map(self._words.finding, self._candidates(anchor.line, span))) if anchor.line else []

    def _candidates(self, line: StoredLine, span: Span) -> list[Candidate]:
        """The next lines, since a correction need not name its subject; the thing's last mentions; and a search."""
        words, around = self._words, self._words.lines_around(line.start)
        following = [each for each in around[around.index(line) + 1 :] if each.start <= span.end]
        candidates = [words.candidate(each) for each in following[:NEXT_LINES]]
        if self._inquiry.order != "first":
            mentions = [words.lexicon.times(word) for thing in words.cues.things[:1] for word in thing[-2:]]
            times = [at for own in mentions for at in own[(own > line.start) & (own <= span.end)][-LATEST_MENTIONS:]]
            times += [hit.at for hit in self._find(f"{self._inquiry.topic} {line.said}", span)]
            candidates += [each for at in times for each in words.candidates(at, span)]
        return list({each.exhibit.line: each for each in candidates if each.exhibit.line != line}.values())

    def _verdicts(self, candidates: list[Candidate]) -> list[Finding]:
        """The latest lines that could prove a Yes or a No. One with no draft shows the thing in an unknown state."""
        cues, found = self._words.cues, []
        for candidate in sorted(candidates, key=lambda each: -each.exhibit.line.start):
            finding, line = self._words.finding(candidate), candidate.exhibit.line
            # Whoever lights the hob again, it is on.
            may_change_it = (
                self._inquiry.is_about_a_state
                and finding.objection in (None, "another_person")
                and cues.names_the_thing(line.text)
                and (line.kind == "caption" or cues.state_agreement(line.text) < 0)
            )
            if may_change_it or finding.is_hopeful:
                draft = self._words.drafter.judge(candidate.exhibit, finding.features)
                if may_change_it:
                    is_clear = draft and (draft.chance.is_enough or cues.state_agreement(line.text))
                    found.append(replace(finding, objection=None, draft=draft if is_clear else None))
                elif draft and draft.chance.is_hopeful:
                    found.append(replace(finding, objection=None, draft=draft))
            if len(found) == LINES_READ:
                break
        return found

    def _updates(self, line: StoredLine, draft: Draft, candidates: list[Candidate]) -> list[Finding]:
        words = self._words
        offered = [(finding, finding.line) for finding in map(words.finding, candidates) if finding.line]
        if rest := _rest_of(line, draft.reply):
            offered.append((words.finding(words.candidate(line)), rest))
        offered = [(each, later) for each, later in offered if not each.objection and self._may_concern(line, later)]
        if not offered:
            return []
        vectors = self._models.text.embed_texts([line.text, *(later.text for _, later in offered)])
        weighed = []
        for (finding, later), vector in zip(offered, vectors[1:], strict=True):
            features = {**self._features(line, draft, finding, later), "like the old line": float(vector @ vectors[0])}
            chance = self._verifier.weigh("follows", features, Claim(later.start, earlier_reply=draft.reply))
            weighed.append((replace(finding, chance=chance, features=features), later))
        weighed.sort(key=lambda pair: -pair[0].support)
        return [
            replace(finding, text=quoted(finding.line), draft=words.drafter.reread(later, draft, finding.features))
            for finding, later in weighed[:LINES_READ]
            if finding.is_hopeful and finding.line
        ]

    def _may_concern(self, line: StoredLine, later: StoredLine) -> bool:
        """Only a line about the thing can move it: by name, by the name that it had before, or in the same exchange."""
        cues = self._words.cues
        if not (self._is_about_a_move and cues.things) or cues.names_the_thing(later.text):
            return True
        if later.start - line.end <= PAUSE_SECONDS:
            return later.kind == "speech" or _has_a_pronoun(later.text)
        if _has_a_pronoun(later.text):
            return any(cues.names_the_thing(near.text) for near in self._words.lines_around(later.start))
        is_renamed = not cues.names_the_thing(line.text)
        return is_renamed and any(stem(thing.split()[-1]) in stems(later.text) for thing in subjects(line.text)[:1])

    @property
    def _is_about_a_move(self) -> bool:
        return (
            self._inquiry.kind == "where" and self._inquiry.is_about_the_present and self._inquiry.is_about_the_wearer
        )

    def _features(self, line: StoredLine, draft: Draft, finding: Finding, later: StoredLine) -> Features:
        inquiry, listed = self._inquiry, finding.features
        sorts = inquiry.wanted or values_in(draft.reply)
        new_words = " ".join(word for word in later.text.split() if not stems(word) & stems(draft.reply))
        has_sort = bool(sorts & values_in(new_words, is_sentence=True))
        is_same_voice = later.kind == "speech" and later.speaker == line.speaker
        is_repair, is_next = clauses.is_repair(later.text), later.start - line.end < 30
        ending = clauses.sentences(later.text)[-1]
        assert finding.line
        just_before = [each for each in self._words.lines_around(later.start) if line.start < each.start < later.start]
        follows_another = any(sorts & values_in(each.text, is_sentence=True) for each in just_before[-2:])
        shared = stems(later.text) & stems(line.text)
        return {
            **{name: listed[name] for name in _KEPT_FEATURES},
            "listed": finding.support,
            "old draft": draft.chance.odds,
            "same line": later.start == line.start,
            "soon after": is_next,
            "time between": math.log1p(later.start - line.start),
            "same voice": is_same_voice,
            "both captions": later.kind == line.kind == "caption",
            "repairs": is_repair,
            "negates": clauses.has_negation(later.text),
            "same sort of value": has_sort,
            "no such value": bool(sorts) and not has_sort,
            "same voice and sort": is_same_voice and has_sort,
            "repairs with that sort": is_repair and has_sort,
            "repairs in the same voice": is_repair and is_same_voice,
            "negates soon in the same voice": is_next and is_same_voice and clauses.has_negation(later.text),
            "opens with no": clauses.opens_with_no(later.text) and is_same_voice,
            "ends with a bare value": len(ending.split()) <= 4 and bool(sorts & values_in(ending)),
            "replies to a new question": bool(self._words.exhibit(finding.line).lead_in_to(finding.line)),
            "follows another such value": follows_another,
            "unrelated": not (is_repair or shared or listed["words in the line"] or clauses.has_negation(later.text)),
            "names the old reply": wording.is_same(draft.reply, later.text) or bool(shared & stems(draft.reply)),
            "words of the old line": len(shared) / max(len(stems(line.text)), 1),
            "about the present": inquiry.is_about_the_present,
            "a thing's place": self._is_about_a_move,
            "a thing's place, and names it": self._is_about_a_move * listed["thing in the line"],
            "a named time": bool(inquiry.wanted & {"day", "clock"}),
        }


_KEPT_FEATURES = (
    "relevance", "meaning", "words in the line", "words around", "thing in the line", "about the wearer", "length",
    "library size", "speech", "asks", "plans", "broadcast",
)  # fmt: skip


def _has_a_pronoun(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:it|them|they)\b", text))


def _rest_of(line: StoredLine, reply: str) -> StoredLine | None:
    """What the speaker went on to say after the reply, as in "Ask for Terry. No, he has retired. Ask for Graham"."""
    words = line.text.split()
    first = next((index for index, word in enumerate(words) if stems(word) & stems(reply)), len(words))
    last = next((index for index in range(first, len(words)) if words[index][-1] in ".,!?;"), len(words))
    rest = " ".join(words[last + 1 :])
    return (
        replace(line, text=rest)
        if line.kind == "speech" and (clauses.is_repair(rest) or clauses.has_negation(rest))
        else None
    )
