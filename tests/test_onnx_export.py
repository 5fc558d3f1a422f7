"""Embedders to ONNX and TensorRT: tiny random ones, and a real one."""

import json
import shutil
from functools import partial

import numpy as np
import onnx
import pytest
import torch
import transformers
from conftest import run_main
from mock_gpu import install_gpu
from scripted import write_video
from tiny import mostly_stored_as
from tiny_embedders import write_bert, write_siglip

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import cache, cuda, engines, files
from egoscout.models.engine_graph import EngineGraph
from egoscout.models.onnx import SentenceEmbedder, SiglipEmbedder
from egoscout_export import bundles, probes, tensorrt_engines
from egoscout_export.cli import main
from egoscout_export.image_tower import ImageTower
from egoscout_export.onnx_export import CALIBRATED, export_onnx
from egoscout_export.samples import Examples

WRITERS = {"image": write_siglip, "text": write_bert, "reranker": partial(write_bert, reranker=True)}


@pytest.fixture
def export(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("SCOUT_MODELS__CACHE", str(tmp_path / "cache"))
    return partial(run_main, main, monkeypatch, capsys)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    write_video(folder / "walk.MP4", [("wall", 10), ("apple", 10), ("keys", 10), ("frog", 10)])
    words = " ".join(probes.TEXTS).split()
    (folder / "said.txt").write_text("\r\n".join(" ".join(words[at : at + 2 + at % 9]) for at in range(len(words))))
    return Examples(frames=[folder], texts=[folder])


@pytest.fixture(scope="module")
def text_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    export_onnx(str(write_bert(folder / "source")), "fp16", folder / "export")
    return folder / "export"


@pytest.mark.parametrize("role", WRITERS)
@pytest.mark.parametrize("precision", ["fp32", "fp16", CALIBRATED])
def test_an_export_agrees_with_its_source_and_tensorrt_builds_it(tmp_path, examples, role, precision):
    figures = export_onnx(
        str(WRITERS[role](tmp_path / "source")), precision, out := tmp_path / "out", examples=examples
    )
    assert figures["role"] == role and figures.get("cosine", figures.get("correlation")) > 0.99
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "source"]
    assert cache.identity(str(out)) == cache.identity(str(tmp_path / "source"))
    pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for Linux on x86-64")
    for graph in out.glob("*.onnx"):
        assert mostly_stored_as(graph) == {"fp32": np.float32, "fp16": np.float16, CALIBRATED: np.int8}[precision]
        assert tensorrt_engines.serialised(graph).nbytes > graph.stat().st_size / 4


def test_the_rewritten_image_tower_computes_what_the_original_does_and_merges_equal_tokens_for_free(tmp_path):
    tower = transformers.SiglipModel.from_pretrained(write_siglip(tmp_path / "source")).eval().vision_model
    with torch.no_grad():
        pixels = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
        assert torch.allclose(ImageTower(tower)(pixels), tower(pixels).pooler_output, atol=1e-4)
        tower.embeddings.position_embedding.weight.zero_()
        pixels = torch.cat([pixels[..., :8, :8].repeat(1, 1, 1, 4), pixels[..., 8:16, :8].repeat(1, 1, 3, 4)], dim=2)
        assert torch.allclose(ImageTower(tower, {0.5: 0.25})(pixels), tower(pixels).pooler_output, atol=1e-3)


def test_an_engine_is_given_pictures_in_batches(tmp_path, monkeypatch):
    install_gpu(monkeypatch)
    export_onnx(str(write_siglip(tmp_path / "source")), "fp32", out := tmp_path / "out", engines_in=tmp_path / "cache")
    pictures, sizes, run = probes.pictures() * 5, [], EngineGraph.run
    expected = SiglipEmbedder(out, ModelSettings(provider="cpu")).embed_pictures(pictures)
    monkeypatch.setattr(EngineGraph, "run", lambda self, feed: sizes.append(len(feed["pixels"])) or run(self, feed))
    found = SiglipEmbedder(out, ModelSettings(cache=str(tmp_path / "cache"))).embed_pictures(pictures)
    assert sizes[-2:] == [16, 4] and found == pytest.approx(expected, abs=1e-4)


def test_the_check_fails_another_models_export(export, text_export, tmp_path, examples):
    status, out, _ = export(
        "check", text_export, "--source", text_export.with_name("source"), "--texts", *examples.texts
    )
    assert status == 0 and json.loads(out)["retrieval"] > 0.9
    status, _, err = export("check", text_export, "--source", write_bert(tmp_path / "other", seed=1))
    assert status == 1 and "cosine" in err
    status, _, err = export("check", text_export, "--source", write_bert(tmp_path / "ranker", reranker=True))
    assert status == 1 and "its own source" in err


