"""The planner, end to end on scripted models."""

import shutil
from datetime import timezone
from functools import partial

import pytest
from scripted import write_timeline

from egoscout import Memory, ask_video
from egoscout.agent.ask import Method, equip, pursue
from egoscout.agent.policies.planner import Planner
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.agent.question.phrasing import to_the_wearer
from egoscout.config import load_settings
from egoscout.errors import InputError
from egoscout.evaluation.questions import Question
from egoscout.evaluation.trials import MisleadingTools
from egoscout.ingest.intake import take_in
from egoscout.search.searcher import Searcher
from egoscout.time import Span, parse_time

KEYS = "Where did I leave my keys?"
EVENING = "2024-03-06 22:00"


@pytest.fixture
def filmed(memory, day):
    memory.index(day)
    return memory


@pytest.fixture
def diary(memory, tmp_path):
    lines = [
        ("2024-03-04 07:30", "I brew coffee."),
        ("2024-03-04 09:00", "I leave my wallet on the piano."),
        ("2024-03-04 12:00", "I feed the parrot."),
        ("2024-03-04 12:04", "I mop the balcony."),
        ("2024-03-05 07:40", "I brew coffee."),
        ("2024-03-05 15:00", "I leave my wallet in the glovebox."),
        ("2024-03-05 19:00:00", "Nora tunes the guitar."),
        ("2024-03-05 19:00:05", "That string was flat.", "Nora"),
        ("2024-03-05 19:00:20", "Much better.", "Ivo"),
        ("2024-03-06 07:50", "I brew coffee."),
        ("2024-03-06 10:00", "I repot a cactus."),
        ("2024-03-06 13:40:00", "I eat a sandwich."),
        ("2024-03-06 13:42:00", "I take a bite."),
        ("2024-03-06 13:45:00", "I eat a pickle."),
        ("2024-03-06 13:10", "I phone the dentist."),
        ("2024-03-06 16:00", "I phone the plumber."),
    ]
    memory.index(write_timeline(tmp_path / "diary.jsonl", lines))
    return memory


def test_an_answer_says_what_when_and_where_and_streams_its_steps(filmed):
    streamed = []
    answer = filmed.ask(KEYS, on_step=streamed.append)
    assert answer.text.startswith("In the bowl. That was on Monday 4 March 2024 at 08:0")
    assert "VID_20240304_080000.mp4 at 1:0" in answer.text
    assert streamed == answer.steps
    assert [answer.steps[0].tool, answer.steps[-1].tool] == ["rag", "answer"]
    assert answer.found and answer.looks


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("The person had socks on their feet. They were warm.", "you had socks on your feet"),
        ("The guests took off their coats.", "The guests took off their coats"),
    ],
)
def test_a_reply_speaks_to_the_wearer(reply, said):
    assert to_the_wearer(reply) == said


def test_an_absent_thing_is_not_found_but_still_gets_a_choice_and_candidates(filmed):
    answer = filmed.ask("Where did I leave my umbrella?", choices=["In the hall", "On the bus"])
    assert (answer.found, answer.evidence, answer.choice in "AB") == (False, [], True)
    assert answer.text.startswith("I have no record of that")
    assert answer.candidates


@pytest.mark.parametrize("choices", [["In the bowl", "In the pond"], ["In the pond", "On the plate", "In the bowl"]])
def test_the_order_of_choices_does_not_matter(filmed, choices):
    assert filmed.ask(KEYS, choices=choices).choice == "ABC"[choices.index("In the bowl")]


def test_nothing_after_the_time_of_asking_is_seen(filmed):
    filmed.models.vision.shown.clear()
    assert not filmed.ask(KEYS, at="2024-03-04 08:00:59").found
    assert "keys" not in filmed.models.vision.shown


def test_a_caption_alone_is_not_proof(memory, day, monkeypatch):
    monkeypatch.setattr(memory.models.vision, "look", lambda *_: "I leave my umbrella by the door.")
    memory.index(day)
    assert "umbrella" in memory.search("umbrella")[0].text
    assert not memory.ask("Where did I leave my umbrella?").found


def test_it_leaves_a_wrong_lead_where_zooming_in_stays_on_it(filmed):
    frog, now = filmed.search("frog")[0], parse_time(EVENING, filmed.settings.zone)
    seen = Span(frog.start.timestamp(), frog.end.timestamp())
    question = Question("frog", "Where was the frog?", (), now, None, (seen,), "where")

    def answered(strategy):
        method, searcher = Method.configured(filmed.settings), Searcher(filmed.library, filmed.models)
        toolbox = equip(searcher, question.text, (), now, method, make_tools=partial(MisleadingTools, question))
        return pursue(Planner(strategy), toolbox, method)

    assert answered("recover").reply == "In the pond"
    assert not answered("zoom").found


def test_thumbnails_stand_in_for_a_missing_original(filmed, day):
    shutil.rmtree(day)
    answer = filmed.ask(KEYS)
    assert answer.reply == "In the bowl"
    assert "thumbnails" in answer.text


