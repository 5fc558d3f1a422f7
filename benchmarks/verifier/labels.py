"""Whether a claim that the verifier weighed was true. None leaves it out of the fit, where the labels cannot say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from egoscout.agent.answer.exhibit import PAUSE_SECONDS
from egoscout.agent.answer.verifier import Claim, HeadName
from egoscout.evaluation.questions import Question
from egoscout.evaluation.replies import grade, holds_any, overlap, token_f1

# In these kinds of question, a `wrong` phrase was true before something replaced it.
CHANGING_KINDS = ("state", "corrected", "scheduled")
LIST_KINDS, LIST_HEADS = ("promises", "visitors", "agenda", "count"), ("promise", "visitor", "engagement")


@dataclass(frozen=True)
class Truth:
    """`lines` maps each line's start to its text. It is empty where evidence is timed only roughly."""

    group: str
    question: Question
    lines: Mapping[float, str]

    @property
    def is_a_list(self) -> bool:
        return self.group == "own" and self.question.kind in LIST_KINDS

    def label(self, head: HeadName, claim: Claim) -> bool | None:
        if head == "choice":
            return claim.reply == self.question.choices[ascii_uppercase.index(self.question.answer or "A")]
        if self.is_a_list:
            return self._belongs(head, claim)
        if head in LIST_HEADS:
            return None
        if self.question.is_absent:
            return False
        if head == "present":
            return True
        if head in ("line", "picture", "watched"):
            return self._is_the_moment(claim.at, PAUSE_SECONDS if head == "watched" else 0)
        if self.question.answers is None:
            return False if self.group in ("footage", "mixed") and not self._is_evidence(claim.at) else None
        if head in ("yes", "no"):
            return self._proves(claim)
        if head in ("answer", "verdict", "colour", "day"):
            return self.is_right(claim.reply)
        if head == "reply":
            return self.is_right(claim.reply) or self._was_true(claim.reply, claim.at)
        return self._replaces(head, claim)

    def is_right(self, reply: str) -> bool:
        """Conversations' answers are whole phrases, so there half of either phrase will do, and more of a date."""
        answers = self.question.answers or ()
        if self.group != "conversations" or not answers:
            return bool(reply and answers) and grade(self.question, reply) == "right"
        if re.search(r"\b(19|20)\d\d\b", answers[0]):
            return token_f1(reply, answers) > 0.5
        return max(overlap(reply, answers[0])) >= 0.5

    def _belongs(self, head: HeadName, claim: Claim) -> bool | None:
        if head == "visitor":
            return holds_any(claim.reply, self.question.answers or ())
        return self._is_evidence(claim.at) if head in LIST_HEADS else None

    def _is_the_moment(self, at: float, reach: float) -> bool | None:
        question = self.question
        if self._is_evidence(at, reach) or self._was_true(self.lines.get(at, ""), at):
            return True
        # The hob was turned on and off many times before the last, and the labels do not say when.
        is_a_state = question.kind == "state" and (question.answers or ("",))[0].lower() in ("yes", "no")
        return None if is_a_state and all(at < span.start for span in question.evidence) else False

    def _is_evidence(self, at: float, reach: float = 0) -> bool:
        if not self.lines:
            return self.question.is_hit(at)
        return any(span.start - reach - 0.5 <= at <= span.start + reach + 0.5 for span in self.question.evidence)

    def _was_true(self, text: str, at: float) -> bool:
        question = self.question
        is_no_later = any(at <= span.start for span in question.evidence)
        return question.kind in CHANGING_KINDS and is_no_later and holds_any(text, question.wrong)

    def _proves(self, claim: Claim) -> bool | None:
        question = self.question
        is_the_answer = re.match(rf"(?i){claim.reply}\b", (question.answers or ("",))[0])
        if self._is_evidence(claim.at):
            return bool(is_the_answer)
        is_earlier = all(claim.at < span.start for span in question.evidence)
        may_have_been_true = is_earlier and (
            question.kind == "state" or (claim.reply == "No" and question.kind == "done")
        )
        return None if may_have_been_true or (is_the_answer and claim.reply == "Yes") else False

    def _replaces(self, head: HeadName, claim: Claim) -> bool | None:
        if self.is_right(claim.earlier_reply):
            return False
        text = claim.reply if head == "replaces" else self.lines.get(claim.at, "")
        is_final = self.is_right(claim.reply) if head == "replaces" else self._is_evidence(claim.at)
        if not self._was_true(claim.earlier_reply, -1):
            return None if is_final else False
        # A thing that moved twice passed through a place that is neither the first nor the last.
        return is_final or (None if self._was_true(text, claim.at) else False)
