"""Whisper to CTranslate2, for faster-whisper.

How far int8 strays from the original depends on the model's size and on the processor, so no threshold on that could
tell rounding from a fault. The check leaves rounding out instead: the original gets the same rounded weights, both
compute in float32, and then they must agree almost exactly.
"""

from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
import transformers

from egoscout_export import probes
from egoscout_export.architectures import CONVERTIBLE
from egoscout_export.checkpoint import Checkpoint

LEAST_COSINE = 0.999
LEAST_OVERLAP = 0.99
CHECKED_STEPS = 8


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    checkpoint.require(*CONVERTIBLE["speech"])
    converter = ctranslate2.converters.TransformersConverter(
        str(checkpoint.folder), copy_files=["tokenizer.json", "preprocessor_config.json"]
    )
    converter.convert(str(out), quantization="int8", force=True)
    return {"checks": _check(checkpoint.folder, out)}


def _check(source: Path, out: Path) -> dict[str, float]:
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(source)
    features = extractor(_voice(), sampling_rate=16000, return_tensors="pt").input_features
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    prompt = tokenizer.convert_tokens_to_ids(["<|startoftranscript|>", "<|notimestamps|>"])
    encoded, written, logits = _run_converted(out, features.numpy(), prompt)

    original = transformers.WhisperForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
    with torch.no_grad():
        _round_weights(original)
        expected = original(features, decoder_input_ids=torch.tensor([prompt + written]))
    cosine = probes.mean_cosine(encoded, expected.encoder_last_hidden_state.numpy())
    chances = expected.logits[0, len(prompt) - 1 :][: len(logits)].softmax(-1)
    overlap = torch.minimum(chances, torch.tensor(logits).softmax(-1)).sum(-1).min()
    checks = probes.require("encoder cosine", cosine, LEAST_COSINE)
    return checks | probes.require("decoder overlap", float(overlap), LEAST_OVERLAP)


def _voice() -> Any:
    """Harmonics that glide and pulse, roughly as a voice does."""
    seconds = np.arange(5 * 16000) / 16000
    phase = 2 * np.pi * (140 * seconds + 8 * np.sin(3 * seconds))
    return 0.1 * np.sin(9 * seconds) ** 2 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))


def _run_converted(out: Path, features: Any, prompt: list[int]) -> tuple[Any, list[int], Any]:
    """The encoder's output, the tokens that the decoder writes, and its logits for each."""
    model = ctranslate2.models.Whisper(str(out), compute_type="float32")
    encoded = model.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(features)))
    (result,) = model.generate(
        encoded, [prompt], beam_size=1, max_length=2 * CHECKED_STEPS, suppress_blank=False, suppress_tokens=[],
        return_logits_vocab=True,
    )  # fmt: skip
    return np.array(encoded), result.sequences_ids[0], np.array([np.array(step).ravel() for step in result.logits[0]])


def _round_weights(model: Any) -> None:
    """As CTranslate2 stores them: each row in 127 steps up to its largest value. Position tables are left whole."""
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and "embed_positions" not in name:
            rows = weight.view(len(weight), -1)
            scale = 127 / rows.abs().amax(1, keepdim=True).clamp_min(1e-30)
            rows.mul_(scale).round_().div_(scale)
