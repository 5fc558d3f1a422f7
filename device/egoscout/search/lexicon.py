"""Where words occur before the time of asking, and how telling each is."""

import numpy as np

from egoscout.search.channels import rarity
from egoscout.store.library import Library
from egoscout.store.vectors import Times
from egoscout.time import Span


class Lexicon:
    def __init__(self, library: Library, horizon: float) -> None:
        self._texts, self._visible = library.texts, Span(end=horizon)
        self.keys = self._texts.count_keys(self._visible)
        self._times: dict[str, Times] = {}

    def times(self, term: str) -> Times:
        """In order. A model's captions are left out: they prove nothing."""
        if term not in self._times:
            rows = self._texts.mentions(term, self._visible)
            self._times[term] = np.sort(rows[rows[:, 3] == 0, 1])
        return self._times[term]

    def rarity(self, term: str) -> float:
        return rarity(self.keys, len(self.times(term)))
