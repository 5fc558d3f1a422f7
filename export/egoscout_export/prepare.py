"""From a model's name to a checked folder that appears whole or not at all."""

import json
import logging
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.checksums import write_checksums
from egoscout.models.files import Role
from egoscout_export import architectures, published, ready_made
from egoscout_export.hub import InterruptedDownloadError
from egoscout_export.sources import checkpoint_folder, locate, open_checkpoint, split_quant, workshop
from egoscout_export.staging import publish

log = logging.getLogger(__name__)

# Below this size four bits cost too much accuracy and save little.
SMALL_POLICY_BYTES = 1.5e9
policy_checkpoint = open_checkpoint


def prepare(role: Role, source: str, out: Path, *, replace: bool = False) -> None:
    """Without `replace`, does nothing where `out` is prepared. Downloads are kept until they have served."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(out.name + ".lock")):
        if (out / files.MANIFEST).is_file() and not replace:
            return
        if out.exists() and any(out.iterdir()) and not replace:
            raise ModelError(f"{out} holds other files. Delete it, or name a new folder.")
        with workshop(out) as (stage, downloads):
            manifest = {"role": role, "source": source} | _build(role, source, stage, downloads)
            (stage / files.MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
            write_checksums(stage)
            shutil.rmtree(out, ignore_errors=True)
            publish(stage, out)


def export_gguf(
    source: str, quant: str, out: Path, base: str | None = None, trajectories: Path | None = None
) -> dict[str, Any]:
    from egoscout_export.checking import Reference
    from egoscout_export.generative import convert_policy
    from egoscout_export.samples import Examples

    if out.is_dir():
        raise ModelError(f"{out} is a folder. Give --out a file name ending in .gguf.")
    samples = Examples(trajectories=trajectories).read()[0] if trajectories else None
    with workshop(out) as (stage, downloads):
        checkpoint = open_checkpoint(source, downloads, base, "policy")
        report = convert_policy(checkpoint, stage / out.name, quant)
        if samples:
            report["parity"], faults = Reference(checkpoint, samples).compare(stage / out.name, ModelSettings())
            if faults:
                raise ModelError(
                    f"{quant} disagrees with its source ({faults[0]}), so it was not written. Use more bits."
                )
        publish(stage / out.name, out)
    return report


def check_gguf(
    file: Path, source: str, base: str | None, trajectories: Path | None, count: int
) -> tuple[dict[str, Any], list[str]]:
    """The figures, and each threshold that they miss."""
    from egoscout_export.checking import check
    from egoscout_export.samples import Examples

    return check(file, source, base, Examples(trajectories=trajectories, count=count), ModelSettings())


def _build(role: Role, source: str, stage: Path, downloads: Path) -> dict[str, Any]:
    name, quant = split_quant(source)
    if quant and role not in ready_made.GGUF_ROLES:
        raise ModelError(f"{source} names a GGUF file, which the {role} role cannot be prepared from. {_mend(role)}")
    if role == "voices":
        from egoscout_export import voices

        _require_torch(role, source)
        return voices.build(name, stage, downloads)
    if not (twin := ready_made.twin_of(role, name)):
        return _build_from(role, name, quant, stage, downloads)
    try:
        return _build_from(role, twin, quant, stage, downloads)
    except InterruptedDownloadError:
        raise  # Resuming it later beats starting the larger download of the original now.
    except ModelError as error:
        if quant:
            raise
        log.info("The ready-made %s is not available, so the original is tried.", twin)
        for leftover in stage.iterdir():
            leftover.unlink()
        try:
            return _build_from(role, name, quant, stage, downloads)
        except architectures.UnsupportedError:
            raise error from None  # The advice would be to name the twin.


def _require_torch(role: Role, source: str) -> None:
    if not find_spec("torch"):
        raise ModelError(
            f"Converting {source} needs torch, which Intel Macs cannot have. Run 'scout-export bundle {role}' on "
            "another machine, and 'scout-export install' here."
        )


def _mend(role: Role) -> str:
    if role == "reader":
        return "Prepare it for the vision role, whose folder can serve as the reader."
    return "Name a transformers model."


def _build_from(role: Role, source: str, quant: str, stage: Path, downloads: Path) -> dict[str, Any]:
    origin = locate(source, downloads)
    listing = sorted([path.name for path in origin.iterdir()] if isinstance(origin, Path) else origin.files)
    if chosen := ready_made.pick(role, listing, quant):
        ready_made.install(role, origin, chosen, stage)
        return {"ready_made": source}
    has_original = any(name.endswith((".safetensors", ".onnx")) for name in listing)
    if published.models_in(listing) and (quant or not has_original):
        if role == "vision":
            raise ModelError(f"{source} has no mmproj file, so it cannot see. Name a vision model's GGUF repository.")
        raise ModelError(f"{source} holds GGUF files, which the {role} role cannot be prepared from. {_mend(role)}")
    if quant:
        raise ModelError(f"{source} has no GGUF files to take {quant} from. Name its GGUF repository instead.")
    _require_torch(role, source)
    folder = checkpoint_folder(origin, graph_will_do=role in ("text", "reranker"), role=role)
    log.info("Converting %s and checking it against the original.", source)
    return _convert(role, folder, stage, downloads)


def _convert(role: Role, folder: Path, stage: Path, downloads: Path) -> dict[str, Any]:
    from egoscout_export import encoders, generative, siglip, t5, whisper
    from egoscout_export.checkpoint import Checkpoint

    if role in ("text", "reranker"):
        return encoders.convert(folder, stage, reranker=role == "reranker")
    checkpoint = open_checkpoint(str(folder), downloads, role=role) if role == "policy" else Checkpoint(folder)
    if role == "image":
        return siglip.convert(checkpoint, stage)
    if role == "things":
        from egoscout_export import dino

        return dino.convert(checkpoint, stage)
    if role == "reader":
        return t5.convert(checkpoint, stage)
    if role == "speech":
        return whisper.convert(checkpoint, stage)
    if role == "vision":
        return generative.convert_vision(checkpoint, stage)
    small = sum(shard.stat().st_size for shard in checkpoint.folder.glob("*.safetensors")) < SMALL_POLICY_BYTES
    return generative.convert_policy(checkpoint, stage / files.LANGUAGE_MODEL, "q8_0" if small else "q4_k_m")
