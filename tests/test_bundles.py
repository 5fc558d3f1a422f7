"""Moving prepared models to another machine."""

import json
import os
import subprocess
import sys

import pytest
from scripted import write_timeline

from egoscout.config import ModelSettings, Settings
from egoscout.errors import ScoutError
from egoscout.models import cache, files
from egoscout.models.model_loader import Models
from egoscout_export import bundles


@pytest.fixture
def bundle(tmp_path):
    (text := tmp_path / "cache" / "text" / "maker--model").mkdir(parents=True)
    (text / files.MANIFEST).write_text(json.dumps({"source": "maker/model"}))
    (text / files.ENCODER).write_bytes(b"graph")
    (tmp_path / "my policy.gguf").write_bytes(b"weights")
    bundles.write_bundle(
        {"text": "maker/model", "policy": str(tmp_path / "my policy.gguf")}, tmp_path / "cache", tmp_path / "bundle"
    )
    return tmp_path / "bundle"


def test_installed_models_are_ready_under_the_same_names(bundle, tmp_path):
    places = bundles.install_bundle(bundle, other := tmp_path / "other")
    assert cache.is_prepared("text", "maker/model", other)
    assert files.gguf_in(places["policy"]).read_bytes() == b"weights"
    assert cache.identity(str(places["policy"])) == cache.identity(str(tmp_path / "my policy.gguf"))
    assert bundles.install_bundle(bundle, other) == places


def test_a_bundle_without_a_reader_installs_and_the_reader_can_follow(bundle, tmp_path):
    models = Models(settings := Settings(models=ModelSettings(cache=str(other := tmp_path / "other"))))
    assert set(bundles.install_bundle(bundle, other)) == {"text", "policy"} and not models.is_ready("reader")
    (reader := tmp_path / "cache" / "reader" / "google--flan-t5-base").mkdir(parents=True)
    (reader / files.MANIFEST).write_text(json.dumps({"source": "google/flan-t5-base"}))
    source = bundles.used_sources(settings)["reader"]
    assert source == "google/flan-t5-base"
    bundles.write_bundle({"reader": source}, tmp_path / "cache", tmp_path / "second")
    bundles.install_bundle(tmp_path / "second", other)
    assert models.is_ready("reader")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (lambda text: text.replace("maker--model", "../maker--model"), "is damaged"),
        (lambda text: text[:-20], "is damaged"),
        (lambda text: text.replace('"model.gguf": "', '"model.gguf": "0'), "model.gguf is missing or damaged"),
    ],
)
def test_a_damaged_bundle_installs_nothing(bundle, tmp_path, change, said):
    (bundle / bundles.CONTENTS).write_text(change((bundle / bundles.CONTENTS).read_text()))
    with pytest.raises(ScoutError, match=said):
        bundles.install_bundle(bundle, tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.real
def test_a_bundle_installs_and_answers_with_no_torch_and_no_hub(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "egoscout_export", "bundle", "text", "reranker", "reader", "--out", "bundle"], check=True
    )
    (absent := tmp_path / "absent").mkdir()
    for package in ("torch", "transformers", "peft", "huggingface_hub"):
        (absent / f"{package}.py").write_text("raise ModuleNotFoundError(__name__)")
    elsewhere = os.environ | {"SCOUT_MODELS__CACHE": str(tmp_path / "other"), "PYTHONPATH": str(absent)}

    def run(*command):
        return subprocess.run(
            [sys.executable, "-m", *command], env=elsewhere, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    assert run("egoscout_export", "install", "bundle") == "text: installed.\nreranker: installed.\nreader: installed.\n"
    run(
        "egoscout",
        "index",
        write_timeline(tmp_path / "day.jsonl", [("2024-03-04 09:00", "I put the keys in the bowl.")]),
    )
    assert "in the bowl" in run("egoscout", "ask", "Where did I leave my keys?")
