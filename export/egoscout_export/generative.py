"""The policy and the vision model to GGUF, each run through the device's back end beside its original."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from egoscout.config import ModelSettings
from egoscout.models import files
from egoscout.models.llama import LlamaEngine
from egoscout.models.llama_vision import LlamaLooker
from egoscout_export import gguf_files, loading, probes
from egoscout_export.architectures import CONVERTIBLE
from egoscout_export.checkpoint import Checkpoint

# Shared probability mass of the next token. Rounding to four bits keeps about 0.85; misplaced weights leave under 0.3.
LEAST_OVERLAP = 0.7
_ON_CPU = ModelSettings(gpu_layers=0)


def convert_policy(checkpoint: Checkpoint, target: Path, quant: str) -> dict[str, Any]:
    checkpoint.require(*CONVERTIBLE["policy"])
    gguf_files.write_language_model(checkpoint, target, quant)

    tokenizer = loading.load_tokenizer(checkpoint.folder)
    chat = [{"role": "user", "content": "\n".join(probes.TEXTS)}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    tokens = tokenizer(prompt, add_special_tokens=False).input_ids
    engine = LlamaEngine(target, _ON_CPU, 512)
    checks = probes.require("same tokens", float(engine.tokens(prompt, special=True) == tokens), 1)
    found = engine.read(tokens, 0, outputs=len(tokens))
    del engine
    original = loading.load_language_model(checkpoint, "auto", merged=False)
    with torch.no_grad():
        expected = original(torch.tensor([tokens])).logits[0]
    return {"quant": quant, "checks": checks | _compare(found, expected)}


def convert_vision(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    checkpoint.require(*CONVERTIBLE["vision"])
    gguf_files.write_language_model(checkpoint, out / files.LANGUAGE_MODEL, "q8_0")
    gguf_files.write_projector(checkpoint, out / files.PROJECTOR)

    looker = LlamaLooker(out / files.LANGUAGE_MODEL, _ON_CPU)
    original = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint.folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
    vision = original.config.vision_config
    slots = "<image>" * (vision.image_size // vision.patch_size // original.config.scale_factor) ** 2
    # The reply depends wholly on the picture, so a broken projector cannot pass.
    question = "What word is written here? Answer with one word."
    prompt = (
        f"<|im_start|>User:<fake_token_around_image><global-img>{slots}<fake_token_around_image>"
        f"{question}<end_of_utterance>\nAssistant:"
    )
    found, expected = [], []
    for picture in probes.pictures()[:2]:
        found.append(looker.read_prompt([picture], question)[0])
        pixels = torch.tensor(picture).permute(2, 0, 1)[None] / 127.5 - 1
        pixels = torch.nn.functional.interpolate(pixels, vision.image_size, mode="bicubic")
        with torch.no_grad():
            output = original(**tokenizer(prompt, return_tensors="pt"), pixel_values=pixels[None])
        expected.append(output.logits[0, -1])
    return {"quant": "q8_0", "checks": _compare(np.array(found), torch.stack(expected))}


def _compare(log_probabilities: Any, logits: Any) -> dict[str, float]:
    overlap = np.minimum(np.exp(log_probabilities), logits.float().softmax(-1).numpy()).sum(-1).mean()
    return probes.require("next-token overlap", float(overlap), LEAST_OVERLAP)
