from collections import Counter
from datetime import datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest

from egoscout.evaluation.replies import holds_any
from egoscout_training.households.home import invent_home
from egoscout_training.households.home_wording import read_wording

ZONE = ZoneInfo("Europe/London")
KINDS = {"done", "not-done", "someone-else", "state", "corrected", "scheduled", "fact", "promise", "absent"}


def span_of(line):
    return tuple(datetime.fromisoformat(line[edge]).timestamp() for edge in ("start", "end"))


def test_a_seed_always_gives_the_same_household():
    assert invent_home("a", 4, ZONE) == invent_home("a", 4, ZONE)


def test_different_seeds_share_no_line():
    first, second = ({(line["start"], line["text"]) for line in invent_home(seed, 4, ZONE).lines} for seed in "ab")
    assert not first & second


def test_each_kind_occurs_and_about_a_fifth_have_no_answer():
    kinds = Counter(question.kind for seed in "abcde" for question in invent_home(seed, 4, ZONE).questions)
    assert set(kinds) == KINDS
    assert 0.13 < kinds["absent"] / kinds.total() < 0.27


@pytest.mark.parametrize("days", [1, 4, 5, 365])
def test_the_evidence_comes_before_the_question_and_holds_only_the_right_answer(days):
    home = invent_home("a", days, ZONE)
    texts = {span_of(line): line["text"] for line in home.lines}
    assert len(texts) == len(home.lines)
    assert not any(mark in text for text in texts.values() for mark in "{}[]|*")
    for question in home.questions:
        assert question.is_absent == (question.kind == "absent") == (not question.evidence)
        for span in question.evidence:
            text = texts[span.start, span.end]
            assert span.end < question.asked_at.timestamp()
            assert question.answers in (("yes",), ("no",)) or holds_any(text, question.answers), question
            assert not holds_any(text, question.wrong), question


def test_no_value_can_be_taken_for_another():
    for pool in read_wording("subjects")["values"].values():
        for one, other in permutations(pool.split("; "), 2):
            assert not holds_any(one, other.split("=")[-1].split(","))


def test_a_subject_that_comes_up_again_is_asked_about_from_a_date_on():
    assert not any(question.text.startswith("Counting only") for question in invent_home("a", 4, ZONE).questions)
    assert invent_home("a", 40, ZONE).questions[-1].text.startswith("Counting only")
