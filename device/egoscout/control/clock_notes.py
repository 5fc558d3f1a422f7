"""Saying which clock a range is on, and what about it may be a slip."""

import math
import time
from datetime import datetime, timezone, tzinfo
from pathlib import Path

from egoscout.period import Period
from egoscout.store.library import Library
from egoscout.time import offset_of, zone_name

# A range that ends "now" is confirmed a little later, and clocks differ.
_PRESENT_SECONDS = 60
_NAMED_RECORDINGS = 3


def range_in_words(period: Period, zone: tzinfo) -> str:
    def edge(seconds: float, is_local: bool, endless: str) -> str:
        if math.isinf(seconds):
            return endless
        moment = datetime.fromtimestamp(seconds, timezone.utc if is_local else zone)
        return f"{moment:%a %Y-%m-%d %H:%M:%S}" + ("" if is_local else f" {zone_name(offset_of(moment))}")

    start = edge(period.span.start, period.start_is_local, "the beginning")
    words = f"From {start} to {edge(period.span.end, period.end_is_local, 'the end')}"
    if not period.is_local:
        return words
    home = period.in_zone(zone)
    then = datetime.fromtimestamp(home.start if period.start_is_local else home.end, zone)
    return f"{words}, on each recording's own clock ({zone_name(offset_of(then))} at home)"


def range_warnings(library: Library, period: Period, zone: tzinfo) -> list[str]:
    home, warnings = period.in_zone(zone), []
    if home.end > time.time() + _PRESENT_SECONDS:
        end = datetime.fromtimestamp(home.end, zone)
        warnings.append(
            f"This range ends in the future. Nothing that is recorded in it, up to {end:%Y-%m-%d %H:%M}, will be "
            "indexed, unless you lift it with 'scout forget --lift --since TIME'."
        )
    spared = [each for each in library.recordings.within(home) if not each.offsets_in(period) and each.follows is None]
    if spared:
        named = ", ".join(
            f"{Path(each.path).name} ({each.local_time(each.start):%H:%M} {zone_name(each.utc_offset)})"
            for each in spared[:_NAMED_RECORDINGS]
        )
        more = f" and {len(spared) - _NAMED_RECORDINGS} more" if len(spared) > _NAMED_RECORDINGS else ""
        warnings.append(
            f"Not included, because their own clock shows another time: {named}{more}. "
            "To mean the same instants everywhere, end each time with an offset, such as +01:00."
        )
    return warnings
