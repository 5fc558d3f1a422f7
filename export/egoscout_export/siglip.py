"""SigLIP's two towers to int8 ONNX."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.onnx import SiglipEmbedder
from egoscout_export import onnx_graphs, probes
from egoscout_export.checkpoint import Checkpoint

LEAST_COSINE = 0.99


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    checkpoint.require(["siglip"], "Set models.image to a fixed-resolution SigLIP or SigLIP 2 model.")
    if not (pieces := next(checkpoint.folder.glob("*.model"), None)):
        raise ModelError(f"{checkpoint.folder.name} has no SentencePiece .model file. Use the publisher's checkpoint.")
    shutil.copyfile(pieces, out / files.SENTENCE_PIECES)
    model = transformers.SiglipModel.from_pretrained(checkpoint.folder, dtype=torch.float32).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
    processor = transformers.SiglipImageProcessorPil.from_pretrained(checkpoint.folder)
    length = model.config.text_config.max_position_embeddings
    lowered = [text.lower() for text in probes.TEXTS]
    tokens = tokenizer(lowered, padding="max_length", max_length=length, return_tensors="pt").input_ids
    pixels = processor(images=probes.pictures(), return_tensors="pt").pixel_values

    of_pictures = _export(model.vision_model, "pixels", pixels, out / files.IMAGE_TOWER, ("mlp", "head"))
    of_texts = _export(model.text_model, "tokens", tokens, out / files.TEXT_TOWER, ("",))

    layout = {"image_size": pixels.shape[-1], "text_length": length, "pad_token": tokenizer.pad_token_id}
    (out / files.MANIFEST).write_text(json.dumps(layout), encoding="utf-8")
    exported = SiglipEmbedder(out, ModelSettings(provider="cpu"))
    image_cosine = probes.mean_cosine(exported.embed_pictures(probes.pictures()), of_pictures)
    text_cosine = probes.mean_cosine(exported.embed_texts(probes.TEXTS), of_texts)
    checks = probes.require("image cosine", image_cosine, LEAST_COSINE)
    return layout | {"checks": checks | probes.require("text cosine", text_cosine, LEAST_COSINE)}


def _export(tower: Any, input_name: str, inputs: Any, target: Path, blockwise: tuple[str, ...]) -> Any:
    """Writes one tower, and returns the original's vectors for `inputs`."""
    exact = target.with_suffix(".fp32.onnx")
    onnx_graphs.trace(tower, lambda batch: tower(batch).pooler_output, {input_name: inputs[:1]}, exact)
    onnx_graphs.quantise(exact, target, lambda name: any(part in name for part in blockwise))
    exact.unlink()
    with torch.no_grad():
        return np.asarray(tower(inputs).pooler_output.numpy())
