"""Which camera made a file, so that one wrong clock can be corrected for all of its files."""

import re
from collections.abc import Mapping
from pathlib import Path

from egoscout.media.gopro import is_gopro_name
from egoscout.text import one_line

_MAKES = ("com.apple.quicktime.make", "com.android.manufacturer", "make")
_MODELS = ("com.apple.quicktime.model", "com.android.model", "model")
_BY_NAME = {
    "Pixel": r"PXL_",
    "DJI": r"DJI_",
    "Insta360": r"(PRO_)?VID_\d{8}_\d{6}_\d\d_\d{3}",
    "Android": r"(VID_)?\d{8}_\d{6}",
    "Ray-Ban Meta": r".*_singular_display",
    "Axon": r"Axon_",
}


def maker(path: Path, tags: Mapping[str, str]) -> str:
    """The family whose rules the file follows, or nothing where that is unknown."""
    if re.match(r"H(D\d|\d\d)\.", tags.get("firmware", "")) or is_gopro_name(path):
        return "GoPro"
    named = next((name for name, pattern in _BY_NAME.items() if re.match(pattern, path.stem, re.IGNORECASE)), "")
    return named or ("Android" if "com.android.version" in tags else "")


def camera_name(path: Path, tags: Mapping[str, str]) -> str:
    make, model = (next((tags[key].strip() for key in keys if key in tags), "") for keys in (_MAKES, _MODELS))
    family = maker(path, tags)
    if family == "GoPro" and not model:
        make, model = family, tags.get("firmware", "").partition(".")[0]
    name = model if model.lower().startswith(make.lower()) else f"{make} {model}"
    return one_line(name)[:80] or family
