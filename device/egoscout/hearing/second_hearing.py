"""Hearing one line again, by itself, and what that says of each of its words."""

import math
import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from egoscout.arrays import Floats
from egoscout.heard import Word, text_of
from egoscout.models.interfaces import Utterance
from egoscout.time import Span

# The sound runs this far past the line, so that no word is cut, and words count this far outside it.
MARGIN_SECONDS, SLACK_SECONDS = 1.0, 0.3


def heard_again(
    line: Span, bounds: Span, read: Callable[[Span], Floats], transcribe: Callable[[Floats], list[Utterance]]
) -> str:
    """What is said in `line`. No sound outside `bounds` is read."""
    around, own = line.widened(MARGIN_SECONDS).within(bounds), line.widened(SLACK_SECONDS)
    heard = [each.shifted(around.start) for each in transcribe(read(around))]
    words = (word for each in heard for word in each.words or [Word(each.start, each.end, f" {each.text}", 1)])
    return text_of(word for word in words if own.start <= word.middle <= own.end)


def signs_of(words: Sequence[Word], again: str | None) -> list[dict[str, float]]:
    """For each word, the features by which the verifier judges it. `again` is None if it was heard only once."""
    first, second = [_bare(word.text) for word in words], [_bare(word) for word in (again or "").split()]
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    repeated = {index for block in blocks for index in range(block.a, block.a + block.size)}
    return [
        {
            "bias": 1,
            "confidence": math.log((word.confidence + 0.02) / (1.02 - word.confidence)),
            "heard the same": again is not None and index in repeated,
            "heard otherwise": again is not None and index not in repeated,
        }
        for index, word in enumerate(words)
    ]


def _bare(word: str) -> str:
    return re.sub(r"\W", "", word.casefold())
