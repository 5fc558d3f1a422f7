"""Which large reader is used: the pick by machine, fetching, the self-test, and each way of naming one."""

import base64
import io
import json

import numpy as np
import pytest
from loopback import serving
from mock_hub import serving_hub
from PIL import Image
from scripted import CapableLooker, ScriptedModels
from tiny_qwen import write_qwen3_vl

from egoscout import Memory
from egoscout.agent.answer.self_test import SelfTest
from egoscout.config import ModelSettings, Settings, load_settings
from egoscout.errors import InputError
from egoscout.models import hardware, large_readers
from egoscout.models.cache import SMALL_READER
from egoscout.models.large_readers import measure_machine
from egoscout.models.llama_vision import LlamaLooker
from egoscout.models.model_loader import Models
from egoscout.models.reader_record import Record, Trial
from egoscout.models.reader_table import QWEN_2B, QWEN_4B, QWEN_8B, Machine
from egoscout_export import bundles

KEYS = "Where were the keys?"


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SCOUT_MODELS__CACHE", str(tmp_path / "models"))
    monkeypatch.delenv("SCOUT_MODELS__READER")


@pytest.fixture
def ask(memory, day, monkeypatch):
    """Asks as a new command would, with no scripted large reader."""
    memory.index(day)
    monkeypatch.setattr(ScriptedModels, "has_large_reader", False)

    def asking(models=ScriptedModels):
        with Memory(memory.library.folder, settings := load_settings(), models(settings)) as opened:
            return opened.ask(KEYS)

    return asking


@pytest.fixture(scope="module")
def tiny_qwen(tmp_path_factory):
    return write_qwen3_vl(tmp_path_factory.mktemp("qwen"))


def on_machine(monkeypatch, gigabytes, gigaflops=None):
    monkeypatch.setattr(large_readers, "measure_machine", lambda *_: Machine("this one", gigabytes, gigaflops))


def reader_row(scout):
    return next(row for row in json.loads(scout("models", "--json")[1]) if row["role"] == "reader")


@pytest.mark.parametrize(
    ("gigabytes", "gigaflops", "model", "why"),
    [
        (24, None, QWEN_8B.source, "download of 6.2 GB"),
        (8, None, QWEN_4B.source, "needs 9 GB"),
        (4, None, QWEN_2B.source, "needs 6 GB"),
        (32, 600, QWEN_2B.source, "s a look"),
        (32, 100, SMALL_READER, "s a look"),
        (2, None, SMALL_READER, "needs 3.5 GB"),
    ],
)
def test_the_pick_follows_memory_and_speed_and_says_why(scout, monkeypatch, gigabytes, gigaflops, model, why):
    on_machine(monkeypatch, gigabytes, gigaflops)
    row = reader_row(scout)
    assert (row["model"], why in row["why"], row["why"] in scout("models")[1]) == (model, True, True)


def test_the_speed_is_measured_once(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "find_gpu", lambda: None)
    first, second = (measure_machine(ModelSettings(), Record(tmp_path)) for _ in range(2))
    assert first == second and first.gigaflops > 0


def test_a_damaged_record_is_no_error(tmp_path):
    for content in (b"\xff", b"[1]", b'{"a": 3}', b'{"a": {"other": 1}}'):
        (tmp_path / "readers.json").write_bytes(content)
        record = Record(tmp_path)
        assert record.trial("a") is None
        record.note_trial("a", Trial("failed."))
        assert Record(tmp_path).trial("a") == Trial("failed.")


def test_a_reader_that_cannot_be_fetched_is_tried_and_mentioned_once(ask, scout, monkeypatch, caplog):
    on_machine(monkeypatch, 24)
    with serving_hub(monkeypatch):
        first, second = ask(), ask()
    (note,) = first.notes
    assert "cannot be fetched" in note and note.endswith("The small models took over.")
    assert (first.found, second.found, second.notes, caplog.text.count("Fetching")) == (True, True, [], 1)
    assert "cannot be fetched" in reader_row(scout)["why"]


