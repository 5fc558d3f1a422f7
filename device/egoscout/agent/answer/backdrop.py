"""How well the rest of the library's frames fit the question. A cosine means little without that."""

from datetime import date, datetime
from functools import cached_property

import numpy as np

from egoscout.agent.question.inquiry import Inquiry
from egoscout.search.channels import VIEW_EVEN, VIEW_STEP
from egoscout.search.query import Query
from egoscout.search.searcher import VIEW_GAP_SECONDS, Searcher

# The usual frame is the tenth best, or a tenth of the way down, so that a thing seen every day still stands out.
_USUAL_PLACE, _USUAL_SHARE = 10, 0.1


class Backdrop:
    def __init__(self, searcher: Searcher, inquiry: Inquiry, query: Query) -> None:
        self._searcher, self._inquiry, self._query = searcher, inquiry, query

    @property
    def best(self) -> float:
        return self._moments[0][1] if self._moments else -1

    @cached_property
    def usual(self) -> float:
        cosines = [cosine for _, cosine in self._moments]
        if len(cosines) < _USUAL_PLACE:
            # All of so little footage may show the very thing.
            return min([*cosines, VIEW_EVEN])
        return cosines[max(_USUAL_PLACE, int(_USUAL_SHARE * len(cosines))) - 1]

    def standing_of(self, cosine: float) -> float:
        """How far a frame stands out. A thing that is nearly always in view lifts the usual frame instead."""
        return max(cosine - self.usual, self.usual - VIEW_EVEN)

    @cached_property
    def days(self) -> dict[date, float]:
        """Each day's best cosine."""
        return {self.day_of(at): cosine for at, cosine in reversed(self._moments)}

    def day_of(self, at: float) -> date:
        return datetime.fromtimestamp(at, self._inquiry.now.tzinfo).date()

    @cached_property
    def _moments(self) -> list[tuple[float, float]]:
        """The time and cosine of each moment's best frame, best first."""
        views = self._searcher.views(self._query, self._inquiry.scope)
        order = np.argsort(-views.odds, kind="stable")
        _, firsts = np.unique(views.starts[order] // VIEW_GAP_SECONDS, return_index=True)
        kept = order[np.sort(firsts)]
        return list(zip(views.starts[kept].tolist(), (VIEW_EVEN + VIEW_STEP * views.odds[kept]).tolist(), strict=True))
