"""Reading and correcting speech, and how far an answer trusts it."""

import pytest
from scripted import ScriptedModels, home_server, write_timeline
from talk import CLINIC, INSULIN, KEYS, MONDAY, SECRET, WEATHER, SentenceEars, label, speakers, write_talk

from egoscout import Memory
from egoscout.agent.answer.by_ear import UNKNOWN_SPEAKER, UNMARKED_OWNER
from egoscout.errors import InputError
from egoscout.heard import Word, text_of
from egoscout.models.interfaces import Utterance
from egoscout.models.speech_windows import Window, packed, without_words
from egoscout.models.whisper import before_any_loop, without_hesitations
from egoscout.time import Span

pytestmark = pytest.mark.usefixtures("ears")
LATER = "2024-03-05 12:00"


def texts(memory):
    return [line.text for line in memory.transcript()]


def index_with_another_model(memory, paths):
    models = memory.settings.models.model_copy(update={"speech": "other/speech"})
    settings = memory.settings.model_copy(update={"models": models})
    with Memory(memory.library.folder, settings, ScriptedModels(settings)) as other:
        other.index(paths)


def test_doubtful_words_are_marked(memory, talks, ears):
    ears.unsure = {"The": 0.05, "Friday.": 0.1}
    memory.index(talks)
    line = memory.transcript()[1]
    assert (line.doubtful, line.marked_text) == ([(0, 3), (17, 23)], "The(?) clinic is on Friday(?).")
    assert memory.lines(line.start.timestamp(), line.end.timestamp())[0].doubtful == line.doubtful


def test_a_range_holds_each_line_that_starts_in_it(heard):
    assert [line.text for line in heard.transcript("2024-03-04 08:00:04", "2024-03-04 08:00:09")] == [CLINIC, KEYS]
    assert len(heard.transcript(speaker=label(heard, 0).upper())) == 2


