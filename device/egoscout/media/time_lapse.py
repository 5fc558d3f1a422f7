"""How much faster or slower than life a video plays."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from statistics import median

from av.container import InputContainer

from egoscout.media import container as media
from egoscout.media.gopro import Fix, gps_fixes

_FIXES_TO_JUDGE_BY = 10
_LEAST_TIME_LAPSE = 1.5
# Phones drop frames in poor light, and converters lower the rate, so only a fast capture counts as slow motion.
_SLOW_MOTION_CAPTURE, _MOST_SLOW_MOTION = 90, 0.6
_NOTICED_SECONDS = 30


@dataclass(frozen=True)
class Pace:
    speed: float = 1.0
    """The real seconds that one second of the file covers, on average."""
    remarks: tuple[str, ...] = ()


def pace_of(container: InputContainer, tags: Mapping[str, str]) -> Pace:
    """It reads from the file's first packet."""
    if not (video := media.video_stream(container)):
        return Pace()
    with suppress(KeyError, ValueError, ZeroDivisionError):
        captured = float(tags["com.android.capture.fps"])
        speed = float(video.average_rate or captured) / captured
        if speed >= _LEAST_TIME_LAPSE or (0 < speed <= _MOST_SLOW_MOTION and captured >= _SLOW_MOTION_CAPTURE):
            return Pace(speed)
    if tags.get("com.apple.photos.capturemode", "").lower() == "time-lapse":
        return Pace(
            remarks=("it is a time-lapse that does not state its rate, so only the time of its start is right",)
        )
    return _by_gps(container)


def _by_gps(container: InputContainer) -> Pace:
    """A GoPro's TimeWarp or time-lapse. Single readings jump as satellites are found, so their median decides."""
    later = gps_fixes(container)
    first = list(islice(later, _FIXES_TO_JUDGE_BY))
    speeds = [_speed(one, other) for one, other in pairwise(first) if other.offset > one.offset]
    if len(speeds) < 2 or median(speeds) < _LEAST_TIME_LAPSE:
        return Pace()
    # The first reading can be seconds out.
    fixes = [each for each in chain(first, later) if each.offset > first[0].offset]
    if not fixes or fixes[-1].offset <= fixes[0].offset or (speed := _speed(fixes[0], fixes[-1])) < _LEAST_TIME_LAPSE:
        return Pace()
    error = max(abs((each.start(speed) - fixes[0].start(speed)).total_seconds()) for each in fixes)
    varies = f"it is a time-lapse whose rate varies, so times within it can be {error:.0f} s out"
    return Pace(speed, (varies,) if error > _NOTICED_SECONDS else ())


def _speed(first: Fix, second: Fix) -> float:
    return (second.moment - first.moment).total_seconds() / (second.offset - first.offset)
