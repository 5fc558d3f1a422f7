from datetime import datetime, timedelta, timezone

import pytest

from egoscout.agent.question.dates import told_date
from egoscout.evaluation.replies import grade, holds_any
from egoscout_training.households.friends import invent_friends

ZONE = timezone(timedelta(hours=1))


def proving_lines(household, question):
    by_start = {datetime.fromisoformat(line["start"]).timestamp(): line for line in household.lines}
    return [by_start[span.start] for span in question.evidence]


def test_a_seed_gives_the_same_household_and_another_seed_shares_no_line():
    first, second = invent_friends("a", 4, ZONE), invent_friends("b", 4, ZONE)
    assert first == invent_friends("a", 4, ZONE)
    assert not any(line in second.lines for line in first.lines)


def test_each_kind_of_question_occurs():
    questions = invent_friends("a", 4, ZONE).questions
    assert {question.kind for question in questions} == {"fact", "when", "inference", "corrected", "absent"}
    assert 54 <= len(questions) <= 62


@pytest.mark.parametrize("days", [1, 4, 12])
def test_the_evidence_is_earlier_and_proves_the_answer(days):
    household = invent_friends("a", days, ZONE)
    for question in household.questions:
        assert question.is_absent == (question.kind == "absent") == (not question.evidence)
        assert all(span.end < question.asked_at.timestamp() for span in question.evidence)
        for line in proving_lines(household, question):
            if question.kind in ("fact", "corrected"):
                assert holds_any(line["text"], question.answers)
            if question.kind == "when":
                said = datetime.fromisoformat(line["start"])
                assert grade(question, told_date(line["text"], said) or f"By {said.day} {said:%B}") == "right"


@pytest.mark.parametrize("days", [1, 4, 365])
def test_chats_are_long_and_their_turns_alternate(days):
    chats = {}
    for line in invent_friends("a", days, ZONE).lines:
        chats.setdefault(line["start"][:10], []).append(line)
    assert len(chats) == 3 * days
    for chat in chats.values():
        assert 14 <= len(chat) <= 22
        assert all(chat[number]["speaker"] != chat[number - 1]["speaker"] for number in range(1, len(chat)))
        assert all(15 <= len(line["text"].split()) <= 60 for line in chat)
