"""Checking what callers of the public API pass."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from egoscout.errors import InputError
from egoscout.text import one_line

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

MAX_QUESTION_CHARACTERS = 2000
MAX_CHOICES = 26
MAX_RESULTS = 1000


def listed(paths: Paths) -> list[Path]:
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in named:  # As from a shell variable that is not set. It would mean the whole working folder.
        raise InputError("A path is empty. Name a file or folder.")
    return list(map(Path, named))


def checked_text(text: str, name: str) -> str:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"The {name} is over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it.")
    if not (text := one_line(text)):
        raise InputError(f"The {name} is empty. Write a few words, such as 'Where did I leave my keys?'")
    return text


def checked_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_RESULTS:
        raise InputError(f"The limit is {limit}. Give a number from 1 to {MAX_RESULTS}.")
    return limit


def checked_choices(choices: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(choices, str) or len(choices or ()) > MAX_CHOICES:
        raise InputError(f"Give the choices as a list of at most {MAX_CHOICES} texts.")
    return tuple(checked_text(str(choice), "choice") for choice in choices or ())
