"""Telling from their names which of a repository's GGUF files are the model, and in which quantisation."""

import re
from pathlib import PurePosixPath

from egoscout.errors import ModelError

_QUANT = re.compile(
    r"(?<![a-z0-9])(?:ud-)?(?:[it]?q\d(?:_(?:\d+|[a-z]|nl|xx?[sml]))*"
    r"|(?:b?f|fp)(?:16|32)|(?:mx|nv)fp4(?:_moe)?)(?![a-z0-9])"
)
_PART = re.compile(r"-\d+-of-\d+\.gguf$")
# Small models that guess ahead for the real one, and other files that are no model by themselves.
_COMPANION = re.compile(r"(?<![a-z0-9])(?:mtp|drafts?|drafter|dflash|dspark|eagle3?|lora|vocab)(?![a-z0-9])")


def quant_of(name: str) -> str:
    """In lower case, and empty if the name states none."""
    path = PurePosixPath(name.lower())
    return str((_QUANT.findall(path.name) or _QUANT.findall(str(path.parent)) or [""])[-1])


def models_in(listing: list[str]) -> list[str]:
    """Those at the top come first."""
    names = [name for name in _ggufs(listing) if "mmproj" not in name.lower() and not _is_companion(name)]
    # Real models have such words within their names too, but then all of a repository's have.
    plain = [name for name in names if not _COMPANION.search(name.lower())]
    if plain or any(name.endswith(".safetensors") for name in listing):
        names = plain
    if top := [name for name in names if "/" not in name]:
        # Beside these, only a folder named for a quantisation holds the same model.
        return top + [name for name in names if _QUANT.fullmatch(name.lower().rpartition("/")[0])]
    return names


def choose_model(names: list[str], preferred: tuple[str, ...], quant: str = "") -> str:
    """Of what `models_in` gives: the one in `quant`, or else the most preferred."""
    if not (whole := [name for name in names if not _PART.search(name)]):
        raise ModelError("This model is published only in parts. Join them with llama-gguf-split, and name the file.")
    if not quant:
        return _preferred(whole, preferred)
    for spelling in (quant.lower(), f"ud-{quant.lower()}"):
        for name in whole:
            if quant_of(name) == spelling:
                return name
    offered = ", ".join(sorted({quant_of(name).upper() for name in whole} - {""}))
    mend = f"Name one of {offered}." if offered else "Name it without the colon."
    raise ModelError(f"This model is not published as one file in {quant}. {mend}")


def choose_projector(listing: list[str]) -> str:
    """Empty if there is none."""
    names = [name for name in _ggufs(listing) if "mmproj" in name.lower() and not _PART.search(name)]
    return _preferred(names, ("f16", "fp16", "q8_0", "bf16")) if names else ""


def _ggufs(listing: list[str]) -> list[str]:
    """Without hidden files, such as those that macOS leaves beside each real one."""
    return [name for name in listing if name.endswith(".gguf") and not PurePosixPath(name).name.startswith(".")]


def _is_companion(name: str) -> bool:
    """A quantised model may be named for the importance matrix that it was made with."""
    is_matrix = "imatrix" in name.lower() and (not quant_of(name) or name.lower().endswith(".imatrix.gguf"))
    return is_matrix or any(map(_COMPANION.match, name.lower().split("/")))


def _preferred(names: list[str], quants: tuple[str, ...]) -> str:
    names = [name for name in names if "/" not in name] or names
    return next((name for quant in quants for name in names if quant_of(name) == quant), names[0])
