"""Prepared models in one folder, for a machine with no network. Nothing here needs torch."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egoscout.config import Settings, is_endpoint
from egoscout.errors import InputError, ModelError
from egoscout.models import cache, files
from egoscout.models.checksums import damaged_file, has_checksums, sha256, write_checksums
from egoscout.models.files import ROLES, Role
from egoscout_export.staging import publish, staged

FORMAT = 1
CONTENTS = "bundle.json"
_NAME = r"[\w@-][\w.@-]*"


def used_sources(settings: Settings) -> dict[Role, str]:
    """The model of each role that these settings run on this machine."""
    sources: dict[Role, str] = {role: cache.resolved(role, getattr(settings.models, role)) for role in ROLES}
    if (policy := settings.ask.policy).lower() == "planner":
        del sources["policy"]
    elif policy.lower() != "model":
        sources["policy"] = policy
    return {role: source for role, source in sources.items() if not is_endpoint(source)}


def named_large_reader(settings: Settings) -> str:
    """What 'auto' picks depends on the machine, so only a large reader that is named goes into a bundle."""
    reader = settings.models.reader
    return reader if cache.is_large_reader(reader) and not is_endpoint(reader) else ""


def write_bundle(sources: Mapping[Role, str], models: Path, out: Path, large_reader: str = "") -> None:
    """A large reader's files are kept as a vision model's are."""
    wanted: list[tuple[Role, str]] = [("vision", large_reader)] if large_reader else []
    if out.exists():
        raise InputError(f"{out} exists, and is left as it is. Name a new folder.")
    entries = []
    with staged(out) as stage:
        for role, source in dict.fromkeys([*wanted, *sources.items()]):
            place, name = cache.prepared(role, source, models), cache.folder_name(source).lstrip(".")
            cache.require_whole(place, read_all=True)
            if (place / files.MANIFEST).is_file() and (precision := files.read_manifest(place).get("precision")):
                name = f"{name.removesuffix(f'-{precision}')}-{precision}"
            (folder := stage / role / name).mkdir(parents=True)
            for own, path in _files_of(role, place).items():
                shutil.copyfile(path, folder / own)
            if not (folder / files.MANIFEST).exists():
                manifest = {"role": role, "source": cache.identity(source)}
                (folder / files.MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
            entries.append(
                {"role": role, "name": name, "files": {path.name: sha256(path) for path in sorted(folder.iterdir())}}
            )
        (stage / CONTENTS).write_text(json.dumps({"format": FORMAT, "models": entries}, indent=2), encoding="utf-8")
        publish(stage, out)


def _files_of(role: Role, place: Path) -> dict[str, Path]:
    """A model that is one loose file is given the layout of a prepared folder."""
    if place.is_dir():
        return {path.name: path for path in place.iterdir() if path.is_file() and re.fullmatch(_NAME, path.name)}
    if role in ("text", "reranker"):
        return {files.ENCODER: place, files.TOKENIZER: place.with_name(files.TOKENIZER)}
    return {files.LANGUAGE_MODEL: place} | (
        {files.PROJECTOR: files.projector_beside(place)} if role == "vision" else {}
    )


def install_bundle(bundle: Path, models: Path) -> dict[Role, Path]:
    """Installs nothing unless every file is whole. A model that is already there is kept, unless it is damaged."""
    entries = _read_contents(bundle)
    for entry in entries:
        for name, digest in entry["files"].items():
            if not (path := bundle / entry["role"] / entry["name"] / name).is_file() or sha256(path) != digest:
                raise ModelError(f"{path} is missing or damaged, so nothing was installed. Copy the bundle again.")
    places = {entry["role"]: models / entry["role"] / entry["name"] for entry in entries}
    for entry in entries:
        if not _is_whole(place := models / entry["role"] / entry["name"], entry["files"]):
            with staged(place) as stage:
                for name in entry["files"]:
                    shutil.copyfile(bundle / entry["role"] / entry["name"] / name, stage / name)
                write_checksums(stage)
                shutil.rmtree(place, ignore_errors=True)
                publish(stage, place)
    return places


def _is_whole(place: Path, bundled: Mapping[str, str]) -> bool:
    """With no checksums of its own, it is compared with the bundle's copy, if the two have the same manifest."""
    if not (place / files.MANIFEST).is_file() or damaged_file(place, read_all=True):
        return False
    if has_checksums(place) or sha256(place / files.MANIFEST) != bundled.get(files.MANIFEST):
        return True
    return all((place / name).is_file() and sha256(place / name) == digest for name, digest in bundled.items())


def _read_contents(bundle: Path) -> list[dict[str, Any]]:
    try:
        contents = json.loads((bundle / CONTENTS).read_text(encoding="utf-8-sig"))
        if contents["format"] != FORMAT:
            raise InputError(f"{bundle} is a bundle of a later version. Upgrade egoscout.")
        entries = list(contents["models"])
        # The names become paths, so none may lead out of its folder.
        names = [name for entry in entries for name in (entry["name"], *entry["files"].keys())]
        if all(entry["role"] in ROLES for entry in entries) and all(re.fullmatch(_NAME, name) for name in names):
            return entries
    except FileNotFoundError as error:
        raise InputError(f"{bundle} has no {CONTENTS}. Name a folder that 'scout-export bundle' wrote.") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"{bundle / CONTENTS} is damaged. Copy the bundle again.")
