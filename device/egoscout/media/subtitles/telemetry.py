"""Drones, dashcams and goggles write their instruments' readings as subtitles."""

import re
from collections import Counter
from collections.abc import Sequence

from egoscout.media.subtitles.cues import Cue

SAMPLE_CUES = 300

_MOST = 0.8
_READING = re.compile(
    r"(?<!\d)\d{1,4}[-/.]\d\d?[-/.]\d{2,4}"  # A date.
    r"|\d\d?:\d\d:\d\d"
    r"|\d\.\d(?=\d{3})|(?<=\.\d)\d{3,}"  # A decimal as exact as a position, which counts twice.
    r"|\d\.\d"
    r"|(?<=[^\W\d])\"? ?[:=(] ?[-+]?(?=\d)"  # A name with a value.
    r"|\d ?(?:[°%]|(?i:[a-z]{1,2}/[hs]|[km]ph|[bd]pm|rpm|dbm?)\b)"
    r"|(?<=\d)[^\W\d]{1,4}\b|(?<=\d),(?=-?\d)"  # A unit with no space before it, or columns of numbers.
)


def is_telemetry(cues: Sequence[Cue]) -> bool:
    """Whether most cues are full of readings, or are one form filled in again and again."""
    cues = [cue for cue in cues if cue.rows]
    texts = [" ".join(row.text for row in cue.rows)[:1000] for cue in cues]
    counts = [_readings_in(text) for text in texts]
    if texts and sum(count >= 4 for count in counts) >= _MOST * len(texts):
        return True
    forms = Counter(re.sub(r"[^\s,]*\d[^\s,]*", "0", text) for text, count in zip(texts, counts, strict=True) if count)
    filled_in = sum(uses for _, uses in forms.most_common(5) if uses > 1)
    # People also read out numbers, but not one in every second.
    dense = sum(count >= 2 or cue.end - cue.start <= 1.01 for count, cue in zip(counts, cues, strict=True))
    return bool(texts) and min(filled_in, dense) >= _MOST * len(texts)


def _readings_in(text: str) -> int:
    """None are counted where they are part of a sentence."""
    readings = len(_READING.findall(text))
    words = "".join("w" if word.isalpha() and word[1:].islower() else " " for word in re.split(r"[,.!?']? ", text))
    in_phrases = sum(map(len, re.findall("w{3,}", words)))
    unspaced = sum(map(len, re.findall(r"[\u0600-\u1fff\u3040-\ud7af]{3,}", text))) / 2
    is_sentence = bool(re.search(r"[^\W\d]{2}[.!?]$", text))
    return readings if readings > 1.5 * (in_phrases + unspaced) + 4 * is_sentence else 0