def test_an_export_that_disagrees_leaves_nothing(export, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.models.onnx.SentenceEmbedder._pool", lambda _, states, mask: states[:, 1])
    install_gpu(monkeypatch)
    status, _, err = export("tensorrt", write_bert(tmp_path / "source"), "--out", "made/text")
    assert status == 1 and "was not written" in err
    assert not list((tmp_path / "made").iterdir()) and not list((tmp_path / "cache").rglob("*.engine"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["onnx", "source", "--precision", CALIBRATED, "--out", "out"], "--texts"),
        (["onnx", "source", "--texts", "absent", "--out", "out"], "no .jsonl or .txt files"),
        (["onnx", "source", "--frames", "source/config.json", "--out", "out"], "videos or photos"),
        (["onnx", "source", "--out", "source"], "left as it is"),
        (["onnx", "./absent", "--out", "out"], "not a folder"),
        (["tensorrt", "source"], "--out"),
    ],
)
def test_bad_input_gets_one_line(export, tmp_path, arguments, said):
    write_bert(tmp_path / "source")
    status, _, err = export(*arguments)
    assert status == 1 and said in err.splitlines()[-1] and not list(tmp_path.glob("out*"))


def test_a_missing_tensorrt_or_gpu_is_named(export, text_export, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(engines, "LIBRARIES", ("absent_tensorrt",))
        assert "egoscout[tensorrt]" in export("tensorrt", text_export)[2]
        with pytest.raises(ModelError, match="TensorRT is not installed"):
            SentenceEmbedder(text_export, ModelSettings(provider="tensorrt"))
    install_gpu(monkeypatch).cudaGetDeviceProperties = lambda _: (type("Status", (int,), {"name": "none"})(100), None)
    assert "NVIDIA GPU and its driver" in export("tensorrt", text_export)[2]


def test_engines_are_used_once_built_and_rebuilt_when_anything_changes(text_export, tmp_path, monkeypatch, caplog):
    folder, settings = shutil.copytree(text_export, tmp_path / "text"), ModelSettings(cache=str(tmp_path))
    monkeypatch.setattr(engines, "run_export", lambda *_: tensorrt_engines.build_engines(folder, tmp_path))
    expected = (plain := SentenceEmbedder(folder, settings)).embed_texts(probes.TEXTS)
    assert "CPU" in plain.runs_on

    gpu = install_gpu(monkeypatch)
    assert [tensorrt_engines.build_engines(folder, tmp_path)[files.ENCODER]["new"] for _ in "12"] == [True, False]
    for name, version in (("Orin", "10.3.0"), ("Orin", "11.0.0"), ("Thor", "11.0.0")):
        gpu = install_gpu(monkeypatch, name, version)
        embedder = SentenceEmbedder(folder, settings)
        assert embedder.runs_on == f"tensorrt {version}, {name} sm87"
        assert np.allclose(embedder.embed_texts(probes.TEXTS), expected, atol=1e-3)
        (engine,) = tmp_path.rglob("*.engine")
        assert engine.stem == f"tensorrt-{version.replace('.', '-')}-{name}-sm87"
    del embedder
    assert not gpu.memory
    onnx.checker.check_model(wrapper := onnx.load(engines.wrapper_of(engine)))
    assert onnx.helper.get_node_attr_value(wrapper.graph.node[0], "ep_cache_context").decode() == engine.name

    export_onnx(str(write_bert(tmp_path / "source", seed=1)), "fp16", other := tmp_path / "other")
    assert not engines.was_built(other / files.ENCODER, tmp_path)
    monkeypatch.setattr(cuda, "gpu_name", lambda: probes.require("a driver", 0, 1))
    assert "CPU" in SentenceEmbedder(folder, settings).runs_on and "runs without TensorRT" in caplog.text


def test_an_engine_that_computes_wrongly_is_not_kept(text_export, tmp_path, monkeypatch):
    export_onnx(str(write_bert(tmp_path / "source", seed=1)), "fp16", tmp_path / "other")
    install_gpu(monkeypatch)
    monkeypatch.setattr(tensorrt_engines, "serialised", lambda _: (tmp_path / "other" / files.ENCODER).read_bytes())
    with pytest.raises(ModelError, match="engine, cosine"):
        tensorrt_engines.build_engines(text_export, tmp_path / "cache")
    assert [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()] in ([], ["lock"])


def test_a_bundled_export_does_not_take_the_place_of_another_precision(text_export, tmp_path):
    bundles.write_bundle({"text": str(text_export)}, tmp_path / "cache", tmp_path / "bundle")
    place = bundles.install_bundle(tmp_path / "bundle", tmp_path / "cache")["text"]
    assert place.name.endswith("-fp16") and engines.description(place / files.ENCODER)


def has_tensorrt():
    try:
        return bool(engines.library() and cuda.gpu_name())
    except ModelError:
        return False


@pytest.mark.real
@pytest.mark.parametrize("command", ["onnx", "tensorrt"])
def test_a_real_embedder_agrees_on_its_runtime(export, tmp_path, examples, command):
    if command == "tensorrt" and not has_tensorrt():
        pytest.skip("running an engine needs an NVIDIA GPU")
    status, out, _ = export(command, "sentence-transformers/all-MiniLM-L6-v2", "--texts", *examples.texts, "--out", "a")
    assert status == 0 and json.loads(out)["cosine"] > 0.999
    assert ("tensorrt" in json.loads(out)["runs_on"].lower()) == (command == "tensorrt")
