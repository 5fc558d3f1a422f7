"""From the name of a model to its files on this machine."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from egoscout.errors import ModelError
from egoscout.models.files import Role
from egoscout_export import architectures
from egoscout_export.hub import Repository
from egoscout_export.staging import staged

if TYPE_CHECKING:
    from egoscout_export.checkpoint import Checkpoint

PUBLISHED_GRAPH = "onnx/model.onnx"
POOLING = "1_Pooling/config.json"


@contextmanager
def workshop(out: Path) -> Iterator[tuple[Path, Path]]:
    """A stage for `out`, and a folder for downloads, which are kept until they have served."""
    downloads = out.with_name(out.name + ".downloads")
    with staged(out) as stage:
        yield stage, downloads
    shutil.rmtree(downloads, ignore_errors=True)


def split_quant(source: str) -> tuple[str, str]:
    """A model's name, and the quantisation after its colon, if any, as llama.cpp and Ollama take them."""
    if Path(source).expanduser().exists():
        return source, ""
    found = re.fullmatch(r"(.+):([\w.-]*)", source)
    name, quant = found.groups() if found else (source, "")
    return _hub_id(name), "" if quant.lower() == "latest" else quant


def _hub_id(source: str) -> str:
    return re.sub(r"(?i)^(hf|huggingface)\.co/", "", source)


def locate(source: str, downloads: Path) -> Repository | Path:
    path = Path(source).expanduser()
    if not path.is_dir() and (path.exists() or source.startswith(("/", ".", "~"))):
        raise ModelError(f"{source} is not a folder. Name a checkpoint's folder or a Hub id.")
    return path if path.is_dir() else Repository(_hub_id(source), downloads)


def checkpoint_folder(origin: Repository | Path, *, graph_will_do: bool = False, role: Role | None = None) -> Path:
    """Refuses a model that cannot be converted for `role`, or else to a graph, before any weights are downloaded."""
    if isinstance(origin, Path):
        folder, has_graph = origin, (origin / PUBLISHED_GRAPH).is_file()
    else:
        top = [name for name in origin.files if "/" not in name]
        small = [name for name in top if name.endswith((".json", ".txt", ".model", ".jinja"))]
        folder, has_graph = origin.fetch([*small, *{POOLING} & {*origin.files}]), PUBLISHED_GRAPH in origin.files
    has_graph &= graph_will_do
    if role:
        architectures.require_convertible(role, folder, has_graph=has_graph)
    else:
        architectures.graph_role(architectures.read_json(folder / architectures.CONFIG))
    if isinstance(origin, Repository):
        origin.fetch([PUBLISHED_GRAPH] if has_graph else [name for name in top if name.endswith(".safetensors")])
    return folder


def open_checkpoint(source: str, downloads: Path, base: str | None = None, role: Role | None = None) -> "Checkpoint":
    """A model, or an adapter on its base. `role` is as for `checkpoint_folder`."""
    from egoscout_export import adapter
    from egoscout_export.checkpoint import Checkpoint

    folder = checkpoint_folder(locate(source, downloads), role=role)
    if not (folder / adapter.CONFIG).is_file():
        return Checkpoint(folder)
    lora = adapter.Adapter(folder)
    return Checkpoint(checkpoint_folder(locate(base or lora.base, downloads), role=role), lora)
