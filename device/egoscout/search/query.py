"""A search text and its vectors, each computed when first needed."""

import re
from functools import cached_property
from typing import Literal

from egoscout.arrays import Floats
from egoscout.models.model_loader import Models
from egoscout.search.words import terms

Order = Literal["first", "last"] | None


def read_order(text: str) -> Order:
    """Whether the text asks for the earliest or the latest of several matches."""
    if re.search(r"(?i)\b(first(?! (floor|aid|class|name))|originally|earliest|initially)\b", text):
        return "first"
    return "last" if re.search(r"(?i)\b(last|latest|most recent(ly)?|leave|left(?! (of|side|hand)))\b", text) else None


class Query:
    def __init__(self, text: str, models: Models) -> None:
        self.text, self._models = text, models
        self.terms = terms(text)

    def _wordings(self) -> list[str]:
        # A question's grammar pulls its vector towards other questions; its bare content words pull it back.
        return list(dict.fromkeys([self.text, " ".join(self.terms) or self.text]))

    @cached_property
    def text_vectors(self) -> Floats:
        return self._models.text.embed_texts(self._wordings())

    @cached_property
    def image_vectors(self) -> Floats:
        return self._models.image.embed_texts(self._wordings())
