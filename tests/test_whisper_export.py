"""The check of a converted Whisper passes int8 rounding, however rough, and refuses a fault, however placed."""

import ctranslate2
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from egoscout.errors import ModelError
from egoscout_export import probes, whisper
from egoscout_export.checkpoint import Checkpoint

SPECIALS = ["endoftext", "startoftranscript", "en", "translate", "transcribe", "startoflm", "startofprev", "nospeech"]


def write_whisper(folder, *, outlier=1.0):
    words = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({word: index for index, word in enumerate(words)}, []))
    tokenizer.add_special_tokens([f"<|{name}|>" for name in (*SPECIALS, "notimestamps")])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 128}
    config = transformers.WhisperConfig(
        vocab_size=tokenizer.get_vocab_size(), d_model=64, init_std=0.2, decoder_start_token_id=257,
        pad_token_id=256, bos_token_id=256, eos_token_id=256, suppress_tokens=[], begin_suppress_tokens=[],
        **{f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()},
    )  # fmt: skip
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config)
    with torch.no_grad():
        # The model computes the same, but one huge column leaves few of int8's steps to the rest.
        for layer in model.model.encoder.layers:
            layer.final_layer_norm.weight[0] /= outlier
            layer.fc1.weight[:, 0] *= outlier
    model.save_pretrained(folder)
    return Checkpoint(folder)


def test_rough_rounding_is_no_fault(tmp_path, monkeypatch):
    checkpoint = write_whisper(tmp_path / "source", outlier=400)
    assert whisper.convert(checkpoint, tmp_path / "out")["checks"]["encoder cosine"] == 1
    monkeypatch.setattr(whisper, "_round_weights", lambda model: None)
    monkeypatch.setattr(probes, "require", lambda name, value, least: {name: value})
    assert whisper.convert(checkpoint, tmp_path / "out")["checks"]["encoder cosine"] < 0.98


@pytest.mark.parametrize(
    ("weight", "check"),
    [
        ("encoder.layers.1.self_attn.out_proj", "encoder cosine"),
        ("decoder.layers.1.self_attn.k_proj", "decoder overlap"),
        ("decoder.layers.0.encoder_attn.v_proj", "decoder overlap"),
    ],
)
def test_one_transposed_weight_is_refused(tmp_path, monkeypatch, weight, check):
    checkpoint, load = write_whisper(tmp_path / "source"), ctranslate2.converters.TransformersConverter.load_model

    def load_wrongly(*arguments, **options):
        layer = (model := load(*arguments, **options)).model.get_submodule(weight)
        layer.weight.data = layer.weight.data.T.contiguous()
        return model

    monkeypatch.setattr(ctranslate2.converters.TransformersConverter, "load_model", load_wrongly)
    with pytest.raises(ModelError, match=f"{check}.*not installed"):
        whisper.convert(checkpoint, tmp_path / "out")
