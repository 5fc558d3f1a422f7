"""The names of things."""

import re
import unicodedata


def bare_name(name: str) -> str:
    """As it is shown: without a leading "my" or "the"."""
    return re.sub(r"(?i)^(?:my|the|our) ", "", " ".join(name.split()))


def plain_name(name: str) -> str:
    """As it is matched: whatever its case and spacing."""
    folded = unicodedata.normalize("NFKC", bare_name(name)).casefold().replace("\u2019", "'")
    return re.sub(r"[ -]", "", folded)
