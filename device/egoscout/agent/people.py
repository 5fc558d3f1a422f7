"""Who took part in a moment, from speakers' names and the names in captions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from egoscout.search.words import content_words
from egoscout.store.texts import StoredLine

WEARER = "me"
REACH_SECONDS = 30
# A caption says who did a thing; speech only says who was there. The wearer is in every moment, so counts for less.
CAPTION_WEIGHT, WEARER_WEIGHT = 3, 0.5


def infer_wearer(lines: Sequence[StoredLine]) -> str | None:
    """Captions call the wearer "I", so the wearer is the frequent speaker whom they hardly ever name."""
    spoke = Counter(line.speaker.lower() for line in lines if line.speaker)
    named = Counter(word for line in lines if line.kind == "caption" for word in content_words(line.text))
    if not any(named[name] for name in spoke):
        return None
    return next((name for name, count in spoke.most_common(3) if count >= 20 and named[name] < count / 50), None)


def names_in(text: str, wearer: str | None) -> set[str]:
    names = {WEARER if word == wearer else word for word in content_words(text)}
    return names | {WEARER} if re.search(r"(?i)\b(i|me|myself)\b", text) else names


def presence(
    lines: Sequence[StoredLine],
    at: float,
    names: set[str],
    wearer: str | None,
    relevance: Callable[[StoredLine], float],
) -> dict[str, float]:
    """Each name's share of a moment. Near lines count for more, as do those that bear on the question."""
    weights: dict[str, float] = defaultdict(float)
    for line in lines:
        near, bearing = math.exp(-abs(line.start - at) / REACH_SECONDS), relevance(line)
        if line.kind == "speech":
            for name in names_in(line.speaker or "", wearer):
                weights[name] += near * (1 + bearing)
        elif named := names.intersection(content_words(line.text)):
            for name in named:
                weights[name] += near * (1 + bearing) * CAPTION_WEIGHT
        elif line.kind == "caption":
            weights[WEARER] += near * bearing * CAPTION_WEIGHT
    weights[WEARER] *= WEARER_WEIGHT
    total = sum(weights.values()) or 1
    return {name: weight / total for name, weight in weights.items() if weight}
