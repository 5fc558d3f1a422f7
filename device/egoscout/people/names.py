"""Reading the labels and names that an owner types."""

import re
import unicodedata

from egoscout.errors import InputError
from egoscout.store.people import OWNER, OWNER_WORDS
from egoscout.text import one_line, printable

SOMEONE = "someone"
"""Stands for a speaker who is not known."""
MAX_NAME_CHARACTERS = 80


def voice_in(label: str) -> int | None:
    """ "Voice 12", "voice12", "v12" and "12" are the same voice."""
    found = re.fullmatch(r"(?i)(?:voice|v)?[\s_#-]*([0-9]{1,15})", label.strip())
    return int(found[1]) if found else None


def as_stored(name: str) -> str:
    name = unicodedata.normalize("NFC", one_line(printable(name))).replace("\u2019", "'")
    return OWNER if name.casefold() in OWNER_WORDS else SOMEONE if name.casefold() == SOMEONE else name


def checked_name(name: str) -> str:
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(f"The name is over {MAX_NAME_CHARACTERS} characters. Shorten it.")
    if not (name := as_stored(name)):
        raise InputError(f"The name is empty. Give one such as 'Anna' or 'the nurse', or '{SOMEONE}' for none.")
    if voice_in(name) is not None:
        raise InputError(f"'{name}' is a voice's label. Give the label first, and then a name such as 'Anna'.")
    return name


def answers_to(speaker: str, name: str) -> bool:
    """ "Dr Amara Okafor" answers to "amara", and "the nurse" to "Nurse", but "Anna's son" not to "Anna"."""
    own, wanted = (set(re.findall(r"\w+(?:'s\b)?", as_stored(text).casefold())) - {"the"} for text in (speaker, name))
    return bool(wanted) and wanted <= own
