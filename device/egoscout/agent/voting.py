"""Scoring choices against evidence. Each is scored alone, so its place in the list cannot matter."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from egoscout.agent.inquiry import Inquiry
from egoscout.search.searcher import at_the_right_time
from egoscout.search.when import When, read_when
from egoscout.store.vectors import Times
from egoscout.time import Span

UNREADABLE_TIME, FAR_OFF_TIME = -3.0, -6.0


def shares(log_weights: ArrayLike) -> Times:
    weights = np.exp(np.asarray(log_weights, float) - np.max(log_weights))
    return np.asarray(weights / weights.sum())


def choice_times(inquiry: Inquiry) -> list[When] | None:
    """The time that each choice names, where most of them are times."""
    times = [read_when(choice, inquiry.now) for choice in inquiry.choices]
    are_times = sum(bool(when.phrase) and len(when.rest.split()) <= 2 for when in times) > len(times) / 2
    return times if are_times else None


def time_votes(times: Sequence[When], at: float, inquiry: Inquiry) -> Times:
    def fit(when: When) -> float:
        if not when.phrase:
            return UNREADABLE_TIME
        if when.span == Span() or math.isinf(when.span.length):
            return 0 if at_the_right_time([at], when, inquiry.now)[0] else FAR_OFF_TIME
        # People round more the longer ago it was. Of two times that both fit, the narrower says more.
        slack = min((inquiry.horizon - at) / 8 + 30, 2700)
        outside = max(when.span.start - at, at - when.span.end, 0)
        return max(-outside / slack, FAR_OFF_TIME) - 0.2 * math.log(max(when.span.length, 60) / 3600)

    return shares([fit(when) for when in times])
