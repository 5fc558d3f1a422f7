import sqlite3
from datetime import datetime, timezone

import pytest
from scripted import write_timeline

from egoscout.agent.question.reference import Reference, read_reference
from egoscout.control.retention import expire
from egoscout.errors import InputError, LibraryError
from egoscout.store import answers, erasing
from egoscout.time import Span

NOW = datetime(2024, 3, 6, 12, tzinfo=timezone.utc)
DIARY = [
    ("2024-03-04 09:00:00", "I put the passport in the drawer."),
    ("2024-03-05 13:59:50", "I water the orchid."),
    ("2024-03-05 14:00:00", "I put the passport on the piano."),
    ("2024-03-05 14:00:02", "That is a silly place.", "Maria"),
    ("2024-03-05 14:00:20", "I phone the plumber."),
]


@pytest.fixture
def diary(memory, tmp_path):
    memory.index(write_timeline(tmp_path / "diary.jsonl", DIARY))
    return memory


def questions(memory):
    return [each.question for each in memory.answers()]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("and before that?", ("beside", "before")),
        ("What did I do right after that", ("beside", "after")),
        ("Then what?", ("beside", "after")),
        ("OK, and what happened next?", ("beside", "after")),
        ("And then?", ("beside", "after")),
        ("And the time before?", Reference("Where did I leave my keys?", "occasion", "before")),
        ("Where were they before that?", Reference("Where were my keys?", "occasion", "before")),
        ("And on Monday?", Reference("Where did I leave my keys on Monday?")),
        ("What about my wallet?", Reference("Where did I leave my wallet yesterday?")),
        ("and the mug today", Reference("Where did I leave the mug today?")),
        ("Who was there?", Reference("Who was there?", "moment")),
        ("What was I doing then?", Reference("What was I doing then?", "moment")),
        ("What colour were they?", Reference("What colour were my keys?", "moment")),
        ("What time was it?", Reference("What time was it?", "moment")),
        ("What did she say?", Reference("What did she say?", "moment")),
        ("When did I last see them?", Reference("When did I last see my keys?")),
        ("When did I call her?", None),
        ("Where did I buy them?", Reference("Where did I buy my keys?")),
        ("Is there a frog in the pond?", None),
        ("Where is the mug that I bought?", None),
        ("Who was there when I unpacked the box?", None),
        ("Was it raining?", None),
        ("Where was I before I paid?", None),
        ("And where is my wallet?", None),
        ("And?", None),
    ],
)
def test_what_a_follow_up_refers_to(question, expected):
    reference = read_reference(question, "Where did I leave my keys yesterday?", NOW)
    assert ((reference.to, reference.side) if isinstance(expected, tuple) else reference) == expected


def test_follow_ups_start_from_the_cited_words(diary):
    first = diary.converse("Where did I last put the passport?")
    assert "piano" in first.answer.reply

    def reply(question, to=first):
        return diary.converse(question, follows=to.id).answer.reply

    assert "orchid" in reply("And before that?")
    assert "plumber" in reply("And after that?")
    assert "drawer" in reply("And the time before?")
    assert reply("Who was there?").startswith("Maria")
    assert "14:00:00" in reply("When was that?")
    assert "13:59:50" in reply("When was that?", diary.converse("And before that?", follows=first.id))


def test_before_and_after_in_footage_move_to_the_next_scene(memory, day):
    memory.index(day)
    keys = memory.converse("Where are my keys?")
    wall = memory.converse("And before that?", follows=keys.id)
    apple = memory.converse("And before that?", follows=wall.id)
    assert 50 <= wall.answer.evidence[0].offset < 60
    assert (apple.answer.reply, apple.follows) == ("On the plate", wall.id)
    assert 70 <= memory.converse("And after that?", follows=keys.id).answer.evidence[0].offset < 80


def test_a_follow_up_keeps_the_time_of_asking(diary):
    first = diary.converse("Where did I last put the passport?", "2024-03-04 12:00")
    assert not diary.converse("And the time after?", follows=first.id).answer.found


