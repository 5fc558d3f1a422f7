"""Published files that need no conversion, which spare the user a larger download and minutes of work."""

import shutil
from fnmatch import fnmatch
from pathlib import Path

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.files import Role
from egoscout_export import probes
from egoscout_export.hub import Repository

# Conversions published by the model's makers or by the makers of its runtime.
TWINS = {
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "ggml-org/SmolVLM2-500M-Video-Instruct-GGUF",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
    "openai/whisper-base": "Systran/faster-whisper-base",
}


def pick(role: Role, listing: list[str]) -> dict[str, str]:
    """Maps names in the prepared folder to a repository's files. Empty unless it has all that the role needs."""
    if role == "speech" and files.CTRANSLATE_WEIGHTS in listing:
        return {name: name for name in listing if "/" not in name and name.endswith((".bin", ".json", ".txt"))}
    whole = [name for name in listing if name.endswith(".gguf") and "-of-" not in name]
    models = [name for name in whole if "mmproj" not in name.lower()]
    projectors = [name for name in whole if name not in models]
    if role == "policy" and models:
        return {files.LANGUAGE_MODEL: _preferred(models, "*q4_k_m*", "*q8_0*")}
    if role == "vision" and models and projectors:
        return {
            files.LANGUAGE_MODEL: _preferred(models, "*q8_0*", "*q4_k_m*"),
            files.PROJECTOR: _preferred(projectors, "*[!b]f16*"),
        }
    return {}


def _preferred(names: list[str], *patterns: str) -> str:
    return next(name for pattern in (*patterns, "*") for name in names if fnmatch(name.lower(), pattern))


def install(role: Role, source: Repository | Path, chosen: dict[str, str], out: Path) -> None:
    folder = source if isinstance(source, Path) else source.fetch(chosen.values())
    for name, published in chosen.items():
        shutil.copyfile(folder / published, out / name)
    _try_out(role, out)


def _try_out(role: Role, out: Path) -> None:
    """With no original at hand to compare with, the model must at least load and reply."""
    from egoscout.models.interfaces import Message
    from egoscout.models.llama import LlamaGenerator
    from egoscout.models.llama_vision import LlamaLooker
    from egoscout.models.whisper import WhisperTranscriber

    settings, model = ModelSettings(), out / files.LANGUAGE_MODEL
    if role == "speech":
        WhisperTranscriber(out, settings)
    elif not (
        LlamaLooker(model, settings).look(probes.pictures()[:1], "What is written here?", 8)
        if role == "vision"
        else LlamaGenerator(model, settings).generate([Message("user", "Say hello.")], 8)
    ):
        raise ModelError(f"The {role} model loads but gives no reply, so it was not installed. Choose another.")
