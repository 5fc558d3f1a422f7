"""Whisper to CTranslate2, for faster-whisper."""

from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
import transformers

from egoscout_export import probes
from egoscout_export.checkpoint import Checkpoint

LEAST_COSINE = 0.98


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    checkpoint.require(["whisper"], "Set models.speech to a Whisper model.")
    converter = ctranslate2.converters.TransformersConverter(
        str(checkpoint.folder), copy_files=["tokenizer.json", "preprocessor_config.json"]
    )
    converter.convert(str(out), quantization="int8", force=True)

    seconds = np.arange(5 * 16000) / 16000
    # Harmonics that glide and pulse, roughly as a voice does.
    phase = 2 * np.pi * (140 * seconds + 8 * np.sin(3 * seconds))
    sound = 0.1 * np.sin(9 * seconds) ** 2 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(checkpoint.folder)
    features = extractor(sound, sampling_rate=16000, return_tensors="pt").input_features
    original = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint.folder, dtype=torch.float32)
    start = original.config.decoder_start_token_id
    with torch.no_grad():
        expected = original(features, decoder_input_ids=torch.tensor([[start]]))

    exported = ctranslate2.models.Whisper(str(out), compute_type="int8")
    encoded = exported.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(features.numpy())))
    cosine = probes.mean_cosine(np.array(encoded), expected.encoder_last_hidden_state.numpy())
    checks = probes.require("encoder cosine", cosine, LEAST_COSINE)
    if exported.is_multilingual:
        # The language guess is the decoder's first step, so it exercises every decoder weight.
        guess = dict(exported.detect_language(encoded)[0])
        tokens = transformers.AutoTokenizer.from_pretrained(checkpoint.folder).convert_tokens_to_ids(list(guess))
        shared = np.minimum(expected.logits[0, 0, tokens].softmax(0).numpy(), list(guess.values())).sum()
        checks |= probes.require("decoder overlap", float(shared), 0.8)
    return {"checks": checks}