def test_the_whole_path_on_llama_cpp(ask, scout, monkeypatch, tiny_qwen, caplog):
    """The model is random. It really reads every prompt and picture, and then a script replies in its place."""
    on_machine(monkeypatch, 4)
    with serving_hub(monkeypatch) as hub:
        hub.publish(QWEN_2B.source.partition(":")[0], tiny_qwen.parent)
        answer = ask()
    assert "about 2 GB" in caplog.text and len(hub.fetched) == 2
    assert "failed its self-test" in answer.notes[0] and answer.found
    assert reader_row(scout)["model"] == SMALL_READER

    look, script = LlamaLooker.look, CapableLooker().look
    monkeypatch.setattr(LlamaLooker, "look", lambda self, *call: look(self, *call[:2], 4) and script(*call))
    monkeypatch.setattr(Models, "prepare", lambda *_: None)
    assert "passed its self-test" in scout("models", "prepare", "reader")[1]
    assert ((answer := ask()).reply, answer.notes) == ("In the bowl", [])
    assert "llama.cpp" in Models(load_settings()).large_readers.report(SelfTest())


def test_a_reader_that_proves_too_slow_gives_way_to_the_next(monkeypatch):
    on_machine(monkeypatch, 24)
    monkeypatch.setattr("egoscout.models.cache.is_prepared", lambda *_: True)
    monkeypatch.setattr(SelfTest, "run", lambda _, reader: Trial(seconds=90 if "8B" in reader.name else 9))
    readers, said = Models(load_settings()).large_readers, []
    assert next(readers.trusted(SelfTest(), said.append)).name == readers.pick(SelfTest()).source == QWEN_4B.source
    assert "took 90 s" in said[0]


def answering(looker):
    def respond(request, body):
        if not body:
            return 404, {}, b""
        *images, text = json.loads(body)["messages"][0]["content"]
        files = (io.BytesIO(base64.b64decode(each["image_url"]["url"].partition(",")[2])) for each in images)
        said = looker.look([np.asarray(Image.open(file)) for file in files], text["text"], 0)
        return 200, {}, json.dumps({"choices": [{"message": {"content": said}}]}).encode()

    return respond


@pytest.mark.parametrize("setting", ["READER", "VISION"])
def test_a_url_is_tested_once_and_then_reads(ask, monkeypatch, setting):
    class WithRealVision(ScriptedModels):
        vision = Models.vision

    with serving(answering(looker := CapableLooker())) as url:
        monkeypatch.setenv(f"SCOUT_MODELS__{setting}", f"{url}#large")
        assert [ask(WithRealVision).reply for _ in range(2)] == ["In the bowl"] * 2
    assert sum("triangle" in prompt for prompt in looker.prompts) == 1
    if setting == "READER":
        assert "Cannot reach" in ask().notes[0]


def test_changing_the_reader_redoes_no_indexing(memory, day, tiny_qwen):
    assert memory.index(day).indexed
    settings = Settings(timezone="UTC", models=ModelSettings(reader=str(tiny_qwen)))
    with Memory(memory.library.folder, settings, ScriptedModels(settings)) as changed:
        assert changed.index(day).indexed == []


def test_a_config_in_the_working_folder_cannot_name_a_reader_elsewhere(tmp_path):
    (tmp_path / "config.toml").write_text("[models]\nreader = 'https://example.org/v1'\n")
    with pytest.raises(InputError, match="--config"):
        load_settings()


def test_a_named_reader_travels_in_a_bundle(tmp_path, tiny_qwen):
    settings = Settings(models=ModelSettings(reader=str(tiny_qwen), cache=str(tmp_path / "other")))
    bundles.write_bundle({}, tmp_path / "models", tmp_path / "bundle", bundles.named_large_reader(settings))
    (place,) = bundles.install_bundle(tmp_path / "bundle", tmp_path / "other").values()
    there = Settings(models=ModelSettings(reader=str(place), cache=str(tmp_path / "other")))
    assert "llama.cpp" in Models(there).large_readers.report(SelfTest())
