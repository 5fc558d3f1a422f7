"""Policies through optimum. These run in the environment that scripts/setup-onnx.sh makes."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from mock_gpu import install_gpu
from tiny import SPREAD, TALK, mark_trained, mostly_stored_as, write_adapter, write_model

from egoscout.agent.policies import model as model_policy
from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError
from egoscout.models import files
from egoscout.models.interfaces import Message
from egoscout.models.model_loader import Models
from egoscout.models.policies import open_policy
from egoscout_export import gguf_files, loading, tensorrt_engines
from egoscout_export.checkpoint import Checkpoint
from egoscout_export.onnx_export import CALIBRATED, export_onnx
from egoscout_export.samples import Examples

pytest.importorskip("optimum.exporters.onnx", reason="optimum has its own environment: run scripts/test.sh")


def write_as_version_5_does(base):
    config = json.loads((base / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": config.pop("rope_theta")}
    (base / "config.json").write_text(json.dumps(config))
    tokenizer = json.loads((base / "tokenizer_config.json").read_text())
    changed = {"tokenizer_class": "TokenizersBackend", "extra_special_tokens": ["<|im_start|>"]}
    (base / "tokenizer_config.json").write_text(json.dumps(tokenizer | changed))


@pytest.fixture(scope="module", params=["llama", "qwen2"])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    base = write_model(folder / "base", request.param, spread=SPREAD, rope_theta=50.0)
    model = write_adapter(base, folder / "adapter")
    write_as_version_5_does(base)
    export_onnx(str(folder / "adapter"), "fp32", folder / "policy")
    return folder / "policy", model


def assert_reads_as(model, generator):
    """Over several steps, and again after a rewind."""
    ids = np.random.default_rng(0).integers(3, 500, 300).tolist()
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0].softmax(-1).numpy()
    assert np.abs(np.exp(generator.engine.read(ids, 0, outputs=60)) - expected[-60:]).max() < 0.01
    assert np.abs(np.exp(generator.engine.read(ids[100:105], 100)) - expected[104]).max() < 0.01
    assert np.abs(np.exp(generator.engine.read(ids[105:106], 105)) - expected[105]).max() < 0.01


def test_a_graph_reads_as_its_source_does_and_obeys_a_grammar(exported):
    folder, model = exported
    assert_reads_as(model, generator := open_policy(folder, ModelSettings(provider="cpu")))
    assert generator.generate(TALK, 20, 'root ::= "no" [0-9]{3}')[2:].isdigit()
    with pytest.raises(ContextFullError):
        generator.generate([Message("user", "zq" * 1500)], 8)


def test_a_trained_policys_vocabulary_carries_its_style(exported, tmp_path):
    folder = shutil.copytree(exported[0], tmp_path / "policy")
    trained = mark_trained(shutil.copytree(exported[0].parent / "base", tmp_path / "base"), style="full")
    gguf_files.write_vocabulary(Checkpoint(trained), folder / files.VOCABULARY)
    assert [open_policy(each, ModelSettings()).style for each in (exported[0], folder)] == [None, "full"]


def test_a_folder_can_be_named_as_the_policy(exported, monkeypatch, memory, day):
    memory.index([day])
    monkeypatch.chdir(exported[0].parent)
    memory.models.generator = Models(memory.settings).generator
    # Random weights write the longest turn that the grammar allows, at about a token a byte.
    monkeypatch.setattr(model_policy, "SMALL_TURN_TOKENS", 500)
    own, planners = (memory.ask("Where are the keys?", policy=name).steps[0] for name in ("policy", "planner"))
    assert own.tool == "rag" and own.thought != planners.thought
    with pytest.raises(ModelError, match="not a policy"):
        open_policy(exported[0].with_name("base"), ModelSettings())


def test_an_engines_cache_follows_the_same_steps(exported, monkeypatch, tmp_path):
    folder, model = exported
    install_gpu(monkeypatch)
    tensorrt_engines.build_engines(folder, tmp_path)
    assert_reads_as(model, generator := open_policy(folder, ModelSettings(cache=str(tmp_path))))
    assert generator.runs_on.startswith("tensorrt 10")


@pytest.mark.parametrize("precision", ["fp16", "int8", CALIBRATED])
def test_each_precision_passes_and_tensorrt_builds_those_meant_for_it(tmp_path, precision):
    base = write_model(tmp_path / "base", spread=0.05)
    turns = [{"role": each.role, "content": each.content} for each in TALK] + [{"role": "assistant", "content": "#1"}]
    (data := tmp_path / "data.jsonl").write_text(json.dumps({"messages": turns}))
    figures = export_onnx(str(base), precision, out := tmp_path / "policy", examples=Examples(trajectories=data))
    assert figures["kl"] < 0.001
    assert mostly_stored_as(out / files.POLICY_GRAPH) == (np.float16 if precision == "fp16" else np.int8)
    if precision != "int8":
        pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for Linux on x86-64")
        assert tensorrt_engines.serialised(out / files.POLICY_GRAPH).nbytes


def test_a_rotary_base_that_version_5_saved_is_kept(tmp_path):
    write_as_version_5_does(base := write_model(tmp_path / "base", rope_theta=123.0))
    assert transformers.AutoConfig.from_pretrained(base).rope_theta != 123
    assert loading.load_config(base).rope_theta == 123


@pytest.mark.real
def test_a_real_policy_goes_from_the_hub_to_a_graph_that_replies(tmp_path):
    command = ["onnx", "HuggingFaceTB/SmolLM2-135M-Instruct", "--precision", "fp32", "--count", "1", "--out", "policy"]
    printed = subprocess.run([sys.executable, "-m", "egoscout_export", *command], capture_output=True, check=True)
    assert json.loads(printed.stdout)["top_token"] == 1
    generator = open_policy(tmp_path / "policy", ModelSettings())
    assert "Paris" in generator.generate([Message("user", "What is the capital of France?")], 12)
