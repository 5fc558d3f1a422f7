"""Telling voices apart, naming them, and forgetting them."""

import json
import sqlite3
from contextlib import closing

import pytest
from scripted import Pitches, ScriptedModels
from talk import CLINIC, INSULIN, KEYS, MONDAY, SECRET, WEATHER, label, speakers, write_talk
from test_safekeeping import all_bytes

from egoscout import Memory, restore
from egoscout.errors import InputError, ModelError
from egoscout.store.erasing import erase_person

pytestmark = pytest.mark.usefixtures("ears")


def rows(memory, table):
    with closing(sqlite3.connect(memory.library.path)) as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


def test_voices_are_told_apart_in_a_recording_and_never_joined_across_two(heard):
    first, second, third, fourth, *others = speakers(heard)
    assert (first, second) == (third, fourth) and len({first, second, *others}) == 5
    assert [json.loads(line)["speaker"] for line in heard.timeline()] == speakers(heard)


def test_before_the_pass_everyone_is_someone(memory, talks):
    memory.index(talks, quick=True)
    assert set(speakers(memory)) == {"someone"} and "speaker" not in "".join(memory.timeline())


def test_a_line_is_parted_where_the_voice_changes(memory, tmp_path):
    memory.index(file := write_talk(tmp_path / "20240304_080000.wav", MONDAY[:2], pause=0), quick=True)
    assert [line.text for line in memory.transcript()] == [f"{WEATHER} {CLINIC}"]
    memory.index(file)
    assert [line.text for line in memory.transcript()] == [WEATHER, CLINIC] and len(set(speakers(memory))) == 2


