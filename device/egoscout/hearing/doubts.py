"""The words of a line that may be misheard."""

import re

from egoscout.hearing.fitted import fitted
from egoscout.store.texts import StoredLine


def doubtful_places(line: StoredLine) -> list[tuple[int, int]]:
    """Where each starts and ends in the line's text, without its punctuation."""
    words = line.words
    whole = "".join(word.text for word in words)
    places, at = [], len(whole.lstrip()) - len(whole)
    for word in words:
        if word.confidence < fitted().doubtful and (letters := re.search(r"\w(?:.*\w)?", word.text)):
            places.append((at + letters.start(), at + letters.end()))
        at += len(word.text)
    return places
