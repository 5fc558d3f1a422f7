"""The teacher of turn format 2. It sees the evidence, and lets the student see nothing of it.

Its thoughts are fixed by its moves, and its moves name only results that were shown and words of the question. It
reads its first result blindly, by the chances in the list, so that where a result stands never tells whether it is
right. It checks the time after a draft whether or not anything has changed, since the student cannot know. For the same
reason it only shows a right draft that looks likelier to be wrong.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from egoscout.agent import decisions
from egoscout.agent.decisions import Decision
from egoscout.agent.findings import Finding
from egoscout.agent.policies.judging import open_moves
from egoscout.agent.tools.judging_toolbox import JudgingToolbox
from egoscout.arrays import shares
from egoscout.evaluation.questions import Question
from egoscout.search.words import subjects, terms
from egoscout_training.episode import Episode
from egoscout_training.rewards import is_right_reply

MOST_READS, SEARCH_WORDS = 3, 3
# With no right result left to read, it still tries one this often at least, or the student would give up too soon.
CURIOSITY = 0.4
# After a wrong result, it turns straight to a right one this often, and otherwise reads another blindly.
DIRECTNESS = 0.6
EVENS = 0.5

A_LEAD, NO_LEAD, FITS, DOES_NOT_FIT = "A lead", "No lead", "It fits", "Not this"


@dataclass(frozen=True)
class Lesson:
    """A turn, and how much of it is taught. Of reading a near miss, all is taught but which result it was."""

    decision: Decision
    taught: Literal["all", "verb", "nothing"] = "all"


class EvidenceTeacher:
    """Plays one episode. `begin` gives a fresh one, so that a move can be tried before it is made."""

    def __init__(self, begin: Callable[[], Episode], question: Question, chance: random.Random) -> None:
        self._begin, self._question, self._chance = begin, question, chance
        self.episode = begin()
        self.lessons: list[Lesson] = []
        self.counts: Counter[str] = Counter()
        self._has_searched = self._has_just_read = False

    def play(self) -> None:
        for reads in range(MOST_READS):
            if not (lead := self._next_lead(reads)):
                break
            if reads:
                self.counts["switches"] += 1
                self.counts["switches to the first result"] += lead.handle == 1
            if self._stays_on(lead):
                self.counts["stays"] += 1
                return
            self.counts["leaves"] += 1
        self._take(Decision("decline"))

    def _next_lead(self, reads: int) -> Finding | None:
        if not (right := self._right_unread) and not self._has_searched and self._question.evidence:
            self._search_in_other_words()
            right = self._right_unread
        if not right:
            lead = self._blindly()
            return lead if lead and self._chance.random() < max(CURIOSITY, lead.chance.probability) else None
        is_direct = reads == MOST_READS - 1 or (reads and self._chance.random() < DIRECTNESS)
        return right[0] if is_direct else self._blindly()

    def _blindly(self) -> Finding | None:
        leads = [lead for lead in self._unread if not lead.objection] or self._unread
        odds = [max(min(lead.support, 50), -50) for lead in leads]
        return self._chance.choices(leads, shares(odds).tolist())[0] if leads else None

    def _search_in_other_words(self) -> None:
        self._has_searched, topic = True, self.episode.toolbox.inquiry.topic
        words = " ".join(subjects(topic)).split() or terms(topic)
        search = Decision("search", words=" ".join(words[:SEARCH_WORDS]))
        if search.words and any(map(self._is_the_moment, self._tried(search)[1])):
            self._take(search)

    def _stays_on(self, lead: Finding) -> bool:
        """Reads a result and checks it. If it is the one, the episode ends there."""
        first = len(self.lessons)
        seen = self._take(Decision("read", lead.handle))
        if seen and (self._fits(seen[0]) or self._chance.random() < self._toolbox.if_trusted(seen[0]).confidence):
            seen += self._check(seen[0])
        if right := [finding for finding in seen if self._answers(finding, self._toolbox)]:
            self._take(Decision("trust", right[-1].handle))
            return True
        if not (moments := [finding for finding in seen if self._is_the_moment(finding)]):
            untaught = (replace(each, taught="nothing") for each in self.lessons[first + 1 :])
            self.lessons[first:] = [replace(self.lessons[first], taught="verb"), *untaught]
            return False
        if beside := self._answer_beside(moments[-1]):
            self._take(Decision("trust", beside.handle))
        else:
            self._take(Decision("show", moments[-1].handle))
        return True

    def _check(self, finding: Finding) -> list[Finding]:
        """The looks that the question itself calls for."""
        inquiry = self._toolbox.inquiry
        wanted = ["closer"] * (inquiry.is_about_a_colour or bool(inquiry.choices))
        wanted += [inquiry.side] if inquiry.side else ["later", "earlier"]
        seen: list[Finding] = []
        for verb in wanted:
            if (look := Decision(verb, finding.handle)) in open_moves(self._toolbox):
                seen += [each for each in self._take(look) if each.depth != "listed"]
                finding = seen[-1] if seen and verb == "closer" else finding
        return seen

    def _answer_beside(self, finding: Finding) -> Finding | None:
        """The answer to a question is often in the line after it."""
        look = Decision("after", finding.handle)
        if finding.is_seen or self._question.choices or look not in open_moves(self._toolbox):
            return None
        toolbox, seen = self._tried(look)
        return self._take(look)[0] if seen and self._answers(seen[0], toolbox) else None

    def _fits(self, finding: Finding) -> bool:
        return self._is_the_moment(finding) or self._answers(finding, self._toolbox)

    def _is_the_moment(self, finding: Finding) -> bool:
        return self._question.is_hit(finding.hit.span.middle)

    def _answers(self, finding: Finding, toolbox: JudgingToolbox) -> bool:
        stated = toolbox.if_trusted(finding)
        return is_right_reply(self._question, stated.reply) and stated.confidence >= EVENS

    @property
    def _toolbox(self) -> JudgingToolbox:
        assert isinstance(self.episode.toolbox, JudgingToolbox)
        return self.episode.toolbox

    @property
    def _unread(self) -> list[Finding]:
        handles = {move.handle for move in open_moves(self._toolbox) if move.verb == "read"}
        return [finding for finding in self._toolbox.case.findings if finding.handle in handles]

    @property
    def _right_unread(self) -> list[Finding]:
        return list(filter(self._is_the_moment, self._unread))

    def _tried(self, decision: Decision) -> tuple[JudgingToolbox, Sequence[Finding]]:
        """What a move would show, in another episode that has come as far as this one."""
        episode = self._begin()
        for lesson in self.lessons[: episode.limit - 2]:
            episode.take(decisions.render(lesson.decision))
        assert isinstance(episode.toolbox, JudgingToolbox)
        return episode.toolbox, episode.take(decisions.render(replace(decision, thought=FITS))).shown

    def _take(self, decision: Decision) -> list[Finding]:
        if self.episode.is_over:
            return []
        if decision.verb not in ("read", "search", "decline"):
            thought = FITS
        else:
            thought = DOES_NOT_FIT if self._has_just_read else A_LEAD if decision.verb == "read" else NO_LEAD
        self._has_just_read = decision.verb != "search"
        self.lessons.append(Lesson(decision := replace(decision, thought=thought)))
        return list(self.episode.take(decisions.render(decision)).shown)
