"""The teacher of turn format 2. It sees the evidence, and lets the student see little of it.

Its thoughts are fixed by its moves, and its moves name only results that were shown and words of the question. Which
result it reads, and whether it reads on, it draws by lot from the chances in the list, and the evidence decides how
much of such a move is taught. The order of its reads can still hint at which is right: it makes a second search only
where that finds the evidence, and a quota that balances stays and leaves decides which trajectories are kept.

It avoids acting on what the student cannot know. It looks later whether or not anything has changed, only shows a
right draft that looks likelier to be wrong, and stays on the likeliest picture, which has no words to judge by.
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
# It reads a first result, and a further one, this often at least. The student thus learns to read at a lower chance.
FIRST_CURIOSITY, FURTHER_CURIOSITY = 0.85, 0.6
# Flattens the lot, so that results further down are read too.
LEAD_TEMPERATURE = 1.5
EVENS = 0.5

A_LEAD, NO_LEAD, FITS, DOES_NOT_FIT = "A lead", "No lead", "It fits", "Not this"

Taught = Literal["all", "verb", "thought", "nothing"]


@dataclass(frozen=True)
class Lesson:
    """A turn, and up to where it is taught."""

    decision: Decision
    taught: Taught = "all"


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
            if not (self._right_unread or self._has_searched) and self._question.evidence:
                self._search_in_other_words()
            lead, curiosity = self._by_lot(), FURTHER_CURIOSITY if reads else FIRST_CURIOSITY
            if not lead or self._chance.random() > max(curiosity, lead.chance.probability):
                self._take(Decision("decline"), self._if_mistaken if self._right_unread else "all")
                return
            if reads:
                self.counts["switches"] += 1
                self.counts["switches to the first result"] += lead.handle == 1
            if self._stays_on(lead):
                self.counts["stays"] += 1
                return
            self.counts["leaves"] += 1
        self._take(Decision("decline"))

    @property
    def _if_mistaken(self) -> Taught:
        """Leaving a wrong result is right, whatever move follows."""
        return "thought" if self._has_just_read else "nothing"

    def _by_lot(self) -> Finding | None:
        leads = [lead for lead in self._unread if not lead.objection] or self._unread
        odds = [max(min(lead.support, 50), -50) / LEAD_TEMPERATURE for lead in leads]
        return self._chance.choices(leads, shares(odds).tolist())[0] if leads else None

    def _search_in_other_words(self) -> None:
        self._has_searched, topic = True, self.episode.toolbox.inquiry.topic
        words = " ".join(subjects(topic)).split() or terms(topic)
        search = Decision("search", words=" ".join(words[:SEARCH_WORDS]))
        if search.words and any(map(self._is_the_moment, self._tried(search)[1])):
            self._take(search)

    def _stays_on(self, lead: Finding) -> bool:
        """Reads a result and checks it. If it is the one, the episode ends there."""
        first, was_worth_reading = len(self.lessons), self._right_unread or lead.chance.probability >= EVENS
        if_wrong: Taught = "verb" if was_worth_reading else self._if_mistaken
        seen = self._take(Decision("read", lead.handle))
        if seen and (self._fits(seen[0]) or self._chance.random() < self._toolbox.if_trusted(seen[0]).confidence):
            seen += self._check(seen[0])
        if right := [finding for finding in seen if self._answers(finding, self._toolbox)]:
            self._take(Decision("trust", right[-1].handle))
            return True
        if not (moments := list(filter(self._passes_for_the_moment, seen))):
            untaught = (replace(each, taught="nothing") for each in self.lessons[first + 1 :])
            self.lessons[first:] = [*(replace(each, taught=if_wrong) for each in self.lessons[first:][:1]), *untaught]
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
        return self._passes_for_the_moment(finding) or self._answers(finding, self._toolbox)

    def _passes_for_the_moment(self, finding: Finding) -> bool:
        is_the_likeliest_picture = finding.is_seen and finding.is_evidence and finding.lead == 1
        return is_the_likeliest_picture or self._is_the_moment(finding)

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

    def _take(self, decision: Decision, taught: Taught = "all") -> list[Finding]:
        if self.episode.is_over:
            return []
        if decision.verb not in ("read", "search", "decline"):
            thought = FITS
        else:
            thought = DOES_NOT_FIT if self._has_just_read else A_LEAD if decision.verb == "read" else NO_LEAD
        self._has_just_read = decision.verb != "search"
        self.lessons.append(Lesson(decision := replace(decision, thought=thought), taught))
        return list(self.episode.take(decisions.render(decision)).shown)
