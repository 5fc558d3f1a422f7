from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from egoscout_training.households.narrated import invent_narrated

ZONE = ZoneInfo("Europe/London")


def told(line):
    return f"{line['speaker'] or ''} {line['text']}".lower()


def test_a_seed_decides_the_household():
    assert invent_narrated("a", 4, ZONE) == invent_narrated("a", 4, ZONE)
    first, second = ({(line["start"], line["text"]) for line in invent_narrated(seed, 4, ZONE).lines} for seed in "ab")
    assert not first & second


@pytest.mark.parametrize(("seed", "days"), [("a", 1), ("b", 4), ("c", 4), ("d", 12)])
def test_evidence_is_an_earlier_line_that_holds_the_right_choice_alone(seed, days):
    household = invent_narrated(seed, days, ZONE)
    lines = {datetime.fromisoformat(line["start"]).timestamp(): line for line in household.lines}
    everything = " ".join(map(told, household.lines))
    assert len(lines) == 210 * days
    assert 10 * days <= len(household.questions) <= 12 * days
    for question in household.questions:
        (span,) = question.evidence
        assert span.start == span.end < question.asked_at.timestamp()
        held = [choice.lower() in told(lines[span.start]) for choice in question.choices]
        assert held == [letter == question.answer for letter in "ABCD"]
        assert all(choice.lower() in everything for choice in question.choices)


def test_letters_are_spread_evenly_and_every_kind_is_asked():
    questions = invent_narrated("a", 10, ZONE).questions
    letters = Counter(question.answer for question in questions)
    assert all(28 <= letters[letter] <= 30 for letter in "ABCD")
    assert {question.kind for question in questions} == {"who", "where", "what", "said"}
