"""Finding damage to the library and the models, and mending a model."""

import hashlib
import json
import random
from pathlib import Path

import pytest
from mock_hub import REVISION, serving_hub
from scripted import Eyes, write_timeline

from egoscout.config import load_settings
from egoscout.errors import ModelError
from egoscout.models import cache, checksums, files
from egoscout.models.model_loader import Models
from egoscout_export import bundles, ready_made
from egoscout_export.prepare import prepare

POLICY, WEIGHTS = "maker/policy-GGUF", random.Random(0).randbytes(3000)


@pytest.fixture(autouse=True)
def models(monkeypatch, tmp_path):
    monkeypatch.setenv("SCOUT_MODELS__CACHE", str(tmp_path / "models"))
    monkeypatch.setattr(Models, "signs", type("Signs", (), {"runs_on": "a script", "read": lambda *_: []})())
    return tmp_path / "models"


@pytest.fixture
def hub(monkeypatch):
    """Models are prepared in this process, to save starting one."""

    def make(role, source, place, replace=False):
        prepare(role, source, place, replace=replace)

    monkeypatch.setattr(cache, "make", make)
    monkeypatch.setattr(ready_made, "_try_out", lambda role, out: None)
    monkeypatch.setenv("SCOUT_MODELS__POLICY", POLICY)
    with serving_hub(monkeypatch) as hub:
        hub.repositories[POLICY] = {"model-q4_k_m.gguf": WEIGHTS}
        yield hub


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def doctor(scout, name, *options):
    status, out, _ = scout("doctor", "--json", *options)
    return status, json.loads(out)[name]


def test_no_library_is_made_by_looking_for_one(scout, tmp_path):
    status, said = doctor(scout, "library", "--library", tmp_path / "none")
    assert (status, said.startswith("none in"), (tmp_path / "none").exists()) == (0, True, False)


def test_damage_anywhere_in_the_library_points_to_a_restore(scout, memory, tmp_path):
    memory.index(write_timeline(tmp_path / "a.jsonl", [(f"2024-03-04 09:{n:02}", f"Step {n}.") for n in range(60)]))
    options, file = ("--library", copy := tmp_path / "copy"), copy / "library.db"
    memory.backup(copy)
    assert doctor(scout, "library", *options) == (0, f"{copy}, 1 recordings")
    whole = file.read_bytes()
    page = whole.index(b"Step 30.") // 4096 * 4096
    for damaged in (whole[:page] + random.Random(0).randbytes(4096) + whole[page + 4096 :], whole[:9000], b""):
        file.write_bytes(damaged)
        status, said = doctor(scout, "library", *options)
        assert (status, "'scout restore'" in said, "\n" in said) == (1, True, False)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (files.LANGUAGE_MODEL, halve),
        (files.LANGUAGE_MODEL, lambda path: path.write_bytes(bytes(len(WEIGHTS)))),
        (files.MANIFEST, halve),
        (files.MANIFEST, Path.unlink),
        (checksums.CHECKSUMS, halve),
    ],
)
def test_a_damaged_model_is_named_and_prepared_again(scout, hub, models, name, damage):
    place = cache.prepared("policy", POLICY, models)
    assert (scout("models", "prepare", "policy")[0], len(hub.fetched)) == (0, 1)
    damage(place / name)
    status, said = doctor(scout, "policy")
    assert (status, said.startswith(f"BROKEN: {place / name} is damaged")) == (1, True)
    assert scout("models", "prepare", "policy")[0] == 0
    assert ((place / files.LANGUAGE_MODEL).read_bytes(), files.read_manifest(place)["source"]) == (WEIGHTS, POLICY)


def test_a_failed_mend_keeps_the_old_files_and_the_listing_says_damaged(scout, hub, models):
    halve(weights := cache.prepared("policy", POLICY, models) / files.LANGUAGE_MODEL)
    del hub.repositories[POLICY]
    assert (scout("models", "prepare", "policy")[0], weights.exists()) == (1, True)
    assert ["policy", "damaged", POLICY] in map(str.split, scout("models")[1].splitlines())
    with pytest.raises(ModelError, match=r"model\.gguf is damaged or missing\. Run 'scout models prepare'"):
        cache.prepared("policy", POLICY, models)


def test_an_image_model_of_an_earlier_release_is_prepared_again_or_else_stays(scout, models, monkeypatch, caplog):
    def fail(*given, **options):
        tried.append(given[0])
        raise ModelError("The hub is out of reach.")

    (place := cache.location("image", load_settings().models.image, models)).mkdir(parents=True)
    tried = []
    monkeypatch.setattr(cache, "make", fail)
    for manifest in ({}, {"revision": files.IMAGE_REVISION}):
        (place / files.MANIFEST).write_text(json.dumps(manifest))
        checksums.write_checksums(place)
        assert (scout("models", "prepare", "image")[0], tried) == (0, ["image"])
    assert "still works" in caplog.text


def test_damage_that_reached_the_hubs_cache_through_a_link_is_not_copied_back(scout, hub, models, tmp_path):
    (snapshot := Path(hub.cache, f"models--{POLICY.replace('/', '--')}", "snapshots", REVISION)).mkdir(parents=True)
    (blob := tmp_path / hashlib.sha256(WEIGHTS).hexdigest()).write_bytes(WEIGHTS)
    (snapshot / "model-q4_k_m.gguf").symlink_to(blob)
    halve(weights := cache.prepared("policy", POLICY, models) / files.LANGUAGE_MODEL)
    assert (hub.fetched, blob.samefile(weights)) == ([], True)
    assert (scout("models", "prepare", "policy")[0], weights.read_bytes()) == (0, WEIGHTS)


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_bundle_mends_a_damaged_model(hub, models, tmp_path, has_checksums):
    place = cache.prepared("policy", POLICY, models)
    if not has_checksums:
        (place / checksums.CHECKSUMS).unlink()
    bundles.write_bundle({"policy": POLICY}, models, tmp_path / "bundle")
    halve(place / files.LANGUAGE_MODEL)
    bundles.install_bundle(tmp_path / "bundle", models)
    assert (place / files.LANGUAGE_MODEL).read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("role", "name"), [("image", files.SENTENCE_PIECES), ("image", files.MANIFEST), ("text", files.TOKENIZER)]
)
def test_a_model_with_no_checksums_is_judged_by_a_trial(scout, models, monkeypatch, role, name):
    loader, remade = Models(load_settings()), []
    (place := cache.location(role, loader.source(role), models)).mkdir(parents=True)
    (place / files.MANIFEST).write_text(json.dumps({"image_size": 8, "text_length": 8, "pad_token": 0}))
    (place / name).write_text('{"version')
    monkeypatch.setattr("egoscout.models.onnx.SiglipEmbedder.embed_pictures", Eyes().embed_pictures)
    monkeypatch.setattr("egoscout.models.onnx.SiglipEmbedder._text_tower", type("Tower", (), {"run": None}))
    with pytest.raises(ModelError, match=rf"^Cannot load \S*{name}: .*'scout models prepare' to mend it\.$"):
        getattr(loader, role).embed_texts(["keys"])
    assert doctor(scout, role)[0] == 1
    monkeypatch.setattr(cache, "make", lambda role, source, place, replace: remade.append(place))
    assert (scout("models", "prepare", role)[0], remade) == (0, [place])
