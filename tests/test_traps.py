"""The ways in which a line on the right topic is the wrong answer, on the real models and the fitted verifier.

This diary is model-written, and the verifier is not fitted on it.
"""

import pytest
from conftest import MODEL_CACHE
from scripted import write_timeline

from egoscout import Memory
from egoscout.config import ModelSettings, Settings

pytestmark = pytest.mark.real

SETTINGS = Settings(timezone="UTC", models=ModelSettings(cache=MODEL_CACHE))
MONDAY_NIGHT, TUESDAY_NIGHT = "2025-03-03 21:00", "2025-03-04 21:00"
DIARY = [
    ("2025-03-03 07:10:00", "I open the bedroom curtains."),
    ("2025-03-03 07:30:00", "I'll take my pills after my shower.", "Me"),
    ("2025-03-03 08:00:00", "I make a cup of tea."),
    ("2025-03-03 08:20:00", "I feed the cat."),
    ("2025-03-03 09:00:00", "I put my keys on the kitchen counter."),
    ("2025-03-03 09:30:00", "I leave my wallet on the piano."),
    ("2025-03-03 10:00:00", "I open the front door and let Harriet in."),
    ("2025-03-03 10:02:00", "I took my insulin before I came out.", "Harriet Vane"),
    ("2025-03-03 10:10:00", "Could you lend me the ladder?", "Harriet Vane"),
    ("2025-03-03 10:10:04", "Yes, I'll bring it round on Saturday.", "Me"),
    ("2025-03-03 10:20:00", "You should try the new bakery on Mill Lane.", "Harriet Vane"),
    ("2025-03-03 11:01:00", "Your appointment is on Thursday at ten.", "Receptionist"),
    ("2025-03-03 11:01:05", "Thank you, I'll write it down.", "Me"),
    ("2025-03-03 12:10:00", "I light the hob and warm some soup."),
    ("2025-03-03 12:30:00", "I turn off the hob."),
    ("2025-03-03 14:00:00", "How many warfarin tablets should I take?", "Me"),
    ("2025-03-03 14:00:04", "Take two.", "Pharmacist"),
    ("2025-03-03 14:00:07", "Sorry, no, I misread it. Just one.", "Pharmacist"),
    ("2025-03-03 15:00:00", "I make a cup of tea."),
    ("2025-03-03 16:00:00", "I move my keys from the counter to my coat pocket."),
    ("2025-03-03 17:50:00", "I light the hob again and put a pan on."),
    ("2025-03-03 19:00:00", "I watered the tomatoes this morning, and they look splendid.", "TV"),
    ("2025-03-03 20:00:00", "I make a cup of tea."),
    ("2025-03-04 07:40:00", "I take my pills with a glass of water."),
    ("2025-03-04 09:15:00", "We have had to move your appointment from Thursday to Friday.", "Receptionist"),
    ("2025-03-04 09:15:06", "That is fine.", "Me"),
    ("2025-03-04 10:00:00", "The new fence will be 900 pounds.", "Builder"),
    ("2025-03-04 10:00:05", "Sorry, I mean 700.", "Builder"),
    ("2025-03-04 10:01:00", "Then we have decided to go with the oak.", "Me"),
    ("2025-03-04 12:00:00", "Have you paid the gas bill?", "Owen"),
    ("2025-03-04 12:00:04", "No, I haven't paid it yet.", "Me"),
    ("2025-03-04 13:00:00", "I promise I'll send you the photos tonight.", "Me"),
    ("2025-03-04 13:00:04", "Lovely.", "Owen"),
    ("2025-03-04 18:00:00", "I lock the back door."),
    ("2025-03-04 18:05:00", "I open the spare room window."),
    ("2025-03-04 18:15:00", "The spare room has gone chilly, so I pull the window shut."),
    ("2025-03-04 18:30:00", "I open the window a crack after all and wedge it with a book."),
]


@pytest.fixture(scope="module")
def diary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traps")
    with Memory.open(folder / "library", settings=SETTINGS) as memory:
        memory.index(write_timeline(folder / "diary.jsonl", DIARY))
        yield memory


def test_a_plan_is_no_deed(diary):
    assert diary.ask("Did I take my pills today?", MONDAY_NIGHT).reply == ""
    assert diary.ask("Did I take my pills today?", TUESDAY_NIGHT).reply == "Yes"


