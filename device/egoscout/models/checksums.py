"""Telling whether a prepared model's files are whole. One prepared by an earlier release has no checksums."""

import hashlib
import json
from pathlib import Path

from egoscout.models import files

CHECKSUMS = "checksums.json"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def write_checksums(folder: Path) -> None:
    own = sorted(path for path in folder.iterdir() if path.is_file() and path.name != CHECKSUMS)
    listed = {path.name: {"bytes": path.stat().st_size, "sha256": sha256(path)} for path in own}
    (folder / CHECKSUMS).write_text(json.dumps(listed, indent=2), encoding="utf-8")


def has_checksums(folder: Path) -> bool:
    return (folder / CHECKSUMS).is_file()


def damaged_file(folder: Path, *, read_all: bool) -> Path | None:
    """A file that is missing or altered. Without `read_all` only sizes are compared, which is quick."""
    if not has_checksums(folder):
        is_ours = (folder / files.MANIFEST).is_file()
        return next(filter(_is_bad_json, sorted(folder.glob("[!.]*.json"))), None) if is_ours and read_all else None
    try:
        listed = json.loads((folder / CHECKSUMS).read_bytes())
        expected: list[tuple[Path, int, str]] = [
            (folder / name, facts["bytes"], facts["sha256"]) for name, facts in listed.items()
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        return folder / CHECKSUMS
    for path, size, digest in expected:
        if not path.is_file() or path.stat().st_size != size or (read_all and sha256(path) != digest):
            return path
    return None


def _is_bad_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return True
    return False
