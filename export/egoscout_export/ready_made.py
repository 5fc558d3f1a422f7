"""Published files that need no conversion, which spare the user a larger download and minutes of work."""

import shutil
from pathlib import Path

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.files import Role
from egoscout_export import probes, published
from egoscout_export.hub import Repository

# Conversions published by the model's makers or by the makers of its runtime.
TWINS = {
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "ggml-org/SmolVLM2-500M-Video-Instruct-GGUF",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
    "Qwen/Qwen3-VL-2B-Instruct": "Qwen/Qwen3-VL-2B-Instruct-GGUF",
    "Qwen/Qwen3-VL-4B-Instruct": "Qwen/Qwen3-VL-4B-Instruct-GGUF",
    "Qwen/Qwen3-VL-8B-Instruct": "Qwen/Qwen3-VL-8B-Instruct-GGUF",
    "openai/whisper-base": "Systran/faster-whisper-base",
}
GGUF_ROLES: tuple[Role, ...] = ("vision", "policy")


def twin_of(role: Role, name: str) -> str:
    """Empty unless the model has a conversion of the kind that the role runs."""
    twin = next((twin for original, twin in TWINS.items() if original.lower() == name.lower()), "")
    return twin if role in (GGUF_ROLES if twin.endswith("-GGUF") else ("speech",)) else ""


def pick(role: Role, listing: list[str], quant: str = "") -> dict[str, str]:
    """Maps names in the prepared folder to a repository's files. Empty unless it has all that the role needs."""
    if role == "speech" and files.CTRANSLATE_WEIGHTS in listing:
        return {name: name for name in listing if "/" not in name and name.endswith((".bin", ".json", ".txt"))}
    models = published.models_in(listing)
    if role == "policy" and models:
        return {files.LANGUAGE_MODEL: published.choose_model(models, ("q4_k_m", "q8_0"), quant)}
    if role == "vision" and models and (projector := published.choose_projector(listing)):
        model = published.choose_model(models, ("q8_0", "q4_k_m"), quant)
        return {files.LANGUAGE_MODEL: model, files.PROJECTOR: projector}
    return {}


def install(role: Role, source: Repository | Path, chosen: dict[str, str], out: Path) -> None:
    if isinstance(source, Path):
        # Copied, since through a link any later change to the user's file would reach the checked one.
        for name, own in chosen.items():
            shutil.copyfile(source / own, out / name)
    else:
        folder = source.fetch(chosen.values())
        for name, downloaded in chosen.items():
            _link(folder / downloaded, out / name)
    _try_out(role, out)


def _link(download: Path, target: Path) -> None:
    """Unlike a move, this leaves the download for another attempt, and the Hub's cache whole."""
    try:
        target.hardlink_to(download.resolve())
    except OSError:  # The Hub's cache is on another disk, or this one has no hard links.
        shutil.copyfile(download, target)


def _try_out(role: Role, out: Path) -> None:
    """With no original at hand to compare with, the model must at least load and reply."""
    from egoscout.models.interfaces import Message
    from egoscout.models.llama import LlamaGenerator
    from egoscout.models.llama_vision import LlamaLooker

    settings, model = ModelSettings(), out / files.LANGUAGE_MODEL
    if role == "speech":
        from egoscout.models.whisper import WhisperTranscriber

        WhisperTranscriber(out, settings)
    elif not (
        LlamaLooker(model, settings).look(probes.pictures()[:1], "What is written here?", 8)
        if role == "vision"
        else LlamaGenerator(model, settings).generate([Message("user", "Say hello.")], 8)
    ):
        raise ModelError(f"The {role} model loads but gives no reply, so it was not installed. Choose another.")
