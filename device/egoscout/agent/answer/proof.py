"""The rules on what counts as proof. They hold whatever the reader or the verifier makes of a line."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from egoscout.agent.findings import Objection
from egoscout.agent.question import clauses, people
from egoscout.agent.question.clauses import Mood, Subject
from egoscout.agent.question.dates import told_span
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.people import WEARER
from egoscout.search.words import subjects
from egoscout.store.texts import StoredLine
from egoscout.time import Span


@dataclass(frozen=True)
class Statement:
    """The clause of a line that bears most on the question, and who stands behind it.

    `voice` holds the speaker's names. It is the wearer's for a caption, and empty for a voice with no label.
    """

    line: StoredLine
    clause: str
    mood: Mood
    subject: Subject
    voice: frozenset[str]
    is_reply: bool
    """Whether its matter is in the question before it, as with "Yes, this morning"."""


def statement_in(line: StoredLine, lead_in: str, bearing: Callable[[str], float], wearer: str | None) -> Statement:
    # Of equals, the last counts, since a speaker ends with what they mean.
    clause = max(reversed(clauses.clauses(line.text)), key=bearing)
    is_reply = bearing(lead_in) > bearing(clause)
    if is_reply or not bearing(clause):
        clause = " ".join(each for each in clauses.sentences(line.text) if not each.endswith("?")) or line.text
    mood = "plan" if is_reply and clauses.is_request(lead_in) else clauses.mood_of(clause)
    if is_reply and mood == "fact" and not (clauses.is_assent(clause) or bearing(clause)):
        mood = "question"  # It was asked, and the reply evades it.
    subject = clauses.subject_of_caption(clause) if line.kind == "caption" else clauses.subject_of(clause)
    voice = {WEARER} if line.kind == "caption" else people.names_of(line.speaker, wearer)
    return Statement(line, clause, mood, subject, frozenset(voice), is_reply)


def objection_to(statement: Statement, inquiry: Inquiry, speakers: set[str]) -> Objection | None:
    """`speakers` are the names of all who are known to speak."""
    if not _is_at_the_right_time(statement, inquiry):
        return "wrong_time"
    doer = inquiry.doer
    is_other_voice = bool(statement.voice) and WEARER not in statement.voice
    if inquiry.choices:
        return None
    if inquiry.is_about_words:
        is_anothers = doer in speakers and statement.line.kind == "speech" and doer not in statement.voice
        # What someone agreed to do is often in the words of whoever asked.
        return "another_person" if is_anothers and statement.voice and not inquiry.is_about_a_promise else None
    if is_other_voice and _is_about_their_own_thing(statement, inquiry):
        return "another_person"
    if inquiry.kind in ("yes_no", "count") or (inquiry.kind == "when" and doer == WEARER):
        return _objection_to_a_deed(statement, inquiry, doer if doer in speakers or _is_a_name(doer, inquiry) else "")
    if doer == WEARER and inquiry.kind == "where" and statement.line.kind == "speech":
        if is_other_voice and statement.subject == "speaker" and not statement.is_reply:
            return "another_person"
        if not is_other_voice and statement.mood == "plan" and re.search(r"(?i)\b(did|have) i\b", inquiry.question):
            return "plan"
    return None


def is_by_a_known_voice(statement: Statement, inquiry: Inquiry) -> bool:
    """ "I took my insulin" in a voice with no label may be anyone's, so it is shown and never gives a Yes or a No."""
    return bool(statement.voice) or not (inquiry.is_about_the_wearer or inquiry.doer in ("i", ""))


def _objection_to_a_deed(statement: Statement, inquiry: Inquiry, doer: str) -> Objection | None:
    if people.is_broadcast(statement.line.speaker):
        return "broadcast"
    if statement.mood in ("plan", "question"):
        return statement.mood
    if statement.mood == "denial" and inquiry.kind != "yes_no":
        return "denial"
    return "another_person" if doer and not _was_done_by(doer, statement) else None


def _was_done_by(doer: str, statement: Statement) -> bool:
    if doer in statement.voice or not statement.voice:
        return statement.subject in ("speaker", "unstated")
    if doer == WEARER:
        return statement.subject == "listener"
    return statement.subject != "speaker" and doer in people.words_for_people(statement.clause)


def _is_a_name(doer: str, inquiry: Inquiry) -> bool:
    return doer == WEARER or (bool(doer) and f" {doer.capitalize()}" in inquiry.question)


def _is_about_their_own_thing(statement: Statement, inquiry: Inquiry) -> bool:
    """A visitor's "my keys" are not the wearer's."""
    own = (thing for thing in subjects(inquiry.topic) if f"my {thing}" in inquiry.topic.lower())
    return any(re.search(rf"(?i)\bmy (?:\w+ )?{re.escape(thing.split()[-1])}", statement.line.text) for thing in own)


def _is_at_the_right_time(statement: Statement, inquiry: Inquiry) -> bool:
    """A deed that is told of counts at the time that the teller names."""
    line, scope = statement.line, inquiry.scope
    is_inside = scope.start <= line.start <= scope.end
    if not inquiry.is_bounded or line.kind != "speech":
        return is_inside
    told = told_span(statement.clause, datetime.fromtimestamp(line.start, inquiry.now.tzinfo))
    if told is None:
        return is_inside
    is_told_inside = told.within(Span(end=line.start)).overlaps(scope)
    return is_told_inside or (is_inside and inquiry.kind not in ("yes_no", "count"))
