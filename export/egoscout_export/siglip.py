"""SigLIP's two towers to int8 ONNX."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.onnx import SiglipEmbedder
from egoscout_export import onnx_graphs, outliers, probes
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

    layout = {"image_size": pixels.shape[-1], "text_length": length, "pad_token": tokenizer.pad_token_id}
    (out / files.MANIFEST).write_text(json.dumps(layout), encoding="utf-8")

    def exported() -> SiglipEmbedder:
        return SiglipEmbedder(out, ModelSettings(provider="cpu"))

    with torch.no_grad():
        seen, read = model.vision_model(pixels).pooler_output, model.text_model(tokens).pooler_output
    # Calibrated on other pictures than it is checked on.
    outliers.tame(model.vision_model, processor(images=probes.pictures(100), return_tensors="pt").pixel_values)
    checks = _export(
        model.vision_model,
        {"pixels": pixels},
        seen.numpy(),
        out / files.IMAGE_TOWER,
        ("head", "fc2|head", onnx_graphs.EVERY_LAYER),
        lambda: exported().embed_pictures(probes.pictures()),
    )
    embeddings = model.text_model.embeddings
    embeddings.token_embedding = onnx_graphs.ByteTable(embeddings.token_embedding.weight)
    checks |= _export(
        model.text_model,
        {"tokens": tokens},
        read.numpy(),
        out / files.TEXT_TOWER,
        (onnx_graphs.EVERY_LAYER,),
        lambda: exported().embed_texts(probes.TEXTS),
    )
    return layout | {"checks": checks}


def _export(
    tower: Any,
    inputs: dict[str, Any],
    expected: Floats,
    target: Path,
    schemes: Sequence[str],
    embed: Callable[[], Floats],
) -> dict[str, float]:
    exact = target.with_suffix(".fp32.onnx")
    first = {name: batch[:1] for name, batch in inputs.items()}
    onnx_graphs.trace(tower, lambda batch: tower(batch).pooler_output, first, exact)

    def attempt(blockwise: str) -> dict[str, float]:
        onnx_graphs.quantise(exact, target, blockwise)
        return probes.require(f"{target.stem} cosine", probes.mean_cosine(embed(), expected), LEAST_COSINE)

    checks = probes.first_that_agrees(schemes, attempt)
    exact.unlink()
    return checks
