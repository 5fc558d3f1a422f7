"""Handing out times, so that the scenes of different storylines stay minutes apart."""

import random
from datetime import datetime, timedelta

_FIRST_SLOT, _SLOT, _SLOTS_A_DAY = timedelta(hours=7), timedelta(minutes=6), 150
_JITTER_SECONDS = 120
_BEDTIME = timedelta(hours=23)


class Calendar:
    """The free times of a few days in a row, each day given as its midnight."""

    def __init__(self, days: list[datetime], chance: random.Random) -> None:
        self.days = days
        self.end = days[-1] + _BEDTIME
        self._chance = chance
        self._free = [day + _FIRST_SLOT + slot * _SLOT for day in days for slot in range(_SLOTS_A_DAY)]
        chance.shuffle(self._free)

    def book(self, count: int) -> list[datetime]:
        """Earliest first."""
        slots = sorted(self._free.pop() for _ in range(count))
        return [slot + timedelta(seconds=self._chance.randrange(_JITTER_SECONDS)) for slot in slots]
