"""The layout of a prepared model's folder, shared by the export package, which writes it, and the back ends."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

from egoscout.errors import ModelError, first_line
from egoscout.models.interfaces import TURN_FORMATS, Style

Role = Literal["image", "text", "reranker", "reader", "speech", "vision", "policy", "voices", "things"]
ROLES: tuple[Role, ...] = get_args(Role)

MANIFEST = "manifest.json"
IMAGE_TOWER = "image.onnx"
GLANCE_TOWER = "glance.onnx"
"""The image tower on fewer tokens. A folder need not have one."""
IMAGE_REVISION = 2
"""In an image model's manifest. An older folder works, but is slower than it would be if it were prepared again."""
TEXT_TOWER = "text.onnx"
SENTENCE_PIECES = "tokenizer.model"
ENCODER = POLICY_GRAPH = "model.onnx"
SEGMENTER, VOICE_ENCODER = "segmenter.onnx", "voice.onnx"
VOCABULARY = "vocabulary.bin"
"""Beside a policy's graph: a GGUF file with its tokenizer and chat template, and no weights."""
TOKENIZER = "tokenizer.json"
LANGUAGE_MODEL = "model.gguf"
PROJECTOR = "mmproj.gguf"
CTRANSLATE_WEIGHTS = "model.bin"
POLICY_CARD = "egoscout.json"
"""Lies beside a trained checkpoint and holds its `turn_format` and `style`, which an export carries along."""
GGUF_TURN_FORMAT, GGUF_STYLE = "egoscout.turn_format", "egoscout.style"


def mending_advice(path: Path, if_not_prepared: str = "Replace or delete it.") -> str:
    """What to do about a model's file or folder that does not load."""
    is_prepared = (path / MANIFEST).is_file() or (path.parent / MANIFEST).is_file()
    return "Run 'scout models prepare' to mend it." if is_prepared else if_not_prepared


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Turns any failure to read a model's file into one line."""
    try:
        yield
    except Exception as error:  # The tokenizers package raises nothing narrower.
        raise ModelError(f"Cannot load {path}: {first_line(error)}. {mending_advice(path)}") from error


def read_manifest(folder: Path, *needed: str) -> dict[str, Any]:
    with loading(folder / MANIFEST):
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        if lacking := [name for name in needed if name not in manifest]:
            raise ValueError(f"it has no '{lacking[0]}'")
    return manifest


def checked_style(turn_format: object, style: object, origin: Path) -> Style:
    for known, its_format in TURN_FORMATS.items():
        if (known, str(its_format)) == (style, str(turn_format)):
            return known
    raise ModelError(f"{origin} was trained on turns that this version does not know. Upgrade egoscout.")


def runs_as_it_is(role: Role, path: Path) -> bool:
    """Whether a local file or folder needs no preparing."""
    if path.is_file() or (path / MANIFEST).is_file():
        return True
    return role in ("speech", "reader") and (path / CTRANSLATE_WEIGHTS).is_file()


def present_for(name: str) -> str:
    """The output that continues this input of a KV cache, by optimum's names. Empty for any other input."""
    return name.replace("past_key_values.", "present.") if name.startswith("past_key_values.") else ""


def gguf_in(path: Path) -> Path:
    return path if path.is_file() else path / LANGUAGE_MODEL


def projector_beside(model: Path) -> Path:
    """The image projector that goes with a GGUF file: of several, the one whose name shares most with it."""
    parts = set(model.stem.lower().split("-"))
    candidates = sorted(model.parent.glob("*mmproj*.gguf"))
    if not candidates:
        advice = mending_advice(model, "Put the model's mmproj*.gguf file in the same folder.")
        raise ModelError(f"No projector lies beside {model}. {advice}")
    return max(candidates, key=lambda path: len(parts & set(path.stem.lower().split("-"))))