def test_a_new_question_stands_alone_and_a_lost_context_is_refused(diary):
    nothing = diary.converse("Where is the violin?")
    assert diary.converse("When did I water the orchid?", follows=nothing.id).follows is None
    assert diary.converse("When did I water the orchid?", follows="unknown").answer.found
    with pytest.raises(InputError, match="no moment to go on from"):
        diary.converse("And before that?", follows=nothing.id)
    with pytest.raises(InputError, match="has been erased"):
        diary.converse("And before that?", follows="unknown")


def test_a_saved_answer_comes_back_as_it_was_and_only_its_owner_reads_it(diary):
    exchange = diary.converse("Where did I put the passport?")
    diary.ask("Where is the orchid?")
    assert diary.answers() == [exchange]
    assert not any(path.stat().st_mode & 0o077 for path in diary.library.folder.iterdir())


def test_only_the_latest_answers_are_kept(diary, monkeypatch):
    monkeypatch.setattr(answers, "KEPT_ANSWERS", 2)
    for thing in ("violin", "orchid", "plumber"):
        diary.converse(f"Where is the {thing}?")
    assert questions(diary) == ["Where is the orchid?", "Where is the plumber?"]


def test_forgetting_erases_the_answers_that_drew_on_that_time(diary):
    diary.converse("Where did I put the passport?", "2024-03-04 12:00")
    # It cites the drawer, but its steps quote the piano.
    quoting = diary.converse("Where did I first put the passport?")
    assert "drawer" in quoting.answer.reply and "piano" in str(quoting.answer.steps)
    diary.converse("And after that?", follows=quoting.id)
    (diary.library.folder / ".cut-short.part").write_text("piano")
    diary.forget("2024-03-05 14:00", "2024-03-05 14:00:01")
    assert questions(diary) == ["Where did I put the passport?"]
    assert not any(b"piano" in path.read_bytes() for path in diary.library.folder.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda memory: memory.forget(recordings="diary.jsonl"),
        lambda memory: memory.forget("1 minute ago"),
        lambda memory: memory.retime("diary.jsonl", by="1h"),
        lambda memory: expire(memory.library, NOW.timestamp()),
    ],
    ids=["a recording", "the time of asking", "a corrected clock", "retention"],
)
def test_other_changes_erase_answers_too(diary, change):
    diary.converse("Where did I put the passport?")
    expire(diary.library, diary.settings.index.kept_since)
    assert len(diary.answers()) == 1
    change(diary)
    assert diary.answers() == []


def test_an_answer_is_not_saved_if_its_time_was_forgotten_while_it_was_sought(diary):
    def forget_meanwhile(step):
        if step.tool == "answer":
            with diary.reopened() as other, other.library.transaction():
                erasing.erase(other.library, [(other.library.recordings.get(1), Span(0, 1))])

    assert diary.converse("Where did I first put the passport?", on_step=forget_meanwhile).answer.found
    assert diary.answers() == []


def test_a_full_disk_stops_no_answer_and_loses_none(diary, monkeypatch, caplog):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    diary.converse("Where did I put the passport?")
    monkeypatch.setattr(answers.SavedAnswers, "add", refuse)
    assert (diary.converse("When did I water the orchid?").answer.found, len(diary.answers())) == (True, 1)
    assert "not saved" in caplog.text
    monkeypatch.setattr("egoscout.store.recordings.Recordings.set_time", refuse)
    with pytest.raises(LibraryError, match="free space"):
        diary.retime("diary.jsonl", by="1h")
    assert len(diary.answers()) == 1


def test_a_time_of_asking_does_not_pass_to_an_unrelated_question(diary):
    early = diary.converse("Where did I put the passport?", "2024-03-01 12:00")
    later = diary.converse("When did I water the orchid?", follows=early.id)
    assert (later.at, later.answer.found) == (None, True)


def test_deleting_an_answer_takes_its_follow_ups(diary):
    first = diary.converse("Where did I put the passport?")
    diary.converse("And before that?", follows=first.id)
    diary.converse("Where is the orchid?")
    diary.delete_answers(first.id)
    assert questions(diary) == ["Where is the orchid?"]
    diary.delete_answers()
    assert questions(diary) == []
