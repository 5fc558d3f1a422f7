"""A user's text file, as numbered lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from egoscout.errors import UnreadableFileError

MAX_MEGABYTES = 1000

_WESTERN = "windows-1252"
# A Windows file that was converted for Windows again ends its lines with CR CR LF.
_LINE = re.compile(r"([^\r\n]*)(?:\r{0,2}\n|\r|\Z)")


def numbered_lines(path: Path, max_megabytes: int = MAX_MEGABYTES) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(_LINE.finditer(_decoded(path, max_megabytes)[0]), 1):
        # Files that were joined have a byte order mark where each began, and a card pads a cut file with zeros.
        yield number, line[1].strip("\ufeff\0\x1a").strip()


def remarks_on_encoding(path: Path) -> tuple[str, ...]:
    """Nothing in a file tells Windows-1252 from the code pages of other languages."""
    if _decoded(path, MAX_MEGABYTES)[1] == _WESTERN:
        return ("it was read as Windows-1252 (Western) text. If its letters look wrong, save it as UTF-8",)
    return ()


def _decoded(path: Path, max_megabytes: int) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most commands read no text file.

    try:
        if path.stat().st_size > max_megabytes * 10**6:
            raise UnreadableFileError(f"it is over {max_megabytes:,} MB. Split it")
        content = path.read_bytes()
    except OSError as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror}). Check the path") from error
    # Statistical detectors misread short files. This tries the byte order mark, then these in order.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", _WESTERN])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if not encoding.startswith(("utf-", _WESTERN)) or (text and decoded.contains_replacement_characters):
        raise UnreadableFileError("it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8")
    if "\0" in text[:2]:
        raise UnreadableFileError("it is not text, or is UTF-16 with no byte order mark. Save it as UTF-8")
    return text, encoding
