"""The reader role: how it is named, and what the real model replies."""

import json

import numpy as np
import pytest
from conftest import MODEL_CACHE
from scripted import ScriptedModels

from egoscout.config import ModelSettings, Settings
from egoscout.evaluation import hardware
from egoscout.evaluation.caching import CachedModels
from egoscout.models import files
from egoscout.models.model_loader import Models

SETTINGS = Settings(models=ModelSettings(cache=MODEL_CACHE))


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SCOUT_MODELS__CACHE", str(tmp_path / "models"))


@pytest.mark.parametrize("setting", ["auto", " Auto "])
def test_auto_is_listed_as_the_model_that_it_stands_for(scout, empty_cache, monkeypatch, setting):
    monkeypatch.setenv("SCOUT_MODELS__READER", setting)
    listed = [(row["role"], row["model"], row["ready"]) for row in json.loads(scout("models", "--json")[1])]
    assert ("reader", "google/flan-t5-base", False) in listed
    assert "scout models prepare reader" in json.loads(scout("doctor", "--json")[1])["reader"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("absent.GGUF", "does not exist"),
        (files.CTRANSLATE_WEIGHTS, "their folder"),
    ],
)
def test_a_reader_that_cannot_be_used_gets_one_line(scout, empty_cache, monkeypatch, tmp_path, setting, said):
    (tmp_path / files.CTRANSLATE_WEIGHTS).touch()
    monkeypatch.setenv("SCOUT_MODELS__READER", setting)
    status, out, err = scout("models")
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert said in err and "models.reader" in err


@pytest.mark.parametrize(("tokenizer", "said"), [(None, "not a prepared T5"), ('{"version', "Replace or delete")])
def test_a_converted_folder_needs_no_preparing_and_a_damaged_one_is_named(
    scout, empty_cache, monkeypatch, tmp_path, tokenizer, said
):
    (folder := tmp_path / "t5").mkdir()
    (folder / files.CTRANSLATE_WEIGHTS).touch()
    if tokenizer:
        (folder / files.TOKENIZER).write_text(tokenizer)
    monkeypatch.setenv("SCOUT_MODELS__READER", str(folder))
    status, out, _ = scout("doctor", "--json")
    assert status == 1 and said in json.loads(out)["reader"]


def test_verify_finds_a_reader_that_misreads(monkeypatch):
    monkeypatch.setattr(ScriptedModels, "is_ready", lambda _, role: role == "reader")
    monkeypatch.setattr("scripted.Reader.weigh", lambda _, prompt, openings: [0.0] * len(openings))
    results = {each.role: each.result for each in hardware.verify(SETTINGS, ScriptedModels(SETTINGS))}
    assert results["reader"] == "wrong"


def test_an_evaluation_shares_the_loaded_reader():
    assert CachedModels(SETTINGS, models := ScriptedModels(SETTINGS)).reader is models.reader


@pytest.fixture(scope="module")
def reader():
    return Models(SETTINGS).reader


@pytest.mark.real
def test_the_real_reader_gives_different_replies_likeliest_first(reader):
    replies = reader.replies("Ann hung the keys on the hook, and put her phone in a drawer.\n\nWhere is the phone?", 3)
    likelihoods = [reply.likelihood for reply in replies]
    assert "drawer" in replies[0].text and len({reply.text for reply in replies}) == 3
    assert likelihoods == sorted(likelihoods, reverse=True) and 0.1 < np.exp(likelihoods).sum() <= 1


@pytest.mark.real
def test_the_real_reader_keeps_the_question_of_a_prompt_that_is_too_long(reader):
    prompt = "The bus was late again. " * 150 + "The door is locked.\n\nIs the door locked? Answer yes or no."
    yes, no = np.exp(reader.weigh(prompt, ["yes", "no"]))
    assert yes > 0.5 > no and yes + no <= 1


@pytest.mark.real
def test_the_real_reader_passes_its_trial(reader):
    trial, _ = hardware.TRIALS["reader"]
    assert all(trial(reader, turn) for turn in range(len(hardware.COLOURS)))