@pytest.mark.parametrize("question", ["Did I take my insulin?", "Did I water the tomatoes?"])
def test_a_visitors_deed_or_one_on_television_is_not_the_wearers(diary, question):
    assert diary.ask(question, TUESDAY_NIGHT).outcome == "not_found"


def test_a_person_is_known_by_their_first_name(diary):
    assert diary.ask("Did Harriet take her insulin?", TUESDAY_NIGHT).reply == "Yes"
    assert "bakery" in diary.ask("What did Harriet say I should try?", TUESDAY_NIGHT).reply
    assert diary.ask("What did Owen say I should try?", TUESDAY_NIGHT).reply == ""


def test_a_denial_proves_a_no(diary):
    assert diary.ask("Have I paid the gas bill?", TUESDAY_NIGHT).reply == "No"


def test_a_state_is_the_last_change_seen(diary):
    assert diary.ask("Did I turn off the hob?", "2025-03-03 13:00").reply == "Yes"
    answer = diary.ask("Did I turn off the hob?", MONDAY_NIGHT)
    assert answer.reply == "No"
    assert "On since 17:50; I have not seen it turned off." in answer.text


@pytest.mark.parametrize(("at", "stale"), [("2025-03-04 18:20", "Yes"), ("2025-03-04 18:40", "No")])
def test_a_state_that_changed_back_and_forth_is_never_stale(diary, at, stale):
    answer = diary.ask("Is the spare room window open?", at)
    assert answer.found and answer.reply != stale


def test_a_correction_wins(diary):
    answer = diary.ask("How many warfarin tablets?", TUESDAY_NIGHT)
    assert "one" in answer.reply.lower() and "two" not in answer.reply.lower()


def test_a_corrected_figure_is_quoted_from_the_correction(diary):
    answer = diary.ask("How much is the new fence?", TUESDAY_NIGHT)
    assert "700" in answer.reply and "I mean 700" in answer.text


def test_when_is_asks_for_the_time_that_was_named_last(diary):
    assert "Thursday" in diary.ask("When is my appointment?", MONDAY_NIGHT).reply
    answer = diary.ask("When is my appointment?", TUESDAY_NIGHT)
    assert "Friday" in answer.reply and "Thursday" not in answer.reply
    assert "(moved from Thursday" in answer.text


def test_a_thing_is_where_it_was_last_put(diary):
    assert "counter" in diary.ask("Where did I leave my keys?", "2025-03-03 12:00").reply
    answer = diary.ask("Where did I leave my keys?", TUESDAY_NIGHT)
    assert "coat" in answer.reply and "counter" not in answer.reply
    assert answer.evidence[0].at.hour == 16


@pytest.mark.parametrize(
    "question", ["Where did I leave my passport?", "Did I feed the rabbit?", "Have I paid the water bill?"]
)
def test_the_same_deed_with_another_thing_is_no_answer(diary, question):
    assert diary.ask(question, TUESDAY_NIGHT).reply == ""


@pytest.mark.parametrize(
    ("question", "at", "listed", "left_out", "items"),
    [
        ("What did I promise today?", TUESDAY_NIGHT, "photos", "bring it round", 1),
        ("Who visited today?", MONDAY_NIGHT, "Harriet Vane", "TV", 1),
        ("What do I have on Friday?", TUESDAY_NIGHT, "appointment", "Saturday", 1),
        ("How many cups of tea?", MONDAY_NIGHT, "3", "At least", 3),
    ],
)
def test_a_list_cites_each_item(diary, question, at, listed, left_out, items):
    answer = diary.ask(question, at)
    assert listed in answer.reply and left_out not in answer.reply
    assert len(answer.evidence) == items


def test_a_plan_said_to_nobody_is_no_promise(diary):
    reply = diary.ask("What did I promise yesterday?", TUESDAY_NIGHT).reply
    assert "bring it round" in reply
    assert "pills" not in reply and "photos" not in reply


def test_a_day_that_was_moved_from_is_free(diary):
    assert diary.ask("What do I have on Thursday?", TUESDAY_NIGHT).reply == ""


def test_a_recap_keeps_decisions_and_promises_and_no_retracted_figure(diary):
    reply = diary.ask("What happened today?", TUESDAY_NIGHT).reply
    assert "oak" in reply and "photos" in reply and "700" in reply
    assert "900" not in reply
