"""Qwen3 and Qwen3.5, from the tokens in training to llama.cpp."""

import json
from dataclasses import asdict

import gguf
import kitchen
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny import CHATML, SPREAD, TALK, mark_trained, write_adapter, write_model

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models.interfaces import Message
from egoscout.models.llama import LlamaEngine, LlamaGenerator
from egoscout_export.prepare import check_gguf, export_gguf
from egoscout_training import modelling
from egoscout_training.modelling import load_tokens
from egoscout_training.questions.tasks import write_records
from egoscout_training.tokens import GIVEN

SETTINGS = ModelSettings(threads=1, gpu_layers=0)
TRAJECTORY = [
    *TALK,
    Message("assistant", '<think>I search.</think><tool>{"name": "rag"}</tool>'),
    Message("user", "<information>\n#1 best: I put the keys in the bowl.\n</information>"),
    Message("assistant", "<think>That fits.</think><answer>#1</answer>"),
]
EMPTY_THOUGHT = "<think>\n\n</think>\n\n"


def thinking_template(opening):
    """Like Qwen's, it drops past thoughts, and gives a last assistant message a thinking block."""
    return (
        "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' }}"
        "{% if message.role == 'assistant' and loop.last %}{{ '" + EMPTY_THOUGHT + "' }}{% endif %}"
        "{{ message.content.split('</think>')[-1] | trim + '<|im_end|>\n' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n" + opening + "' }}{% endif %}"
    )


def gap(file, model, base):
    """The last tokens are read one by one, which llama.cpp computes in another way."""
    ids = load_tokens(str(base)).encode(TRAJECTORY).ids
    engine, first = LlamaEngine(file, SETTINGS, 256), len(ids) - 4
    found = [engine.read(ids[:first], 0, outputs=first), *(engine.read([ids[at]], at) for at in range(first, len(ids)))]
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0].softmax(-1).numpy()
    return np.abs(np.exp(np.concatenate(found)) - expected).max()


@pytest.mark.parametrize("is_tied", [True, False])
@pytest.mark.parametrize("kind", ["qwen3", "qwen3_5"])
def test_a_checkpoint_with_an_adapter_equals_its_source(tmp_path, kind, is_tied):
    base = write_model(tmp_path / "base", kind, shard="100KB", spread=SPREAD, tie_word_embeddings=is_tied)
    model = write_adapter(base, tmp_path / "adapter")
    export_gguf(str(mark_trained(tmp_path / "adapter")), "f16", file := tmp_path / "policy.gguf")
    assert gap(file, model, base) < 0.03
    with model.disable_adapter():
        assert gap(file, model, base) > 0.2


@pytest.mark.parametrize(("kind", "rank"), [("qwen3", 4), ("qwen3_5", 4), ("qwen3_5", 0)])
def test_what_both_trainers_make_is_exported(world, keys_task, tmp_path, kind, rank):
    sft = pytest.importorskip("egoscout_training.sft", reason="TRL needs Python 3.11")
    base = write_model(tmp_path / "base", kind, spread=SPREAD, template=thinking_template("<think>\n"))
    own = ("sft.batch=1", "sft.micro_batch=1", "sft.epochs=1", "rl.learning_rate=0.05", f"model.lora_rank={rank}")
    recipe = kitchen.tiny_recipe(base, *own)
    write_records(data := tmp_path / "data.jsonl", [{"messages": list(map(asdict, TRAJECTORY))}])
    modelling.train(sft.make_trainer(recipe, data, tmp_path / "sft"), recipe, tmp_path / "sft")
    modelling.train(kitchen.scripted_trainer(world, keys_task, recipe, tmp_path / "rl"), recipe, tmp_path / "rl")
    for stage in ("sft", "rl"):
        report = export_gguf(str(tmp_path / stage / modelling.FINAL), "f16", tmp_path / f"{stage}.gguf")
        assert report["checks"]["next-token overlap"] > 0.99