def test_a_voice_keeps_its_label_through_a_long_recording(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.ingest.voice_pass.VOICE_UNIT_SECONDS", 16)
    memory.index(write_talk(tmp_path / "20240304_080000.wav", MONDAY * 3))
    assert speakers(memory) == ["Voice 1", "Voice 2"] * 6


def test_a_name_reaches_past_and_future_recordings_and_search(heard, talks):
    nurse = heard.people.name(label(heard, 1), "the nurse")
    assert (nurse.recordings, nurse.seconds, nurse.has_voiceprint) == (2, 9, True)
    heard.index(write_talk(talks / "20240306_080000.wav", [("stranger", KEYS), ("nurse", INSULIN)]))
    assert [line.text for line in heard.transcript(speaker="Nurse")] == [CLINIC, WEATHER, WEATHER, INSULIN]
    assert f'the nurse: "{INSULIN}"' in heard.search("nurse insulin")[0].text
    assert heard.library.backlog.with_new_text() == []
    assert [(voice.name, voice.is_confirmed) for voice in heard.people.voices(name="The Nurse")] == [
        ("the nurse", False), ("the nurse", False), ("the nurse", True),
    ]  # fmt: skip


def test_a_wrong_name_is_mended_and_stays_mended(heard):
    heard.people.name(label(heard, 1), "Ana")
    heard.people.name(label(heard, 4), "Someone")
    heard.people.me(label(heard, 0))
    heard.people.name("ana", "Anna")
    assert speakers(heard) == ["Me", "Anna", "Me", "Anna", label(heard, 4), label(heard, 5), "Me"]
    heard.people.name(label(heard, 1), "Beth")
    assert [person.name for person in heard.people.named()] == ["Me", "Beth"]


def test_a_name_that_is_taken_back_comes_off_wherever_it_spread(heard):
    heard.people.me(label(heard, 1))
    heard.forget("2024-03-05 08:00:07.2", "2024-03-05 08:00:07.8")  # There, the name is left without a sound.
    assert speakers(heard).count("Me") == 3
    heard.people.name(label(heard, 1), "someone")
    assert ("Me" in speakers(heard), heard.people.named()) == (False, [])
    assert len(heard.transcript(speaker="Someone")) == 7


def test_a_sentence_across_two_units_stays_whole(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.ingest.voice_pass.VOICE_UNIT_SECONDS", 13.5)
    memory.index(write_talk(tmp_path / "20240304_080000.wav", MONDAY * 2))
    assert [line.text for line in memory.transcript()] == [said for _, said in MONDAY * 2]
    assert speakers(memory) == ["Voice 1", "Voice 2"] * 4


def test_names_survive_a_file_that_grows_manyfold(heard, talks):
    heard.people.name(label(heard, 1), "Anna")
    heard.index(write_talk(talks / "20240304_080000.wav", MONDAY * 4))
    assert speakers(heard)[1:16:2] == ["Anna"] * 8


def test_a_backup_from_before_the_name_does_not_bring_the_voiceprint_back(heard, tmp_path):
    heard.backup(tmp_path / "unnamed")
    heard.people.name(label(heard, 1), "Zoe\u0308")
    heard.people.forget("zo\u00eb")
    left = rows(heard, "voice_samples")
    heard.people.name(label(heard, 1), "Anna")
    heard.backup(tmp_path / "named again")
    heard.forget("2020-01-01", "2020-01-02")
    heard.close()
    for backup, names in (("unnamed", []), ("named again", ["Anna"])):
        restore(tmp_path / backup, heard.library.folder, settings=heard.settings)
        with Memory(heard.library.folder, heard.settings, heard.models) as restored:
            assert [person.name for person in restored.people.named()] == names
            assert (rows(restored, "voice_samples") == left) == (not names)


def test_a_question_under_way_saves_no_name_that_is_forgotten_meanwhile(heard):
    heard.people.name(label(heard, 1), "Philippa")

    def forget(_):
        with heard.reopened() as other:
            if other.people.named():
                with other.library.transaction():
                    erase_person(other.library, other.library.people.all()[0])

    assert "Philippa" in heard.converse("When is the clinic?", on_step=forget).answer.evidence[0].text
    assert heard.answers() == []


def test_annas_son_is_not_anna(heard):
    heard.people.name(label(heard, 1), "Anna")
    heard.people.name(label(heard, 5), "Anna\u2019s son")
    assert (len(heard.transcript(speaker="anna")), len(heard.transcript(speaker="anna's son"))) == (3, 1)
    assert not heard.ask("Did Anna inject insulin?").reply


def test_a_voice_that_is_like_two_people_gets_no_name(heard, talks):
    heard.index(write_talk(talks / "20240306_080000.wav", [("nurse", INSULIN)]))
    heard.people.name(label(heard, 1), "Anna")
    heard.people.name(label(heard, 4), "Her twin")
    assert speakers(heard)[-1] == label(heard, -1)


def test_labels_and_names_survive_another_model_and_a_longer_file(heard, talks):
    heard.people.name(nurse := label(heard, 1), "Anna")
    models = heard.settings.models.model_copy(update={"voices": "other/voices", "speech": "other/speech"})
    settings = heard.settings.model_copy(update={"models": models})
    with Memory(heard.library.folder, settings, ScriptedModels(settings)) as other:
        other.index(talks)
        assert (label(other, 1), len(other.transcript(speaker="Anna"))) == (nurse, 3)
        other.index(write_talk(talks / "20240304_080000.wav", [*MONDAY, ("nurse", SECRET)]))
        assert (len(other.recordings()), label(other, 1), len(other.transcript(speaker="Anna"))) == (2, nurse, 4)


def test_a_forgotten_person_is_gone_also_after_a_restore(heard, talks, tmp_path):
    heard.people.name(label(heard, 1), "Philippa")
    heard.backup(tmp_path / "backup")
    heard.converse("When is the clinic?")
    heard.converse("Did Philippa ring?", "2024-01-01")
    samples = len(rows(heard, "voice_samples"))
    heard.people.name("Philippa", "Philippa Strand")
    heard.people.forget("philippa strand")
    assert (heard.answers(), heard.people.named(), len(rows(heard, "voice_samples"))) == ([], [], samples - 2)
    assert b"philippa" not in all_bytes(heard.library.folder) and heard.transcript()[1].text == CLINIC
    heard.close()
    restore(tmp_path / "backup", heard.library.folder, settings=heard.settings)
    with Memory(heard.library.folder, heard.settings, heard.models) as restored:
        restored.index(talks)
        assert b"philippa" not in all_bytes(restored.library.folder)
        assert (len(rows(restored, "voice_samples")), restored.library.problems()) == (samples - 2, [])


def test_a_voice_can_be_named_again_once_its_person_is_forgotten(heard, talks):
    heard.people.name(label(heard, 1), "Anna")
    heard.people.forget("Anna")
    assert heard.people.name(label(heard, 1), "Anna").has_voiceprint
    heard.index(write_talk(talks / "20240306_080000.wav", [("nurse", INSULIN)]))
    assert speakers(heard)[-1] == "Anna"


def test_forgetting_footage_takes_its_voices_words_and_names(heard, talks):
    heard.people.name(label(heard, 5), "Barnaby")
    heard.correct(heard.transcript()[5].id, "I took my quinine.")
    heard.forget("2024-03-05 08:00:03.5", "2024-03-05 08:00:07.5")
    stored = all_bytes(heard.library.folder)
    assert [word for word in (b"barnaby", b"insulin", b"quinine") if word in stored] == []
    assert [line.text for line in heard.transcript("2024-03-05")] == [WEATHER, SECRET]
    assert (len(rows(heard, "voices")), len(rows(heard, "voice_samples"))) == (4, 2)
    heard.forget(recordings=talks)
    assert [rows(heard, table) for table in ("voices", "turns", "voice_samples", "spoken")] == [[]] * 4


def test_recognised_voices_stand_in_once_the_named_one_is_gone(heard, talks):
    heard.people.me(label(heard, 0))
    heard.forget(recordings=talks / "20240304_080000.wav")
    heard.index(write_talk(talks / "20240306_080000.wav", [("owner", INSULIN)]))
    assert speakers(heard)[-2:] == ["Me", "Me"]


def test_the_pass_goes_on_after_a_stop(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.ingest.voice_pass.VOICE_UNIT_SECONDS", 16)
    file, activity, windows = write_talk(tmp_path / "20240304_080000.wav", MONDAY * 2), Pitches.activity, []

    def stopping(self, samples):
        windows.append(1)
        if len(windows) == 5:
            raise KeyboardInterrupt
        return activity(self, samples)

    monkeypatch.setattr(Pitches, "activity", stopping)
    with pytest.raises(KeyboardInterrupt):
        memory.index(file)
    assert speakers(memory) == ["Voice 1", "Voice 2"] * 2 + ["someone"] * 4
    memory.index(file)
    assert (speakers(memory), len(windows)) == (["Voice 1", "Voice 2"] * 4, 9)


def test_indexing_goes_on_where_the_voice_model_cannot_be_had(memory, talks, monkeypatch, caplog):
    def prepare(self, role):
        raise ModelError("Cannot download it.")

    monkeypatch.setattr(ScriptedModels, "is_ready", lambda self, role: role != "voices")
    monkeypatch.setattr(ScriptedModels, "prepare", prepare)
    assert len(memory.index(talks).indexed) == 2
    assert "Cannot download it." in caplog.text and set(speakers(memory)) == {"someone"}


@pytest.mark.parametrize(
    ("given", "name", "says"),
    [
        ("Voice 99", "Anna", "no Voice 99"),
        ("9" * 30, "Anna", "No voice has the name"),
        ("Anna", "1", "label first"),
        ("1", " \t", "empty"),
        ("1", "A" * 81, "over 80"),
    ],
)
def test_a_bad_label_or_name_is_refused(heard, given, name, says):
    with pytest.raises(InputError, match=says):
        heard.people.name(given, name)
    assert heard.people.named() == []


def test_the_commands(scout, talks):
    scout("index", talks)
    listed = json.loads(scout("people", "list", "--json")[1])
    assert (listed["people"], len(listed["voices"])) == ([], 5)
    labels = {voice["sample"]["text"]: voice["label"] for voice in listed["voices"]}
    assert scout("people", "name", *labels[CLINIC].lower().split(), "Dr", "Amara", "Okafor")[1].startswith("Dr Amara")
    assert scout("people", "me", labels[KEYS].split()[1])[1] == "Me: 9 s of speech in 2 recordings.\n"
    assert "Me (by sound)" in scout("people")[1]
    assert scout("transcript", "--since", "2024-03-04", "--before", "2024-03-05", "--speaker", "amara")[1] == (
        f"Monday 2024-03-04\n08:00:04  Dr Amara Okafor: {CLINIC}\n08:00:12  Dr Amara Okafor: {WEATHER}\n"
    )
    assert scout("people", "name", "dr", "amara", "okafor", "Amara", "Okafor")[1].startswith("Amara Okafor: 9 s")
    assert scout("people", "forget", "amara okafor")[0] == 0
    assert json.loads(scout("transcript", "--speaker", "amara", "--json")[1]) == []
    for words in (["name", "1"], ["forget"], ["rename"], ["forget", "nobody"]):
        status, _, said = scout("people", *words)
        assert status and said.count("\n") <= 1