def test_speech_that_was_not_made_out_leaves_a_sign(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(SentenceEars, "transcribe", lambda *_: [Utterance(0, 3, ""), Utterance(4, 7, CLINIC)])
    memory.index(write_talk(tmp_path / "20240304_080000.wav", MONDAY[:2]))
    assert [line.marked_text for line in memory.transcript()] == ["[not made out]", CLINIC]
    assert "could not be made out" in memory.ask("Did I inject my insulin yesterday?", LATER).text
    memory.forget("2024-03-04 08:00:00", "2024-03-04 08:00:02")
    assert texts(memory) == [CLINIC]


def test_a_correction_is_searched_and_survives_indexing_again(heard, talks, ears):
    before, monday = texts(heard), "The clinic is on Monday."
    first = heard.correct(heard.transcript()[1].id, "The clinic is on Munday.")
    assert heard.correct(first.id, monday).is_corrected
    assert heard.correct(heard.transcript()[0].id, " ") is None
    assert heard.correct(heard.transcript()[1].id, speaker="Anna").speaker == "Anna"
    with pytest.raises(InputError, match="has changed"):
        heard.correct(first.id, "Too late.")
    assert monday in heard.search("clinic")[0].text and not heard.library.texts.containing("Friday", Span())
    ears.mishearings = {CLINIC: "The clinic is, on Fry Day."}
    index_with_another_model(heard, talks)
    assert (texts(heard), speakers(heard)[:3]) == ([monday, *before[2:]], [label(heard, 2), "Anna", label(heard, 2)])
    heard.index(write_talk(talks / "20240304_080000.wav", [*MONDAY, ("nurse", SECRET)]))
    assert (texts(heard)[:4], speakers(heard)[1]) == ([monday, KEYS, WEATHER, SECRET], "Anna")


def test_a_corrected_speaker_vouches_for_no_words(memory, talks, ears):
    ears.unsure = {"Friday.": 0.1}
    memory.index(talks)
    line = memory.correct(memory.correct(memory.transcript()[1].id, speaker="Ana").id, speaker="Anna")
    assert (line.doubtful, line.is_corrected, [each.name for each in memory.people.named()]) == (
        [(17, 23)],
        False,
        ["Anna"],
    )
    ears.mishearings = {CLINIC: "The clinic is on Monday."}
    index_with_another_model(memory, talks)
    assert (speakers(memory)[1], texts(memory)[1]) == ("Anna", "The clinic is on Monday.")


def test_lines_from_two_microphones_at_once_are_both_kept_and_nobodys(memory, tmp_path, monkeypatch):
    both = [Utterance(0, 7, KEYS), Utterance(0.5, 6, CLINIC), Utterance(6.2, 7, SECRET)]
    monkeypatch.setattr("egoscout.ingest.speech_pass.SPEECH_UNIT_SECONDS", 5)
    monkeypatch.setattr("egoscout.ingest.speech_pass.SPEECH_OVERLAP_SECONDS", 2.5)
    monkeypatch.setattr(SentenceEars, "transcribe", lambda _, samples: both if len(samples) > 32000 else [])
    memory.index(file := write_talk(tmp_path / "20240304_080000.wav", MONDAY[:2]))
    memory.correct(memory.transcript()[1].id, "The clinic is on Monday.")
    index_with_another_model(memory, file)
    assert (texts(memory), set(speakers(memory))) == ([KEYS, "The clinic is on Monday.", SECRET], {"someone"})


def test_a_correction_to_a_timeline_survives_a_line_before_it(memory, tmp_path):
    lines = [("2024-03-04 08:00", "Take too pills.", "Anna"), ("2024-03-04 08:00", "Thanks.", "Me")]
    memory.index(file := write_timeline(tmp_path / "day.jsonl", lines))
    memory.correct(memory.transcript()[0].id, "Take two pills.")
    memory.index(write_timeline(file, [*lines, ("2024-03-04 07:00", "Hello.", "Anna")]))
    assert [(line.speaker, line.text) for line in memory.transcript()] == [
        ("Anna", "Hello."), ("Anna", "Take two pills."), ("Me", "Thanks."),
    ]  # fmt: skip


def test_only_the_owners_voice_proves_their_deed(heard, talks):
    question = "Did I inject my insulin?"
    answer = heard.ask(question, LATER)
    assert (answer.outcome, answer.notes) == ("shown", [UNMARKED_OWNER])
    heard.people.me(label(heard, 0))
    answer = heard.ask(question, LATER)
    assert (answer.outcome, answer.notes) == ("shown", [UNKNOWN_SPEAKER])
    assert f'Someone: "{INSULIN}" Me: "{SECRET}"' in answer.evidence[0].text
    heard.people.name(label(heard, 5), "Tom")
    assert heard.ask(question, LATER).outcome == "not_found"
    heard.index(write_talk(talks / "20240305_090000.wav", [("owner", INSULIN)]))
    assert heard.ask(question, LATER).reply == "Yes"


def test_an_unknown_voice_is_not_passed_off_as_a_named_one(heard):
    heard.people.name(label(heard, 1), "Anna")
    answer = heard.ask("Where did Anna say the keys are?", LATER)
    assert not answer.reply and (UNKNOWN_SPEAKER in answer.notes or not answer.found)
    assert "bowl" in heard.ask("Where are the keys?", LATER).reply


def test_a_bare_question_gets_that_persons_own_words(heard):
    heard.people.name(label(heard, 1), "the nurse")
    assert heard.ask("What did the nurse say?", LATER).reply == f'Tue 08:00: the nurse: "{WEATHER}"'
    answer = heard.ask("What did the nurse tell me on Monday?", LATER)
    assert [moment.text for moment in answer.evidence] == [f'the nurse: "{said}"' for said in (CLINIC, WEATHER)]
    assert not heard.ask("What did the doctor say?", LATER).reply


def test_an_exported_voice_is_still_nobody_in_particular(heard, tmp_path):
    heard.export(file := tmp_path / "export.jsonl")
    with Memory(tmp_path / "other", heard.settings, heard.models) as other:
        other.index(file)
        assert "bowl" in other.ask("Where did I put the keys?", LATER).reply


@pytest.fixture
def took_it(memory, tmp_path):
    memory.index(file := write_talk(tmp_path / "20240305_080000.wav", [("owner", INSULIN), ("owner", KEYS)]))
    memory.people.me("1")
    return file


def test_a_denial_that_is_heard_on_listening_again_stops_a_yes(memory, took_it, ears):
    ears.mishearings = {INSULIN: "I never injected my insulin."}
    answer = memory.ask("Did I inject my insulin?", LATER)
    assert (answer.outcome, answer.notes) == ("shown", ['On listening again I heard: "I never injected my insulin."'])
    took_it.unlink()
    assert memory.ask("Did I inject my insulin?", LATER).reply == "Yes"


def test_the_owners_own_words_are_not_listened_to_again(memory, took_it, ears):
    memory.correct(memory.transcript()[0].id, "I injected my insulin at eight.")
    calls = ears.calls
    assert (memory.ask("Did I inject my insulin?", LATER).reply, ears.calls) == ("Yes", calls)


def test_a_doubtful_word_weakens_only_the_reply_that_rests_on_it(memory, took_it, ears):
    question = "Where did I put the keys?"
    sure = memory.ask(question, LATER)
    ears.unsure = {"put": 0.05}
    index_with_another_model(memory, took_it)
    assert (memory.ask(question, LATER).confidence, sure.outcome) == (sure.confidence, "answered")
    ears.unsure = {"bowl.": 0.05}
    memory.index(took_it)
    ears.mishearings = {KEYS: "I put the keys in the hall."}
    answer = memory.ask(question, LATER)
    assert answer.outcome == "shown" and "misheard: bowl" in answer.text and "in the hall" in answer.text


def test_listening_again_hears_nothing_forgotten_or_after_the_time_of_asking(memory, tmp_path, monkeypatch):
    memory.index(write_talk(tmp_path / "20240305_080000.wav", [("son", SECRET), ("owner", KEYS)]))
    memory.forget("2024-03-05 08:00:00", "2024-03-05 08:00:03.5")
    sounds = []
    monkeypatch.setattr(SentenceEars, "transcribe", lambda _, samples: sounds.append(samples) or [])
    assert memory.ask("Where did I put the keys?", "2024-03-05 08:00:07.5").reply
    assert [(len(sound) / 16000, bool(sound[:8000].any())) for sound in sounds] == [(4.5, False)]


def test_the_home_server_gives_words_and_listens_again(memory, took_it, tmp_path):
    def opener(role, *_):
        (larger := SentenceEars()).mishearings = {INSULIN: "I never injected my insulin."}
        return larger

    sources = dict.fromkeys(("vision", "policy", "image", "text"), "none")
    with home_server(tmp_path / "server", sources=sources, opener=opener) as server:
        pairing = server.pairing
        paired = {"url": pairing.url, "token": pairing.token, "fingerprint": pairing.fingerprint}
        settings = type(memory.settings).model_validate(memory.settings.model_dump() | {"server": paired})
        with Memory(memory.library.folder, settings, ScriptedModels(settings)) as other:
            assert "never injected" in other.ask("Did I inject my insulin?", LATER).text
            other.redescribe(passes=["speech"])
            (line, _) = other.library.texts.within(Span())
            assert (line.speaker, [word.text for word in line.words[:2]]) == ("Me", [" I", " never"])


def test_a_loop_is_cut_but_a_long_number_is_not():
    assert before_any_loop([1, 2, *[3, 4, 5] * 30]) == [1, 2, 3, 4, 5]
    assert before_any_loop(number := [1, *[0] * 9, 2, 2, 2]) == number


def test_hesitations_are_left_out():
    words = [Word(0, 0, f" {text}", 1) for text in ["Um,", "right.", "It", "is", "uh", "UM", "time."]]
    assert text_of(without_hesitations(words)) == "Right. It is UM time."


def test_words_go_back_to_where_they_were_said():
    first, second = packed([Span(10, 20), Span(50, 60), Span(100, 110)])
    assert (first, second) == (Window([Span(10, 20), Span(50, 60)]), Window([Span(100, 110)]))
    word = first.placed(Word(9.8, 10.6, " so", 1))
    assert (word.start, word.end) == (50, 50.6)
    assert without_words(first.parts, [Word(10, 19, "", 1), word], 2.5) == [Span(50.6, 60)]
