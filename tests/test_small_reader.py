"""Answering from pictures with the small models: the picture is the answer, and little is stated."""

import pytest
from scripted import write_video

EVENING = "2024-03-06 22:00"


@pytest.fixture
def filmed(memory, tmp_path):
    """The keys are seen on Monday, and the frog on Monday and on Tuesday."""
    (folder := tmp_path / "days").mkdir()
    write_video(folder / "VID_20240304_080000.mp4", [("wall", 30), ("keys", 10), ("wall", 30), ("frog", 10)], rate=1)
    write_video(folder / "VID_20240305_080000.mp4", [("wall", 50), ("frog", 10)], rate=1)
    memory.index(folder, quick=True)
    return memory


def believing(memory, monkeypatch, **weights):
    monkeypatch.setattr(
        memory.models.vision, "weigh", lambda _, __, replies: [weights.get(each, 0) for each in replies]
    )


def test_a_place_is_shown_with_two_other_candidates_and_costs_no_look(filmed):
    answer = filmed.ask("Where were the keys?", EVENING)
    assert (answer.outcome, answer.confidence, answer.looks, len(answer.evidence)) == ("shown", 0, 0, 3)
    assert 30 <= answer.evidence[0].offset < 40


@pytest.mark.parametrize("question", ["Did I pick up the keys?", "Did I lose the keys?", "Are the keys in the bowl?"])
def test_a_frame_never_gives_a_yes_or_a_no(filmed, monkeypatch, question):
    believing(filmed, monkeypatch, Yes=20)
    assert filmed.ask(question, EVENING).outcome == "shown"


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Which day did I have the keys?", "On Monday 4 March 2024"),
        ("When did I last see the frog?", "On Tuesday 5 March 2024"),
        ("When did I first see the frog?", "On Monday 4 March 2024"),
        ("What time did I have the keys?", "On Monday 4 March 2024 at 08:00:3"),
        ("When did I have the keys on Monday?", "On Monday 4 March 2024 at 08:00:3"),
    ],
)
def test_the_day_is_stated_and_the_hour_only_where_it_is_asked_for(filmed, question, reply):
    said = filmed.ask(question, EVENING).reply
    assert said[: len(reply)] == reply and (" at " in said) == (" at " in reply)


@pytest.mark.parametrize(
    ("question", "weights", "reply"),
    [
        ("What colour were the keys?", {"Blue": 9}, "Blue"),
        ("What color were the keys?", {}, ""),
        ("What colour were the keys by the red door?", {"Red": 9, "Blue": 5}, ""),
        ("What colour was the umbrella?", {"Blue": 9}, ""),
    ],
)
def test_a_colour_is_stated_only_where_it_is_likely(filmed, monkeypatch, question, weights, reply):
    believing(filmed, monkeypatch, **weights)
    assert filmed.ask(question, EVENING).reply == reply


def test_a_thing_that_is_in_view_most_of_the_time_is_still_found(memory, tmp_path):
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("keys", 300)], rate=1), quick=True)
    assert memory.ask("Where were the keys?", EVENING).found