def test_footage_that_is_not_yet_indexed_is_sampled_and_mentioned(memory, day):
    take_in(day / "VID_20240304_080000.mp4", memory.library, memory.settings.zone)
    answer = memory.ask(KEYS)
    assert answer.reply == "In the bowl"
    assert "overview" in [step.tool for step in answer.steps]
    assert "not yet indexed" in answer.text


def test_the_turn_limit_ends_in_an_answer_from_what_was_found(filmed, monkeypatch):
    monkeypatch.setenv("SCOUT_ASK__MAX_TURNS", "1")
    with Memory(filmed.library.folder, load_settings(), filmed.models) as hurried:
        answer = hurried.ask(KEYS)
    assert ([step.tool for step in answer.steps], answer.found) == (["rag", "answer"], True)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Where did I leave my wallet?", "glovebox"),
        ("Where did I first leave my wallet?", "piano"),
        ("Where did I leave my wallet on Monday?", "piano"),
        ("What did I do right after feeding the parrot?", "balcony"),
        ("What did I do just before mopping the balcony?", "parrot"),
        ("When did I brew coffee?", "Wednesday 6 March 2024 at 07:50"),
        ("How often did I brew coffee?", "3 times"),
        ("When do I usually brew coffee?", "07:40"),
        ("When did I feed the parrot?", "Monday 4 March 2024 at 12:00"),
        ("Who tuned the guitar?", "Nora"),
        ("Who was there when the guitar was tuned?", "Nora, Ivo"),
        ("Who did I phone today before lunch?", "dentist"),
        ("What did I do today?", "cactus"),
    ],
)
def test_questions_with_several_steps(diary, question, said):
    assert said in diary.ask(question, at=EVENING).reply


def test_choices_of_time_and_person_are_settled_in_code(diary):
    assert (
        diary.ask("When did I feed the parrot?", EVENING, ["Yesterday", "This morning", "Two days ago"]).choice == "C"
    )
    assert diary.ask("Who tuned the guitar?", EVENING, ["Ivo", "Nora", "Me"]).choice == "B"


def test_a_summary_stops_at_the_time_of_asking(diary):
    text = diary.ask("What did I do today?", at="2024-03-06 13:41").text
    assert "sandwich" in text
    assert "pickle" not in text and "plumber" not in text


@pytest.mark.parametrize(
    ("question", "keeps_its_time"),
    [
        *((f"Where did I put the {thing} yesterday?", True) for thing in ("plant", "plane", "needle", "floor plan")),
        ("What did Will say yesterday?", True),
        ("what did will bring yesterday", True),
        ("Where did I sign my will yesterday?", True),
        ("What will I cook tomorrow?", False),
        ("What Will I Cook Tomorrow?", False),
        ("Where did I plan to go tomorrow?", False),
        ("What did I say I needed for tomorrow?", False),
    ],
)
def test_only_a_plan_sets_the_time_that_is_named_aside(question, keeps_its_time):
    assert (read_inquiry(question, (), parse_time(EVENING, timezone.utc)).when.span != Span()) == keeps_its_time


def test_a_day_without_words_is_shown_and_not_told(memory, day):
    memory.index(day, quick=True)
    answer = memory.ask("What did I do today?", at="2024-03-04 22:00")
    assert (answer.outcome, len(answer.evidence), "Confidence" in answer.text) == ("shown", 2, False)


def test_an_answer_from_a_timeline_gives_its_date_once_and_no_offset(diary):
    text = diary.ask("When did I feed the parrot?", at=EVENING).text
    assert (text.count("4 March"), "in diary.jsonl." in text) == (1, True)


def test_another_thing_or_another_day_is_not_an_answer(diary):
    assert not diary.ask("Where did I leave my passport?", at=EVENING).found
    assert not diary.ask("Where did I feed the parrot yesterday?", at=EVENING).found
    assert "Nothing was recorded" in diary.ask("Where was my wallet last week?", at=EVENING).text


@pytest.mark.parametrize("profile", ["default", "videoseek-paper"])
def test_a_video_is_answered_without_an_index(memory, day, monkeypatch, profile):
    monkeypatch.setenv("SCOUT_ASK__PROFILE", profile)
    answer = ask_video(day / "VID_20240304_080000.mp4", "Where was the apple?", models=memory.models)
    assert (answer.reply, answer.steps[0].tool) == ("On the plate", "overview")
    assert any(20 <= offset < 30 for offset in answer.looked_at)
    assert answer.looks == (4 if profile == "default" else 13)
    assert memory.recordings() == []


def test_a_videos_subtitles_are_used(memory, day):
    (day / "VID_20240304_080000.srt").write_text("1\n00:00:40,000 --> 00:00:42,000\nThe gate code is 4711.\n")
    answer = ask_video(day / "VID_20240304_080000.mp4", "What was the gate code?", models=memory.models)
    assert "4711" in answer.reply
    assert (answer.evidence[0].offset, answer.evidence[0].path[-4:]) == (40, ".mp4")


@pytest.mark.parametrize(
    ("arguments", "said"), [({"question": " "}, "empty"), ({"choices": "ab"}, "list"), ({"policy": "smart"}, "policy")]
)
def test_bad_arguments_are_refused(memory, arguments, said):
    with pytest.raises(InputError, match=said):
        memory.ask(**{"question": KEYS} | arguments)
