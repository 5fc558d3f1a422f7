"""Where each role's model lies on disk. This is the one place that starts the export package."""

import hashlib
import logging
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from egoscout.config import is_endpoint
from egoscout.errors import ModelError
from egoscout.models import checksums, files
from egoscout.models.files import Role

log = logging.getLogger(__name__)

# It reads words where no large reader does. The verifier's weights are fitted to it.
SMALL_READER = "google/flan-t5-base"
_WEIGHT_SUFFIXES = (".gguf", ".onnx", ".bin", ".safetensors")
_SAMPLES = 16


def resolved(role: Role, setting: str) -> str:
    """The model that a role's setting names. For the reader that is the small one, which is always there."""
    if role == "reader" and (setting.lower() == "auto" or is_large_reader(setting)):
        return SMALL_READER
    return setting


def is_large_reader(setting: str) -> bool:
    """Whether `models.reader` names a vision-language model. Any other name is a T5's."""
    if (path := Path(setting).expanduser()).is_dir():
        return any(path.glob("*.gguf"))
    return is_endpoint(setting) or bool(re.search(r"(?i)gguf|\bvlm?\b|smolvlm", setting))


def identity(source: str) -> str:
    """The name stored with all that a model makes. A local model is known by its content, so it may move."""
    if is_endpoint(source):
        return re.sub(r"//[^/]*@", "//", source)
    path = Path(source).expanduser()
    if not path.exists():
        return source
    if (path / files.MANIFEST).is_file():
        origin = str(files.read_manifest(path, "source")["source"])
        if not Path(origin).is_absolute():
            return origin
    digest = hashlib.sha256()
    for weights in [path] if path.is_file() else sorted(p for p in path.iterdir() if p.suffix in _WEIGHT_SUFFIXES):
        with weights.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(weights.stat().st_size * sample // _SAMPLES)
                digest.update(file.read(4096))
    return f"{path.name}@{digest.hexdigest()[:12]}"


def folder_name(source: str) -> str:
    return re.sub(r"[^\w.@-]", "--", identity(source))


def is_missing(source: str) -> bool:
    """Whether it is written as a path, and nothing is there."""
    path = Path(source).expanduser()
    is_path = source.startswith(("/", ".", "~")) or path.suffix.lower() in _WEIGHT_SUFFIXES
    return is_path and not is_endpoint(source) and not path.exists()


def location(role: Role, source: str, cache: Path) -> Path:
    path = Path(source).expanduser()
    if path.exists() and files.runs_as_it_is(role, path):
        if path.is_file() and role in ("image", "speech", "reader"):
            raise ModelError(f"The {role} model is several files. Set models.{role} to their folder, not {path}.")
        return path
    if is_missing(source):
        raise ModelError(f"The {role} model {source} does not exist. Check the path.")
    return cache / role / folder_name(source)


def is_prepared(role: Role, source: str, cache: Path) -> bool:
    return files.runs_as_it_is(role, location(role, source, cache))


def prepared(role: Role, source: str, cache: Path) -> Path:
    """The model's file or folder, made first if need be. A child process makes it, so torch never loads here."""
    place = location(role, source, cache)
    if is_prepared(role, source, cache):
        require_whole(place, read_all=False)
    else:
        log.warning("Preparing the %s model, %s. This happens once.", role, source)
        make(role, source, place)
    return place


def require_whole(place: Path, *, read_all: bool) -> None:
    if file := checksums.damaged_file(place, read_all=read_all):
        raise ModelError(f"{file} is damaged or missing. {files.mending_advice(place)}")


def make(role: Role, source: str, place: Path, *, replace: bool = False) -> None:
    path = Path(source).expanduser()
    model = str(path.absolute()) if path.exists() else source
    run_export(["prepare", "--out", str(place), *["--replace"] * replace], [role, model])


def run_export(command: Sequence[str], arguments: Sequence[str]) -> None:
    """Runs a `scout-export` command with its options, and raises its reason if it fails.

    The child's input closes however this process is stopped, and the child then clears up and exits.
    """
    program = [sys.executable, "-m", "egoscout_export", "--stop-with-stdin"]
    line = [*program, *command, "--reason-on-stdout", "--", *arguments]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        said = child.stdout.read()
        child.wait()
    if child.returncode:
        stopped = f"Preparing {arguments[-1]} stopped with status {child.returncode}."
        mend = "Free some memory and run this again."
        if child.returncode == -signal.SIGILL:
            mend = "This processor refused an instruction. Rebuild llama.cpp as docs/install.md says."
        raise ModelError(said.strip().rpartition("\n")[2] or f"{stopped} {mend}")
