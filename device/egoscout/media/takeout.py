"""The JSON sidecars in which Google Takeout keeps the time that a photo or video was taken."""

import json
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path

from egoscout.media.clock_readings import FIRST_PLAUSIBLE_YEAR, Reading
from egoscout.media.suffixes import PHOTO_SUFFIXES, VIDEO_SUFFIXES

_LARGEST_BYTES = 1 << 20
# Takeout cuts a sidecar's name after about 46 characters, wherever that falls.
_CUT_LENGTHS = range(51, 39, -1)
_COPY_NUMBER = re.compile(r"\(\d+\)$")
# An edited copy shares its original's sidecar. The word is in the account's language.
_EDITED = re.compile(
    r"-(?:edit(?:ed?)?|bearbeitet|bewerkt|modifié|modificato|editado|editat|ha editado|edytowane|redigerad|redigeret"
    r"|redigert|muokattu|upraveno|измененный|изменено|編集済み|已修改|已編輯|수정됨)(?=(?:\(\d+\))?$)"
)

_ByName = dict[str, list[tuple[str, str]]]
"""For the name of a photo or video, perhaps cut short: each sidecar's copy number, such as "(1)", and its file name."""


@dataclass(frozen=True)
class _Sidecar:
    name: str
    title: str
    taken: datetime
    is_upload_time: bool


def time_in_sidecar(path: Path) -> Reading | None:
    found = _sidecar_of(path, _sidecars_in(path.parent))
    if not found or found.taken.year < FIRST_PLAUSIBLE_YEAR:
        return None
    doubt = "its Takeout sidecar gives only the time that it was uploaded" if found.is_upload_time else ""
    return Reading(found.taken, "sidecar", doubt)


def sidecars_among(folder: Path, names: list[str]) -> set[str]:
    """Those of a folder's files that date another."""
    by_name = _by_name(names)
    return {found.name for name in names if by_name and (found := _sidecar_of(folder / name, by_name))}


def _sidecars_in(folder: Path) -> _ByName:
    try:
        changed = folder.stat().st_mtime
        # File times are coarse, so a folder that has just changed can change again unnoticed.
        return _listed(folder, changed if time.time() - changed > 2 else time.time())
    except OSError:
        return {}


@lru_cache(maxsize=4)
def _listed(folder: Path, _changed: float) -> _ByName:
    """A year's folder holds thousands of files, each of which asks."""
    return _by_name(os.listdir(folder))  # noqa: PTH208


def _by_name(names: Iterable[str]) -> _ByName:
    found: _ByName = {}
    for name in sorted(name for name in names if name.lower().endswith(".json")):
        described, number = _numbered(_folded(name).removesuffix(".json"))
        before, dot, last = described.rpartition(".")
        if dot and "supplemental-metadata".startswith(last):
            described = before
        found.setdefault(described, []).append((number, name))
    return found


def _sidecar_of(path: Path, by_name: _ByName) -> _Sidecar | None:
    if not by_name or (suffix := path.suffix.lower()) not in PHOTO_SUFFIXES + VIDEO_SUFFIXES:
        return None
    own = _folded(path.stem)
    unedited = _EDITED.sub("", own)
    # The sidecar of photo(1).jpg is photo.jpg(1).json. The video of a live photo has only the photo's.
    suffixes = [suffix, "", *(PHOTO_SUFFIXES if suffix in VIDEO_SUFFIXES else ())]
    for stem, number in dict.fromkeys([(own, ""), _numbered(own), (unedited, ""), _numbered(unedited)]):
        for name in (stem + each for each in suffixes):
            if found := next(_candidates(path.parent, by_name, name, stem, number), None):
                return found
    return None


def _candidates(folder: Path, by_name: _ByName, name: str, stem: str, number: str) -> Iterator[_Sidecar]:
    yield from filter(None, (_read(folder / file) for its, file in by_name.get(name, ()) if its == number))
    # Names that are cut alike are numbered as copies are, so only the title inside tells their sidecars apart.
    cut = [each for length in _CUT_LENGTHS if length < len(name) for each in by_name.get(name[:length], ())]
    for its, file in sorted(cut, key=lambda each: each[0] != number):
        found = _read(folder / file)
        if found and (_letters(found.title).startswith(_letters(stem)) if found.title else its == number):
            yield found


def _read(path: Path) -> _Sidecar | None:
    """None for any other JSON file, or a damaged one."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            return None
        record = json.loads(path.read_bytes())
        taken = int(record["photoTakenTime"]["timestamp"])
        uploaded = int((record.get("creationTime") or {}).get("timestamp", 0))
        moment = datetime.fromtimestamp(taken, timezone.utc)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        return None
    return _Sidecar(path.name, str(record.get("title", "")), moment, is_upload_time=taken == uploaded)


def _numbered(stem: str) -> tuple[str, str]:
    return (stem[: found.start()], found[0]) if (found := _COPY_NUMBER.search(stem)) else (stem, "")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _letters(name: str) -> str:
    """Takeout replaces some punctuation in a file's name, but not in its title."""
    return re.sub(r"[\W_]", "", _folded(name))