def test_qwen3_5_trained_in_full_is_quantised_checked_and_run(tmp_path):
    base = write_model(tmp_path / "base", "qwen3_5", spread=0.1, linear_num_value_heads=2)
    transformers.AutoModelForCausalLM.from_pretrained(base).save_pretrained(trained := tmp_path / "trained")
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(trained)
    assert json.loads((trained / "config.json").read_text())["model_type"] == "qwen3_5_text"
    export_gguf(str(mark_trained(trained)), "q8_0", file := tmp_path / "policy.gguf")
    figures, faults = check_gguf(file, str(base), None, None, 1)
    assert not faults and figures["kl"] < 0.01
    grammar = 'root ::= "<think>" [a-z]{3} "</think>"'
    reply = LlamaGenerator(file, SETTINGS).generate(TALK, 30, grammar)
    assert reply.startswith("<think>") and reply.endswith("</think>")


@pytest.mark.parametrize("is_same", [True, False])
def test_a_stored_copy_of_tied_embeddings_is_left_out(tmp_path, is_same):
    base = write_model(tmp_path / "base", "qwen3", tie_word_embeddings=True)
    tensors = load_file(base / "model.safetensors")
    head = tensors["model.embed_tokens.weight"] * (1 if is_same else 2)
    save_file(tensors | {"lm_head.weight": head}, base / "model.safetensors", {"format": "pt"})
    export_gguf(str(base), "f16", file := tmp_path / "policy.gguf")
    assert ("output.weight" in [tensor.name for tensor in gguf.GGUFReader(file).tensors]) != is_same


@pytest.mark.parametrize(
    ("kind", "template"),
    [
        ("llama", CHATML),
        ("qwen2", CHATML),
        ("qwen3", thinking_template("")),
        ("qwen3_5", thinking_template(EMPTY_THOUGHT)),
        ("qwen3_5", thinking_template("<think>\n")),
    ],
    ids=["llama", "qwen2", "no block", "empty block", "open block"],
)
def test_training_and_the_device_give_a_policy_the_same_plain_chatml(tmp_path, kind, template):
    base = mark_trained(write_model(tmp_path / "base", kind, template=template))
    export_gguf(str(base), "f16", file := tmp_path / "policy.gguf")
    chat, engine = load_tokens(str(base)), LlamaEngine(file, SETTINGS, 256)
    whole = chat.encode(TRAJECTORY)
    text = "\n".join(f"<|im_start|>{each.role}\n{each.content}<|im_end|>" for each in TRAJECTORY)
    assert chat.tokenizer.decode(whole.ids) == text
    for turn, at in enumerate((2, 4)):
        prefix = chat.encode(TRAJECTORY[:at]).ids
        assert engine.chat_tokens(TRAJECTORY[:at]) == prefix == whole.ids[: whole.turns.index(turn)]
        own = [token for token, writer in zip(whole.ids, whole.turns, strict=True) if writer == turn]
        assert chat.decode(own) == TRAJECTORY[at].content
        assert (chat.tokenizer.decode(own[:1]) == "<think>") == kind.startswith("qwen3")
    assert whole.turns[-1] != GIVEN


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"layer_types": ["full_attention", "linear_attention"]}, "evenly spaced"),
        ({"linear_key_head_dim": 32}, "as wide as"),
        ({"rope_parameters": {"rope_type": "linear", "factor": 2.0}}, "plain rotary"),
    ],
)
def test_a_qwen3_5_that_the_writer_cannot_describe_is_refused(tmp_path, changes, said):
    with pytest.raises(ModelError, match=said):
        export_gguf(str(write_model(tmp_path / "base", "qwen3_5", **changes)), "f16", tmp_path / "out" / "policy.gguf")
    assert not list((tmp_path / "out").iterdir())


def test_a_transformers_without_qwen3_5_is_named(tmp_path, monkeypatch):
    base = write_model(tmp_path / "base", "qwen3_5")
    monkeypatch.delitem(transformers.models.auto.configuration_auto.CONFIG_MAPPING_NAMES, "qwen3_5")
    with pytest.raises(ModelError, match="newer transformers"):
        export_gguf(str(base), "f16", tmp_path / "policy.gguf")
