"""Which originals can be converted, told from their JSON files, so that no weights are downloaded in vain."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.files import Role

CONFIG = "config.json"
ELSEWHERE = "Name its GGUF repository instead, or a file made with llama.cpp's convert_hf_to_gguf.py."
# Qwen3.5 as it is published, with a vision tower, and as it is saved after training without one.
HYBRIDS = ("qwen3_5", "qwen3_5_text")
# The model types that a role's converter takes, and what to do about any other.
CONVERTIBLE: dict[Role, tuple[tuple[str, ...], str]] = {
    "image": (("siglip",), "Set models.image to a fixed-resolution SigLIP or SigLIP 2 model."),
    "reader": (("t5",), "Set models.reader to 'auto', or to an instruction-tuned T5."),
    "speech": (("whisper",), "Set models.speech to a Whisper model."),
    "vision": (("smolvlm", "idefics3"), ELSEWHERE),
    "policy": (("llama", "qwen2", "qwen3", *HYBRIDS), ELSEWHERE),
    "things": (("dinov2",), "Set models.things to facebook/dinov2-small, -base or -large."),
}


class UnsupportedError(ModelError):
    """An original that no converter here takes."""


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path} is damaged. Replace or delete it.") from error


def graph_role(config: dict[str, Any]) -> Role:
    """What a model can be exported as a graph for."""
    kinds = _classes(config)
    if config.get("model_type") == "siglip":
        return "image"
    if _is_decoder(config) or config.get("model_type") in HYBRIDS:
        return "policy"
    if "Generation" in kinds or "vision_config" in config:
        raise UnsupportedError(
            f"The architecture '{config.get('model_type')}' is not SigLIP, a BERT-like encoder or a language "
            "model. For a reader, or a speech or vision model, use 'scout-export prepare'."
        )
    return "reranker" if "SequenceClassification" in kinds else "text"


def require_kind(config: dict[str, Any], kinds: Collection[str], advice: str) -> None:
    if (kind := config.get("model_type")) not in kinds:
        raise UnsupportedError(f"The architecture '{kind}' cannot be converted here, only {', '.join(kinds)}. {advice}")


def require_convertible(role: Role, folder: Path, *, has_graph: bool = False) -> None:
    """`has_graph` says that the publisher's ONNX graph will be used. A folder without a config is left to others."""
    if not (config := read_json(folder / CONFIG)):
        return
    if role in ("text", "reranker"):
        _require_encoder(role, config, has_graph)
        return
    kinds, advice = CONVERTIBLE[role]
    if role == "reader" and (_is_decoder(config) or ("vision_config" in config and "Generation" in _classes(config))):
        advice = ELSEWHERE
    require_kind(config, kinds, advice)
    if role == "things" and config.get("use_swiglu_ffn"):
        raise UnsupportedError(f"The giant DINOv2 cannot be converted here. {advice}")
    if role in ("vision", "policy"):
        require_plain_language_model(folder)


def require_plain_language_model(folder: Path) -> None:
    """What the GGUF writer needs of a language model, alone or within a vision model."""
    config = read_json(folder / CONFIG)
    language = config.get("text_config") or config
    rope, kind = language.get("rope_parameters") or language.get("rope_scaling") or {}, language.get("model_type")
    if kind not in (None, *CONVERTIBLE["policy"][0]) or rope.get("rope_type", rope.get("type", "default")) != "default":
        raise UnsupportedError(
            f"Only Llama and dense Qwen with plain rotary positions convert here, not this {kind}. {ELSEWHERE}"
        )
    if kind in HYBRIDS:
        _require_hybrid_support()
    require_byte_level(read_json(folder / files.TOKENIZER))


def require_byte_level(tokenizer: dict[str, Any]) -> None:
    if tokenizer.get("model", {}).get("type") != "BPE" or "ByteLevel" not in str(tokenizer.get("pre_tokenizer")):
        raise UnsupportedError(f"Only byte-level BPE tokenizers convert here. {ELSEWHERE}")


def _require_hybrid_support() -> None:
    import gguf
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

    if "qwen3_5" not in CONFIG_MAPPING_NAMES or not hasattr(gguf.MODEL_ARCH, "QWEN35"):
        raise UnsupportedError(
            "Qwen3.5 needs a newer transformers or gguf, and converts only to GGUF. "
            "Outside the ONNX environment, run: pip install -U transformers gguf"
        )


def _require_encoder(role: Role, config: dict[str, Any], has_graph: bool) -> None:
    kind, classes = config.get("model_type"), _classes(config)
    is_encoder = not (_is_decoder(config) or "Generation" in classes or "vision_config" in config)
    if is_encoder and not has_graph:
        from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

        # A reranker whose checkpoint has no classifier would be given a random one.
        lacks_head = role == "reranker" and classes and "SequenceClassification" not in classes
        is_encoder = kind in CONFIG_MAPPING_NAMES and not config.get("is_encoder_decoder") and not lacks_head
    if not is_encoder:
        wanted = "cross-encoder" if role == "reranker" else "sentence-transformers model"
        raise UnsupportedError(
            f"The architecture '{classes or kind}' cannot be converted here. Set models.{role} to a BERT-like {wanted}."
        )


def _classes(config: dict[str, Any]) -> str:
    return " ".join(config.get("architectures") or ())


def _is_decoder(config: dict[str, Any]) -> bool:
    return "CausalLM" in _classes(config) or "LMHead" in _classes(config)
