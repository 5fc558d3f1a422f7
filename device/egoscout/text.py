"""Text from outside, made fit to store and show."""

import re

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
"""Those that move a cursor, start a line, reverse the text or otherwise drive a terminal."""


def one_line(value: object) -> str:
    """JSON and file names can spell half a surrogate pair, which UTF-8 cannot."""
    return "" if value is None else " ".join(str(value).encode(errors="replace").decode().replace("\0", " ").split())


def printable(text: str) -> str:
    return CONTROL_CHARACTERS.sub(" ", text)
