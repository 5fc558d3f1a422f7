"""Who a speaker is: the wearer, someone whom a question names, or a voice from a loudspeaker."""

import re
from collections import Counter
from collections.abc import Sequence

from egoscout.search.words import content_words
from egoscout.store.people import OWNER_WORDS
from egoscout.store.texts import StoredLine

WEARER = "i"
# As an exported timeline has them. Either may be the wearer.
_NO_NAME = r"someone|voice \d+"
_TITLES = frozenset({"dr", "mr", "mrs", "ms", "miss", "prof"})
_BROADCAST = r"\b(?:tv|television|telly|radio|podcast|video|youtube|film|movie|advert\w*|audiobook|news\w*|presenter)\b"
# Enough lines to tell a speaker whom the captions never name from one whom they have not named yet.
LEAST_LINES_SPOKEN, LINES_PER_MENTION = 20, 50


def infer_wearer(lines: Sequence[StoredLine]) -> str | None:
    """Captions call the wearer "I", so the wearer is the frequent speaker whom they hardly ever name."""
    spoke = Counter(line.speaker.lower() for line in lines if line.speaker)
    captions = [line.text for line in lines if line.kind == "caption"]
    named = Counter(word for text in captions for word in content_words(text))
    if not any(named[name] for name in spoke) or not any(text.startswith("I ") for text in captions):
        return None
    frequent = (name for name, count in spoke.most_common(3) if count >= LEAST_LINES_SPOKEN)
    return next((name for name in frequent if named[name] < spoke[name] / LINES_PER_MENTION), None)


def names_of(speaker: str | None, wearer: str | None) -> set[str]:
    """The words by which a question may call a speaker: "Dr Amara Okafor" answers to Amara and to Okafor.

    "Anna's son" does not answer to Anna.
    """
    if not speaker or re.fullmatch(_NO_NAME, speaker, re.IGNORECASE):
        return set()
    if speaker.lower() in (*OWNER_WORDS, wearer):
        return {WEARER}
    return (
        set(re.findall(r"\w+", re.sub(r"\w+['\u2019]s\b", "", speaker.lower()) or speaker.lower())) - _TITLES - {"the"}
    )


def words_for_people(text: str) -> set[str]:
    """All its words, with the wearer's pronouns as one."""
    words = set(re.findall(r"\w+", text.lower()))
    return (words | {WEARER}) if words & {"me", "my", "myself"} else words


def is_broadcast(speaker: str | None) -> bool:
    return bool(re.search(_BROADCAST, speaker or "", re.IGNORECASE))
