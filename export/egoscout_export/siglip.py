"""SigLIP's two towers to ONNX."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from egoscout.arrays import Floats, Picture, unit
from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.onnx import BATCH, SiglipEmbedder
from egoscout_export import loading, onnx_graphs, outliers, probes
from egoscout_export.architectures import CONVERTIBLE
from egoscout_export.checkpoint import Checkpoint
from egoscout_export.image_tower import GLANCE, ImageTower

LEAST_COSINE, LEAST_GLANCE_COSINE = 0.99, 0.95


class Original:
    def __init__(self, checkpoint: Checkpoint) -> None:
        checkpoint.require(*CONVERTIBLE["image"])
        self._folder = folder = checkpoint.folder
        self.model = transformers.SiglipModel.from_pretrained(folder, dtype=torch.float32).eval()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        on_pillow = "SiglipImageProcessor" if loading.IS_OLD else "SiglipImageProcessorPil"
        self._processor = getattr(transformers, on_pillow).from_pretrained(folder)
        self._length = self.model.config.text_config.max_position_embeddings

    def pixels(self, pictures: Sequence[Picture]) -> Any:
        return self._processor(images=list(pictures), return_tensors="pt").pixel_values

    def tokens(self, texts: Sequence[str]) -> Any:
        fixed = {"padding": "max_length", "truncation": True, "max_length": self._length}
        return self._tokenizer([text.lower() for text in texts], return_tensors="pt", **fixed).input_ids

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        return _embed(self.model.vision_model, self.pixels(pictures))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return _embed(self.model.text_model, self.tokens(texts))

    def lay_out(self, out: Path) -> dict[str, Any]:
        """Writes all that the device needs besides the graphs."""
        if not (pieces := next(self._folder.glob("*.model"), None)):
            raise ModelError(f"{self._folder.name} has no SentencePiece .model file. Use the publisher's checkpoint.")
        shutil.copyfile(pieces, out / files.SENTENCE_PIECES)
        side = self.pixels(probes.pictures()[:1]).shape[-1]
        layout = {"image_size": side, "text_length": self._length, "pad_token": self._tokenizer.pad_token_id}
        (out / files.MANIFEST).write_text(json.dumps(layout), encoding="utf-8")
        return layout


def _embed(tower: Any, inputs: Any) -> Floats:
    with torch.no_grad():
        return unit(torch.cat([tower(batch).pooler_output for batch in inputs.split(8)]).numpy())


def trace(checkpoint: Checkpoint, out: Path, dtype: Any) -> dict[str, Any]:
    """For a GPU, where a batch of pictures costs little more than one."""
    original = Original(checkpoint)
    layout, model = original.lay_out(out), original.model.to(dtype)
    model.set_attn_implementation("eager")  # Fused attention would be exported in float32.
    pixels = {"pixels": original.pixels(probes.pictures()[:2])}
    _trace(model.vision_model, pixels, out / files.IMAGE_TOWER, dtype, in_batches=True)
    _trace(model.text_model, {"tokens": original.tokens(probes.TEXTS[:1])}, out / files.TEXT_TOWER, dtype)
    return layout | {"picture_batch": BATCH}


def _trace(
    tower: Any, inputs: dict[str, Any], path: Path, dtype: Any = torch.float32, *, in_batches: bool = False
) -> None:
    """Whatever its precision inside, the graph takes and gives float32."""

    def forward(batch: Any) -> Any:
        output = tower(batch.to(dtype) if batch.is_floating_point() else batch)
        return getattr(output, "pooler_output", output).float()

    onnx_graphs.trace(tower, forward, inputs, path, in_batches=in_batches)


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    """To int8 for a CPU."""
    original = Original(checkpoint)
    layout, model, pictures = original.lay_out(out), original.model, probes.pictures()

    def exported() -> SiglipEmbedder:
        return SiglipEmbedder(out, ModelSettings(provider="cpu"))

    seen, read = original.embed_pictures(pictures), original.embed_texts(probes.TEXTS)
    # Calibrated on other pictures than it is checked on.
    outliers.tame(model.vision_model, original.pixels(probes.pictures(100)))
    pixels = {"pixels": original.pixels(pictures[:1])}
    checks, scheme = _export(
        ImageTower(model.vision_model),
        pixels,
        out / files.IMAGE_TOWER,
        ("head", "fc2|head", onnx_graphs.EVERY_LAYER),
        lambda: probes.mean_cosine(exported().embed_pictures(pictures), seen),
    )
    try:
        checks |= _export(
            ImageTower(model.vision_model, GLANCE),
            pixels,
            out / files.GLANCE_TOWER,
            (scheme,),
            lambda: probes.mean_cosine(exported().glance_at(pictures), seen),
            LEAST_GLANCE_COSINE,
        )[0]
    except probes.DisagreementError:
        onnx_graphs.remove(out / files.GLANCE_TOWER)  # This model needs all of its tokens.
    embeddings = model.text_model.embeddings
    embeddings.token_embedding = onnx_graphs.ByteTable(embeddings.token_embedding.weight)
    checks |= _export(
        model.text_model,
        {"tokens": original.tokens(probes.TEXTS[:1])},
        out / files.TEXT_TOWER,
        (onnx_graphs.EVERY_LAYER,),
        lambda: probes.mean_cosine(exported().embed_texts(probes.TEXTS), read),
    )[0]
    onnx_graphs.set_weights_apart(out / files.TEXT_TOWER)
    return layout | {"checks": checks, "revision": files.IMAGE_REVISION}


def _export(
    tower: Any,
    inputs: dict[str, Any],
    target: Path,
    schemes: Sequence[str],
    cosine: Callable[[], float],
    least: float = LEAST_COSINE,
) -> tuple[dict[str, float], str]:
    """The check's entry for the manifest, and the scheme that passed it."""
    _trace(tower, inputs, exact := target.with_suffix(".fp32.onnx"))
    tried = []

    def attempt(blockwise: str) -> dict[str, float]:
        tried.append(blockwise)
        onnx_graphs.quantise(exact, target, blockwise)
        return probes.require(f"{target.stem} cosine", cosine(), least)

    try:
        return probes.first_that_agrees(schemes, attempt), tried[-1]
    finally:
        exact.unlink()
