"""The saved answers of a library of format 2, which kept them in a file beside the database."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from egoscout.store.answers import SavedAnswers

log = logging.getLogger(__name__)

ANSWERS_FILE = "answers.json"
UNREAD_FILE = "answers.unread.json"
_OPENING = '{"id": '


def take_in(file: Path, answers: SavedAnswers) -> str:
    """Adds every answer that is whole, and returns the text of any that are damaged."""
    text, unread = file.read_text(encoding="ascii", errors="replace"), ""
    position = 0
    while position < len(text):
        if text[position] in "[], \n":
            position += 1
            continue
        try:
            record, end = json.JSONDecoder().raw_decode(text, position)
            answers.add(record)
        except (ValueError, KeyError, TypeError, RecursionError):
            end = len(text)
            with suppress(ValueError):
                end = text.index(_OPENING, position + 1)
            unread += text[position:end]
        position = end
    if not unread and not text.rstrip().endswith("]"):
        log.warning("%s is cut short. Every answer in it could be read.", file)
    return unread
