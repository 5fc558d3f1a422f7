"""From a model's name to a checked folder that appears whole or not at all."""

import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.files import Role
from egoscout.models.interfaces import Message
from egoscout_export import ready_made
from egoscout_export.conversations import read_conversations
from egoscout_export.hub import InterruptedDownloadError, Repository
from egoscout_export.staging import publish, staged

if TYPE_CHECKING:
    from egoscout_export.checkpoint import Checkpoint

log = logging.getLogger(__name__)

# Below this size four bits cost too much accuracy and save little.
SMALL_POLICY_BYTES = 1.5e9
CHECKED_TRAJECTORIES = 20


def prepare(role: Role, source: str, out: Path) -> None:
    """Does nothing where `out` is already prepared. Downloads are kept until they have served."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(out.name + ".lock")):
        if (out / files.MANIFEST).is_file():
            return
        if out.exists() and any(out.iterdir()):
            raise ModelError(f"{out} holds other files. Delete it, or name a new folder.")
        with _workshop(out) as (stage, downloads):
            manifest = {"role": role, "source": source} | _build(role, source, stage, downloads)
            (stage / files.MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
            publish(stage, out)


def export_gguf(
    source: str, quant: str, out: Path, base: str | None = None, trajectories: Path | None = None
) -> dict[str, Any]:
    from egoscout_export.generative import convert_policy

    if out.is_dir():
        raise ModelError(f"{out} is a folder. Give --out a file name ending in .gguf.")
    conversations = read_conversations(trajectories, CHECKED_TRAJECTORIES) if trajectories else None
    with _workshop(out) as (stage, downloads):
        checkpoint = policy_checkpoint(source, downloads, base)
        report = convert_policy(checkpoint, stage / out.name, quant)
        if conversations:
            report["parity"], faults = _parity(stage / out.name, checkpoint, conversations)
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
    conversations = read_conversations(trajectories, count)
    with tempfile.TemporaryDirectory() as downloads:
        return _parity(file, policy_checkpoint(source, Path(downloads), base), conversations)


def _parity(
    file: Path, checkpoint: "Checkpoint", conversations: list[list[Message]]
) -> tuple[dict[str, Any], list[str]]:
    from egoscout_export import parity

    found = parity.compare(file, parity.Original(checkpoint), conversations)
    return asdict(found), found.faults(is_trained=bool(checkpoint.card))


def policy_checkpoint(source: str, downloads: Path, base: str | None = None) -> "Checkpoint":
    """A model, or an adapter on its base."""
    from egoscout_export import adapter
    from egoscout_export.checkpoint import Checkpoint

    folder = _checkpoint_folder("policy", _locate(source, downloads))
    if not (folder / adapter.CONFIG).is_file():
        return Checkpoint(folder)
    lora = adapter.Adapter(folder)
    return Checkpoint(_checkpoint_folder("policy", _locate(base or lora.base, downloads)), lora)


@contextmanager
def _workshop(out: Path) -> Iterator[tuple[Path, Path]]:
    downloads = out.with_name(out.name + ".downloads")
    with staged(out) as stage:
        yield stage, downloads
    shutil.rmtree(downloads, ignore_errors=True)


def _locate(source: str, downloads: Path) -> Repository | Path:
    path = Path(source).expanduser()
    return path if path.is_dir() else Repository(source, downloads)


def _build(role: Role, source: str, stage: Path, downloads: Path) -> dict[str, Any]:
    if twin := ready_made.TWINS.get(source):
        try:
            return _build(role, twin, stage, downloads)
        except InterruptedDownloadError:
            raise  # Resuming it later beats starting the larger download of the original now.
        except ModelError:
            log.info("The ready-made %s is not available, so the original is converted.", twin)
            for leftover in stage.iterdir():
                leftover.unlink()
    origin = _locate(source, downloads)
    listing = [path.name for path in origin.iterdir()] if isinstance(origin, Path) else origin.files
    if chosen := ready_made.pick(role, sorted(listing)):
        ready_made.install(role, origin, chosen, stage)
        return {"ready_made": source}
    folder = _checkpoint_folder(role, origin)
    log.info("Converting %s and checking it against the original.", source)
    return _convert(role, folder, stage, downloads)


def _checkpoint_folder(role: Role, origin: Repository | Path) -> Path:
    if isinstance(origin, Path):
        return origin
    from egoscout_export.encoders import POOLING, PUBLISHED_GRAPH

    has_graph = role in ("text", "reranker") and PUBLISHED_GRAPH in origin.files
    endings = (".json", ".txt", ".model", ".jinja", *(() if has_graph else (".safetensors",)))
    extras = (POOLING, PUBLISHED_GRAPH) if has_graph else (POOLING,)
    return origin.fetch(name for name in origin.files if name in extras or ("/" not in name and name.endswith(endings)))


def _convert(role: Role, folder: Path, stage: Path, downloads: Path) -> dict[str, Any]:
    from egoscout_export import encoders, generative, siglip, whisper
    from egoscout_export.checkpoint import Checkpoint

    if role in ("text", "reranker"):
        return encoders.convert(folder, stage, reranker=role == "reranker")
    checkpoint = policy_checkpoint(str(folder), downloads) if role == "policy" else Checkpoint(folder)
    if role == "image":
        return siglip.convert(checkpoint, stage)
    if role == "speech":
        return whisper.convert(checkpoint, stage)
    if role == "vision":
        return generative.convert_vision(checkpoint, stage)
    small = sum(shard.stat().st_size for shard in checkpoint.folder.glob("*.safetensors")) < SMALL_POLICY_BYTES
    return generative.convert_policy(checkpoint, stage / files.LANGUAGE_MODEL, "q8_0" if small else "q4_k_m")
