"""Language models small enough to train and convert in a test, with random weights and a tokenizer of their own."""

import json
from collections import Counter

import numpy as np
import onnx
import peft
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from egoscout.models.interfaces import Message

TALK = [Message("system", "Find it."), Message("user", "#1 12min best: café <|im_end|>\n 2024, it's 13:05")]
# Weights this wide give peaked distributions, which a misplaced tensor changes wholly.
SPREAD = 0.3
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_3_5_SPLIT = QWEN_SPLIT.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
SPLITS = {"qwen2": QWEN_SPLIT, "qwen3": QWEN_SPLIT, "qwen3_5": QWEN_3_5_SPLIT}
# As in the real ones, heads are wider than their share, and Qwen3.5 has more value heads than key heads.
OWN_SIZES = {
    "qwen3": {"head_dim": 32},
    "qwen3_5": {
        "head_dim": 32, "full_attention_interval": 2, "linear_num_key_heads": 2, "linear_num_value_heads": 6,
        "linear_key_head_dim": 16, "linear_value_head_dim": 16,
        "rope_parameters": {
            "rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1],
        },
    },
}  # fmt: skip
TEXT = """<think>I search. I watch #1. That fits.</think><tool>{"name": "rag", "arguments": {"moment": "#2"}}</tool>
<information> video_seg best: matches: weak: I put the keys in the bowl. 12min </information><answer>not found</answer>
Question: Where did I leave my keys? Find the moment that answers the question. system user assistant"""


def write_model(folder, kind="llama", *, shard="1GB", spread=0.02, template=CHATML, **changes):
    tokenizer = Tokenizer(models.BPE())
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=kind not in SPLITS)
    splits = [pre_tokenizers.Split(Regex(SPLITS[kind]), "isolated")] if kind in SPLITS else []
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, byte_level])
    tokenizer.decoder = decoders.ByteLevel()
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=512, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    if kind in ("qwen3", "qwen3_5"):
        tokenizer.add_tokens(["<think>", "</think>"])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=template
    ).save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "max_position_embeddings": 8192}
    config = transformers.AutoConfig.for_model(
        kind + "_text" * (kind == "qwen3_5"), vocab_size=512, num_attention_heads=4, num_key_value_heads=2,
        eos_token_id=2, bos_token_id=1, initializer_range=spread, **sizes | OWN_SIZES.get(kind, {}) | changes,
    )  # fmt: skip
    torch.manual_seed(0)
    model = _with_vision(config) if kind == "qwen3_5" else transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if name.endswith(".bias"):
            torch.nn.init.normal_(parameter, std=spread)
        elif kind in OWN_SIZES and parameter.ndim == 1:
            # They start alike, which would hide a misplaced one. A slow decay lets the state matter.
            parameter.data += torch.randn_like(parameter) * spread - 3 * name.endswith("A_log")
    model.save_pretrained(folder, max_shard_size=shard)
    return folder


def _with_vision(language):
    """Qwen3.5 as it is published, with a vision tower and a layer that guesses further tokens."""
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "num_position_embeddings": 4}
    config = transformers.Qwen3_5Config(
        text_config=language,
        vision_config=vision | {"out_hidden_size": language.hidden_size},
        tie_word_embeddings=language.tie_word_embeddings,
    )
    model = transformers.AutoModelForImageTextToText.from_config(config)
    model.mtp = torch.nn.ModuleDict({"fc": torch.nn.Linear(2, 2, bias=False)})
    return model


def mark_trained(folder, **card):
    (folder / "egoscout.json").write_text(json.dumps({"turn_format": 1, "style": "compact"} | card))
    return folder


def write_adapter(base, folder, **options):
    torch.manual_seed(1)
    config = peft.LoraConfig(r=4, lora_alpha=8, target_modules="all-linear", init_lora_weights=False, **options)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config)
    model.save_pretrained(folder)
    return model


def mostly_stored_as(graph):
    """The type of most of a graph's weights, with both kinds of byte as int8."""
    sizes = Counter()
    for array in map(onnx.numpy_helper.to_array, onnx.load(graph).graph.initializer):
        sizes[np.int8 if array.itemsize == 1 else array.dtype.type] += array.size
    return sizes.most_common(1)[0][0]
