"""The rules on proof, which hold whatever a model or the verifier makes of a line."""

from datetime import date, datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import write_timeline

from egoscout.agent.answer import wording
from egoscout.agent.answer.render import CANNOT_ACT
from egoscout.agent.question import clauses, dates
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.agent.question.states import agreement, state_in
from egoscout.time import Span

WEDNESDAY = datetime(2024, 3, 6, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("clause", "mood"),
    [
        ("I locked the shed.", "fact"),
        ("I\u2019ll lock the shed after tea.", "plan"),
        ("I wish I had locked the shed.", "plan"),
        ("Remember to lock the shed.", "plan"),
        ("did you lock the shed", "question"),
        ("I never locked the shed.", "denial"),
        ("I forgot the shed.", "denial"),
    ],
)
def test_what_a_clause_asserts(clause, mood):
    assert clauses.mood_of(clause) == mood


@pytest.mark.parametrize(
    ("text", "agrees"),
    [
        ("I switch the heater off.", 1),
        ("I unplug the heater.", 1),
        ("I turn on the heater.", -1),
        ("I turn off the heater, then turn it on again.", -1),
        ("I put the heater on the shelf.", 0),
        ("I turn off the lamp and dust the heater.", 0),
    ],
)
def test_the_state_in_which_a_line_leaves_a_thing(text, agrees):
    assert agreement(state_in("Is the heater off?"), text, lambda part: "heater" in part) == agrees


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("I went yesterday.", "5 March 2024"),
        ("We met last month.", "February 2024"),
        ("That was two years ago.", "2022"),
        ("I ran last week.", "the week before 6 March 2024"),
        ("I ran.", None),
    ],
)
def test_a_time_in_a_line_counts_from_that_line(text, told):
    assert dates.told_date(text, WEDNESDAY) == told


@pytest.mark.parametrize(
    ("text", "days"),
    [("See you tomorrow.", [7]), ("On Friday.", [8]), ("Friday next week.", [15]), ("At the weekend.", [9, 10])],
)
def test_the_coming_days_that_a_line_names(text, days):
    assert dates.days_named(text, WEDNESDAY) == {date(2024, 3, day) for day in days}


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("Remind me to call the vet.", "request"),
        ("Remind me where I put the drill.", "where"),
        ("Can you tell me who rang?", "who"),
        ("Did I ring the vet?", "yes_no"),
        ("When did I ring the vet?", "when"),
        ("When is the vet coming?", "what"),
        ("What did I promise Ann yesterday?", "promises"),
        ("Have I made any promises today?", "promises"),
        ("What did I promise about the fence?", "what"),
        ("Did anyone come round today?", "visitors"),
        ("Who came to the wedding?", "who"),
        ("What do I have on Friday?", "agenda"),
        ("How many coffees did I have today?", "count"),
        ("How many eggs does the recipe need?", "what"),
    ],
)
def test_the_kind_of_a_question(question, kind):
    assert read_inquiry(question, (), WEDNESDAY).kind == kind


def test_a_reply_with_a_figure_that_the_exhibit_lacks_is_dropped():
    assert wording.is_grounded("40 pounds", "It came to 40 pounds.")
    assert not wording.is_grounded("45 pounds", "It came to 40 pounds.")


def test_what_a_line_only_denies_is_no_reply():
    assert wording.is_ruled_out("mould", "It was yeast. Not mould, thank goodness.")
    assert not wording.is_ruled_out("yeast", "It was yeast. Not mould, thank goodness.")


@pytest.mark.parametrize(("reply", "fits"), [("twenty-six", True), ("twenty-sixth", False), ("Friday", False)])
def test_a_date_is_no_amount(reply, fits):
    assert wording.can_answer(reply, read_inquiry("How many came?", (), datetime.now(timezone.utc))) == fits


@given(st.text(max_size=80), st.text(max_size=20))
def test_any_line_and_reply_are_only_text(text, reply):
    inquiry = read_inquiry(f"Where is {text}?", (), WEDNESDAY)
    assert len(wording.without_retracted(text, inquiry, reply)) <= len(text)
    assert isinstance(wording.finished(reply, text, inquiry, WEDNESDAY, is_own=True), str)
    assert all(day >= WEDNESDAY.date() for day in dates.days_named(text, WEDNESDAY))


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        (("I paint the fence.",), "Yes"),
        (("I painted the fence.", "Me"), "Yes"),
        (("I will paint the fence.", "Me"), ""),
        (("Did I paint the fence?", "Me"), ""),
        (("I painted the fence.", "Ann"), ""),
        (("I painted the fence.", "Radio"), ""),
        (("I painted the fence.", None), ""),
        (("Ann paints the fence.",), ""),
    ],
)
def test_yes_needs_this_persons_deed_although_the_reader_agrees_with_anything(memory, tmp_path, line, reply):
    memory.index(write_timeline(tmp_path / "day.jsonl", [("2024-03-04 09:00", *line)]))
    assert memory.ask("Did I paint the fence?", WEDNESDAY).reply == reply


def test_a_request_is_refused_without_a_search(memory, tmp_path):
    memory.index(write_timeline(tmp_path / "day.jsonl", [("2024-03-04 09:00", "I call the vet.")]))
    answer = memory.ask("Remind me to call the vet.")
    assert (answer.text, answer.outcome, len(answer.steps)) == (CANNOT_ACT, "not_found", 1)


def test_a_reply_is_found_by_its_question_until_the_question_is_forgotten(memory, tmp_path):
    lines = [("2024-03-04 09:00:28", "Where is the quince jam?", "Me"), ("2024-03-04 09:00:32", "Top shelf.", "Ann")]
    memory.index(write_timeline(tmp_path / "day.jsonl", [("2024-03-04 09:00:00", "I sit down."), *lines]))
    assert "Top shelf" in memory.search("quince", since="2024-03-04 09:00:30")[0].text
    assert len(memory.library.texts.containing("quince", Span())) == 2
    memory.forget("2024-03-04 09:00:27", "2024-03-04 09:00:29")
    assert not any(b"quince" in path.read_bytes() for path in memory.library.folder.iterdir())
    assert memory.library.texts.containing("shelf", Span())
