"""When a meal really was, for "before lunch" and the like."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from egoscout.search.when import MEALS, When, on_day
from egoscout.store.library import Library
from egoscout.time import Span

EATING_WORDS = ("eat", "ate", "bite", "chew")
MEAL_SECONDS = 1200
LEAST_MENTIONS = 3


def with_real_meal_time(when: When, library: Library, now: datetime) -> When:
    """Moves the edge from the meal's usual time to that day's 20 minutes with most talk of eating, if any."""
    if not when.meal or when.span.length > 86400:
        return when
    side, meal = when.meal
    day = datetime.fromtimestamp(when.span.middle, now.tzinfo).date()
    likely = on_day(day, MEALS[meal][0], now).within(Span(end=now.timestamp()))
    times = np.unique([row[1] for word in (meal, *EATING_WORDS) for row in library.texts.containing(word, likely)])
    mentions = np.searchsorted(times, times + MEAL_SECONDS) - np.arange(len(times))
    if mentions.max(initial=0) < LEAST_MENTIONS:
        return when
    began = float(times[mentions.argmax()])
    return replace(when, span=replace(when.span, end=began) if side == "before" else replace(when.span, start=began))
