"""BERT-like text embedders and rerankers to int8 ONNX."""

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
from egoscout.models.onnx import CrossEncoder, SentenceEmbedder
from egoscout_export import onnx_graphs, probes
from egoscout_export.checkpoint import Checkpoint

PUBLISHED_GRAPH = "onnx/model.onnx"
POOLING = "1_Pooling/config.json"
LEAST_AGREEMENT = 0.99


def convert(folder: Path, out: Path, *, reranker: bool) -> dict[str, Any]:
    """Quantises the publisher's graph where the folder has one, and otherwise traces the checkpoint."""
    if not (folder / files.TOKENIZER).is_file():
        raise ModelError(f"{folder.name} has no {files.TOKENIZER}. Name a sentence-transformers model.")
    shutil.copyfile(folder / files.TOKENIZER, out / files.TOKENIZER)
    pooling = json.loads((folder / POOLING).read_bytes()) if (folder / POOLING).is_file() else {}
    layout = {"pooling": "cls" if pooling.get("pooling_mode_cls_token") else "mean"}
    (out / files.MANIFEST).write_text(json.dumps(layout), encoding="utf-8")

    graph, exact = out / files.ENCODER, out / "exact.onnx"
    if (folder / PUBLISHED_GRAPH).is_file():
        shutil.copyfile(folder / PUBLISHED_GRAPH, graph)
        expected = _outputs(out, reranker)
        graph.rename(exact)
    else:
        expected = _trace(Checkpoint(folder), exact, reranker, layout["pooling"])

    def attempt(blockwise: str) -> dict[str, float]:
        onnx_graphs.quantise(exact, graph, blockwise)
        found = _outputs(out, reranker)
        if reranker:
            return probes.require("score correlation", float(np.corrcoef(found, expected)[0, 1]), LEAST_AGREEMENT)
        return probes.require("cosine", probes.mean_cosine(found, expected), LEAST_AGREEMENT)

    checks = probes.first_that_agrees((onnx_graphs.NO_LAYER, r"\d/output", onnx_graphs.EVERY_LAYER), attempt)
    exact.unlink()
    return layout | {"checks": checks}


def _outputs(out: Path, reranker: bool) -> Any:
    settings = ModelSettings(provider="cpu")
    if reranker:
        model = CrossEncoder(out, settings)
        return np.concatenate([model.relevance(query, probes.TEXTS) for query in probes.TEXTS])
    return SentenceEmbedder(out, settings).embed_texts(probes.TEXTS)


def _trace(checkpoint: Checkpoint, path: Path, reranker: bool, pooling: str) -> Any:
    """Writes the graph, and returns the original's outputs for the probes."""
    loader = transformers.AutoModelForSequenceClassification if reranker else transformers.AutoModel
    model = loader.from_pretrained(checkpoint.folder, dtype=torch.float32, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
    texts = list(probes.TEXTS)
    sides = ([query for query in texts for _ in texts], texts * len(texts)) if reranker else (texts,)
    inputs = dict(tokenizer(*sides, padding=True, return_tensors="pt"))

    def forward(*tensors: Any) -> Any:
        return model(**dict(zip(inputs, tensors, strict=True)))[0]

    onnx_graphs.trace(model, forward, {name: tensor[:2] for name, tensor in inputs.items()}, path, dynamic=True)
    with torch.no_grad():
        output = forward(*inputs.values())
    if reranker or pooling == "cls":
        return output[:, 0].numpy()
    return (output * inputs["attention_mask"][..., None]).sum(1).numpy()
