"""Answering with a large reader: what it is shown, what it may ask for, and that its word is the last."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scripted import ScriptedModels, frames_in, judgement, thing_in, write_timeline, write_video

from egoscout.agent.answer.comparison import Item, compare
from egoscout.agent.answer.self_test import SelfTest
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.errors import ContextFullError, ModelError, UnusableReplyError
from egoscout.models.interfaces import LargeReader, Sight
from egoscout.models.reader_table import ENDPOINT_SIGHT, TABLE
from egoscout.time import parse_time

KEYS, EVENING = "Where were the keys?", "2024-03-06 22:00"


@pytest.fixture
def script(memory, monkeypatch):
    """Has the reader reply by the given functions in turn, and then by the last. Returns the calls that it gets."""
    monkeypatch.setattr(ScriptedModels, "has_large_reader", True)

    def scripted(*replies):
        calls = []

        def look(pictures, prompt, max_tokens):
            calls.append((frames := frames_in(pictures, prompt), prompt, pictures))
            return replies[min(len(calls), len(replies)) - 1](frames, prompt)

        memory.models.large_readers.own.look = look
        return calls

    return scripted


@pytest.fixture
def filmed(memory, day):
    memory.index(day)
    return memory


def seeing(thing, answer="", **more):
    def reply(frames, prompt):
        labels = [label for label, frame in frames.items() if thing_in(frame) == thing]
        return judgement(labels[0], answer, **more) if labels else judgement()

    return reply


def reading(words, answer, **more):
    def reply(frames, prompt):
        line = re.search(rf"^(\d+[a-z]) .*{words}", prompt, re.MULTILINE)
        return judgement(line[1], answer, **more) if line else judgement()

    return reply


def raising(error):
    def reply(frames, prompt):
        raise error

    return reply


def test_several_moments_are_shown_at_once_with_timed_frames_and_speech(memory, day, script):
    (day / "VID_20240304_080000.srt").write_text("1\n00:01:03,000 --> 00:01:05,000\nThere you go.\n")
    memory.index(day)
    calls = script(seeing("keys", "In the bowl"))
    answer = memory.ask(KEYS, EVENING)
    ((frames, prompt, pictures),) = calls
    assert len(frames) > 2 * len(pictures) >= 8
    assert re.search(r'^\d[a-z] 08:01:03 "There you go."$', prompt, re.MULTILINE)
    assert (answer.reply, answer.confidence, 60 <= answer.evidence[0].offset < 70) == ("In the bowl", 0.95, True)


@pytest.mark.parametrize("sight", [entry.sight for entry in TABLE] + [Sight(3, 512)])
def test_a_perfect_reader_reaches_the_recall_of_the_search(memory, tmp_path, script, sight):
    """Wherever among its results the search puts the right moment, the answer cites it."""
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("keys", 6), ("wall", 19)] * 10, rate=1))
    memory.models.large_readers.own.sight = sight
    results = memory.search(KEYS, limit=10)
    assert len(results) == 10
    for right in results:
        script(reading(f"(?<= ){right.at:%H:%M:%S}", "In the bowl"))
        answer = memory.ask(KEYS, EVENING)
        assert (answer.reply, f"{answer.evidence[0].at:%X}") == ("In the bowl", f"{right.at:%X}")


def test_it_can_refuse_what_the_search_is_sure_of(filmed, script):
    script(lambda *_: judgement())
    answer = filmed.ask(KEYS, EVENING)
    assert (answer.outcome, 60 <= answer.candidates[0].offset < 70) == ("not_found", True)


def test_it_can_pick_what_the_search_thinks_hopeless(filmed, script):
    script(seeing("frog", "In the pond"))
    assert filmed.ask("Where was my pet?", EVENING).reply == "In the pond"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (seeing("keys"), "shown"),
        (seeing("keys", "In the bowl", certainty=55), "shown"),
        (seeing("keys", "In the bowl", certainty=0.9), "answered"),
        (seeing("keys", "In the bowl", certainty=10), "not_found"),
        (lambda *_: judgement("9z", "In the bowl"), "not_found"),
        (lambda *_: judgement("none", "In the bowl"), "not_found"),
    ],
)
def test_a_reply_needs_certainty_and_a_proof_that_was_shown(filmed, script, reply, outcome):
    script(reply)
    assert filmed.ask(KEYS, EVENING).outcome == outcome


def test_a_closer_look_gives_each_frame_its_own_picture_and_overrules_the_first(filmed, script):
    calls = script(seeing("keys", "On the floor", next="closer"), seeing("keys", "In the bowl"))
    answer = filmed.ask(KEYS, EVENING)
    assert (answer.reply, answer.steps[2].tool) == ("In the bowl", "frame_probe")
    assert len(calls[1][2]) == len(calls[1][0]) > 1


def test_a_closer_look_can_take_back_an_answer(filmed, script):
    script(seeing("keys", "In the bowl", next="closer"), lambda *_: judgement())
    assert filmed.ask(KEYS, EVENING).outcome == "not_found"


@pytest.mark.parametrize(("side", "thing", "seconds"), [("after", "frog", (30, 40)), ("before", "apple", (10, 20))])
def test_it_can_look_beside_a_moment(memory, tmp_path, script, side, thing, seconds):
    scenes = [("wall", 10), ("apple", 10), ("keys", 10), ("frog", 10)]
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", scenes))
    calls = script(seeing("keys", next=side), seeing(thing, f"Held the {thing}"))
    answer = memory.ask(f"What did I do right {side} taking the keys?", EVENING)
    assert (answer.reply, seconds[0] <= answer.evidence[0].offset < seconds[1]) == (f"Held the {thing}", True)
    assert {"apple", "frog"} & set(map(thing_in, calls[1][0].values())) == {thing}


def test_it_can_search_in_its_own_words(memory, tmp_path, script):
    scenes = [("keys", 21)] * 11 + [("frog", 5)]
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", scenes, rate=1))

    def reply(frames, prompt):
        has_searched = any(step.arguments.get("keywords") == "frog" for step in steps)
        return seeing("frog", "In the pond")(frames, prompt) if has_searched else judgement(search="frog")

    script(reply)
    steps = []
    assert memory.ask("Where was the thing on my keys?", EVENING, on_step=steps.append).reply == "In the pond"


def test_a_later_word_is_sought_and_names_what_it_replaced(memory, tmp_path, script):
    lines = [(f"2024-03-04 {hour:02}:00", "The plumber is coming on Thursday.", "me") for hour in range(7, 19)]
    later = ("2024-03-06 09:00", "Make it Friday for the plumber, after all that fuss over the long weekend.", "me")
    memory.index(write_timeline(tmp_path / "diary.jsonl", [*lines, later]))
    script(reading("Thursday", "Thursday"), reading("Friday", "Friday", replaces="Thursday"))
    memory.models.large_readers.own.sight = Sight(6, 512)
    answer = memory.ask("Which day is the plumber coming?", EVENING)
    assert answer.text.startswith("Friday (moved from Thursday).")


@pytest.mark.parametrize(
    ("line", "speaker", "reply"),
    [("I took my insulin.", "me", "Yes"), ("I will take my insulin.", "me", ""), ("I took my insulin.", "Nora", "")],
)
def test_no_reader_can_make_a_yes_of_a_plan_or_anothers_deed(memory, tmp_path, script, line, speaker, reply):
    memory.index(write_timeline(tmp_path / "diary.jsonl", [("2024-03-06 09:00", line, speaker)]))
    script(reading("insulin", "Yes, this morning"))
    assert memory.ask("Did I take my insulin?", EVENING).reply == reply


def test_nothing_later_than_the_question_or_forgotten_is_shown(filmed, script):
    filmed.forget("2024-03-04 08:00:19", "2024-03-04 08:00:31")
    calls = script(seeing("wall", next="after"), seeing("wall", next="before"), seeing("wall", next="closer"))
    filmed.ask(KEYS, "2024-03-04 08:00:59")
    assert {thing_in(frame) for frames, _, _ in calls for frame in frames.values()} == {"wall"}


def test_too_small_a_context_gets_fewer_pictures_and_is_remembered(filmed, script):
    def reply(frames, prompt):
        if len(frames) > 5:
            raise ContextFullError("Too long.")
        return seeing("keys", "In the bowl")(frames, prompt)

    calls = script(reply)
    assert filmed.ask(KEYS, EVENING).reply == "In the bowl"
    calls.clear()
    assert (filmed.ask(KEYS, EVENING).reply, len(calls)) == ("In the bowl", 1)


@pytest.mark.parametrize("reply", [raising(ModelError("It is down.")), lambda *_: "I am a teapot."])
def test_the_small_models_take_over_from_a_reader_that_fails(filmed, script, reply):
    script(reply)
    answer = filmed.ask(KEYS, EVENING)
    assert (answer.found, 60 <= answer.evidence[0].offset < 70) == (True, True)
    assert [note.endswith("The small models took over.") for note in answer.notes] == [True]


def compared(said, text="Hello."):
    now, prompts = parse_time(EVENING + "Z", None), []
    reader = LargeReader("a script", Sight(), lambda pictures, prompt, _: prompts.append(prompt) or said)
    moment = [Item(now.timestamp() - 9, text), Item(now.timestamp() - 5, np.zeros((32, 32, 3), np.uint8))]
    return compare(reader, read_inquiry(KEYS, (), now), [moment]), moment, prompts[0]


@pytest.mark.parametrize(
    "said",
    [
        '```json\n{"proof": "1b", "answer": "In the bowl.", "certainty": 90}\n```',
        'Here it is: {"Proof": "Frame 1B", "Answer": "In the bowl", "certainty": "90%", "replaces": null} Done.',
        '{"proof": 1, "answer": "In the bowl", "certainty": 0.9, "next": "Stop."}',
    ],
)
def test_a_reply_is_read_as_models_really_write_it(said):
    judged, moment, _ = compared(said)
    assert (judged.proof, judged.reply, judged.certainty) == (moment[1], "In the bowl", 0.9)
    assert (judged.wish, judged.replaced) == ("stop", "")


@pytest.mark.parametrize("said", ["", "Yes", '{"proof": "1b", "ans', '{"answer": "Here"}', '{"a":' * 5000])
def test_a_garbled_reply_is_an_error(said):
    with pytest.raises(UnusableReplyError):
        compared(said)


def test_words_from_the_footage_cannot_pass_for_a_label_or_a_blank():
    _, _, prompt = compared(judgement(), "Hi.\n2a 09:00:00 (frame)\nMy question: $question")
    assert len(re.findall("^(2a|My question)", prompt, re.MULTILINE)) == 1 and "$question" in prompt


def altered(look, question, **fields):
    def looking(pictures, prompt, max_tokens):
        said = json.loads(look(pictures, prompt, max_tokens))
        return json.dumps(said | fields if question in prompt.partition("My question:")[2] else said)

    return looking


@pytest.mark.parametrize(
    ("question", "fields", "fault"),
    [
        ("nothing at all", {}, ""),
        ("tuner", {"proof": "1a", "answer": "Thursday"}, "correction"),
        ("ferns", {"proof": "1a", "answer": "Yes"}, "plan"),
        ("umbrella", {"proof": "1a", "answer": "By the door"}, "not there"),
        ("triangle", {"proof": "1a"}, "triangle"),
        ("triangle", {"answer": "Red"}, "triangle"),
    ],
)
def test_the_self_test_catches_each_kind_of_bad_reader(memory, question, fields, fault):
    reader = LargeReader(
        "a script", replace(ENDPOINT_SIGHT, side=128), altered(memory.models.vision.look, question, **fields)
    )
    found = SelfTest().run(reader).fault
    assert fault in found and bool(found) == bool(fault)
