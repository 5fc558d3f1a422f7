"""When a recording began: the most trustworthy of its sources, checked against the others."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path

from dateutil import tz

from egoscout.media.camera import maker
from egoscout.media.clock_readings import (
    Reading,
    TimeSource,
    agree,
    agree_at_home,
    is_in_future,
    looks_reset,
    seconds_after,
    zone_between,
    zones_between,
)
from egoscout.media.dated_folders import day_of_folder, times_in_folders
from egoscout.media.gopro import earlier_chapters
from egoscout.media.named_times import cut_in, day_in_name, looks_dated, times_in_name
from egoscout.media.tagged_times import captured, created, originated, stated_zone, tag_time
from egoscout.media.takeout import time_in_sidecar
from egoscout.time import aware

RETIME_ADVICE = "Set its time with 'scout retime'"

_DAY_NUMBER = re.compile(r"(?i)DAY(\d{1,3})_.*_([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\d\d)")
# EgoLife's names have no calendar date, and count 20 frames to the second.
_DAY_ONE, _DAY_NUMBER_RATE = (2024, 1, 1), 20
# A file may be saved, converted or given a name this long after it was recorded.
_SAME_OCCASION_SECONDS = 6 * 3600
# Any two times are within 8 minutes of some zone apart, so an unknown camera's must fit closely.
_ZONE_FITS_SECONDS = 5
_CONFIRMS_SECONDS = 60
_DAY_SECONDS = 86400
_CONTAINER = ("creation_time", "lone_chapter")
_CALLED = {
    "exif": "EXIF", "file_name": "name", "date_only": "name", "folder": "folder", "sidecar": "Takeout sidecar",
    "tag": "camera's tag", "broadcast_wav": "Broadcast WAV tag",
}  # fmt: skip


@dataclass(frozen=True)
class StartTime:
    moment: datetime
    source: TimeSource
    doubt: str = ""
    """Why the time cannot be trusted, as a clause, where its source does not say enough."""


def start_time(
    path: Path,
    tags: Mapping[str, str],
    duration: float,
    zone: tzinfo,
    gps: datetime | None = None,
    speed: float = 1.0,
) -> StartTime:
    """`tags` are the container's, with `exif` for a photo and `avchd` for the time inside the stream.

    `duration` is in real seconds, of which one second of the file covers `speed`.
    """
    cut = cut_in(path.stem)
    original = path.with_stem(cut.original) if cut else path
    if not (tagged := captured(tags, zone)):
        if gps:
            return _by_gps(original, tags, gps, zone)
        if counted := _by_day_number(path, zone):
            return counted
    in_name = times_in_name(original.stem, zone) or times_in_folders(original, zone)
    made, sidecar = created(original, tags, duration), time_in_sidecar(path)
    if made and sidecar and made.clock == sidecar.clock:
        sidecar = None  # Google copied the tag, without its maker's rule.
    readings = [each for each in (tagged, *in_name, originated(tags), sidecar, made) if each]
    if not readings:
        return _guessed(path, tags, duration, zone)

    sources = _Sources(original, tags, duration, zone, readings, is_cut=bool(cut))
    chosen, doubt = sources.best()
    moment, later = sources.on_its_clock(chosen), chosen.later
    # A cut keeps its original's name and tags. Only the time inside an AVCHD stream is its own.
    if cut and "avchd" not in tags:
        later += (cut.offset or 0) * speed
        if cut.offset is None or chosen.later < 0:
            doubt = doubt or "it was cut from another file, and does not say when the cut began"
    moment = datetime.fromtimestamp(moment.timestamp() + later, moment.tzinfo)
    return StartTime(moment, "doubtful" if doubt and chosen.source != "lone_chapter" else chosen.source, doubt)


@dataclass(frozen=True)
class _Sources:
    """All that one file says of its start. `readings` has the most trustworthy first."""

    path: Path
    tags: Mapping[str, str]
    length: float
    zone: tzinfo
    readings: list[Reading]
    is_cut: bool

    def best(self) -> tuple[Reading, str]:
        """The reading to go by, and why it is doubtful if it is."""
        if not (sound := self._sound()):
            # Even a wrong clock keeps a camera's files in order, so that one shift corrects them all.
            first = min(self.readings, key=lambda each: bool(self._impossibility(each)))
            return first, self._impossibility(first) or first.doubt
        chosen = next((each for each in sound if not self._is_too_late(each, sound)), sound[0])
        passed_over = (each for each in self.readings[: self.readings.index(chosen)] if not each.doubt)
        doubts = [
            *map(self._impossibility, passed_over),
            self._contradiction(chosen, sound),
            self._clock_change(chosen),
        ]
        return chosen, next(filter(None, doubts), "")

    def on_its_clock(self, reading: Reading) -> datetime:
        """At the offset from UTC that the wearer's clock had, as far as that is known."""
        if reading.clock.tzinfo is None:
            return reading.clock.replace(tzinfo=self._zone_of(reading) or self.zone)
        is_own = reading.source in ("tag", "exif")
        return reading.clock if is_own else reading.clock.astimezone(stated_zone(self.tags) or self.zone)

    def _sound(self) -> list[Reading]:
        """The readings that are possible, and that are either plain or confirmed by another source."""
        possible = [each for each in self.readings if not self._impossibility(each)]

        def is_confirmed(one: Reading) -> bool:
            # A folder's time can be close to that of every file in it.
            others = (each for each in possible if one.source not in (each.source, "folder"))
            return any(agree_at_home(one, each, self.length + _CONFIRMS_SECONDS, self.zone) for each in others)

        return [each for each in possible if not each.doubt or is_confirmed(each)]

    def _impossibility(self, reading: Reading) -> str:
        if is_in_future(self.on_its_clock(reading), self.zone):
            return f"the time in its {_called(reading)} is in the future"
        # A phone sets its own clock, and is what most people film the New Year with.
        is_phone = any(key.startswith(("com.apple.", "com.android.")) for key in self.tags)
        is_set_by_hand = not is_phone and not (reading.source != "creation_time" and reading.clock.tzinfo)
        if is_set_by_hand and looks_reset(reading.clock):
            return f"its {_called(reading)} gives the first hour of a year, as a clock does that was never set"
        return ""

    def _is_too_late(self, reading: Reading, sound: list[Reading]) -> bool:
        """Whether it tells when the file was sent, and another source when it was made."""
        within = self.length + _CONFIRMS_SECONDS
        return reading.may_be_late and any(
            seconds_after(reading, each, self.zone) < 0 and not agree_at_home(reading, each, within, self.zone)
            for each in sound
        )

    def _contradiction(self, chosen: Reading, sound: list[Reading]) -> str:
        others = [each for each in sound if each.source != chosen.source and self._contradicts(each, chosen)]
        if len(self.readings) == 1 and chosen.source in _CONTAINER:
            others += [day for day in [day_in_name(self.path.stem)] if day and self._is_another_day(day, chosen)]
        if not others:
            return ""
        said = (
            f"{others[0].clock:%Y-%m-%d}" if others[0].source == "date_only" else f"{others[0].clock:%Y-%m-%d %H:%M %Z}"
        )
        return f"its {_called(chosen)} gives its time, but its {_called(others[0])} says {said.strip()}"

    def _contradicts(self, other: Reading, chosen: Reading) -> bool:
        gap = seconds_after(chosen, other, self.zone)
        if agree(chosen, other, self.length, self.zone) or (other.may_be_late and gap > 0):
            return False
        is_far = abs(gap) > self.length + _SAME_OCCASION_SECONDS
        if other.source not in _CONTAINER:
            return is_far or other.source == "sidecar"
        if chosen.source == "sidecar" and zones_between(other.clock, chosen.clock, -self.length):
            return False
        # A container cannot be made before its recording. Exporting makes a new one, and keeps the camera's tags.
        return gap < 0 or (is_far and chosen.source in ("file_name", "folder"))

    def _is_another_day(self, day: Reading, chosen: Reading) -> bool:
        """A day's grace on either side allows for any zone."""
        gap = seconds_after(day, chosen, self.zone)
        return gap > 2 * _DAY_SECONDS + self.length or (gap < -_DAY_SECONDS and not day.may_be_late)

    def _clock_change(self, chosen: Reading) -> str:
        if chosen.clock.tzinfo or self._zone_of(chosen):
            return ""
        if not tz.datetime_exists(chosen.clock, self.zone):
            return f"the time in its {_called(chosen)} was skipped when the clocks went forward"
        if tz.datetime_ambiguous(chosen.clock, self.zone):
            return f"the time in its {_called(chosen)} came twice when the clocks went back"
        return ""

    def _zone_of(self, wall: Reading) -> tzinfo | None:
        """A local time beside a true one gives away the zone that the camera was in."""
        if stated := stated_zone(self.tags):
            return stated
        if self.is_cut:
            return None  # The true time may be that of the original's end, and its length is unknown.
        for true in (each for each in self.readings if each.clock.tzinfo and not each.doubt):
            # These write true UTC, so an equal name means Greenwich. Dash cams with like names mark local time as UTC.
            family = maker(self.path, self.tags)
            is_android = family == "Android" and ("com.android.version" in self.tags or self.path.stem[0] in "Vv")
            if true.source == "creation_time" and (is_android or family == "DJI"):
                return zone_between(wall.clock, true.clock - timedelta(seconds=self.length if is_android else 0))
            fitting = zones_between(wall.clock, true.clock, self.length, _ZONE_FITS_SECONDS)
            if tz.datetime_ambiguous(wall.clock, self.zone):
                fitting &= {timezone(true.clock.astimezone(self.zone).utcoffset() or timedelta())}
            elif agree_at_home(wall, true, self.length + _CONFIRMS_SECONDS, self.zone):
                return None
            if len(fitting) == 1:
                return fitting.pop()
        return None


def _called(reading: Reading) -> str:
    return _CALLED.get(reading.source, "creation tag")


def _by_gps(path: Path, tags: Mapping[str, str], gps: datetime, zone: tzinfo) -> StartTime:
    """A camera clock that GPS confirms gives the second, and its difference from GPS the zone."""
    made, earlier = tag_time(tags.get("creation_time")), earlier_chapters(path)
    if made and None not in earlier:
        clock = made + timedelta(seconds=sum(filter(None, earlier)))
        if (offset := zone_between(clock, gps)) is not None:
            moment = clock.replace(tzinfo=offset)
            return StartTime(moment if moment.utcoffset() else moment.astimezone(zone), "gps")
    return StartTime(gps.astimezone(zone), "gps")


def _by_day_number(path: Path, zone: tzinfo) -> StartTime | None:
    if not (day := _DAY_NUMBER.fullmatch(path.stem)):
        return None
    number, hour, minute, second, frame = map(int, day.groups())
    since = timedelta(days=number - 1, hours=hour, minutes=minute, seconds=second + frame / _DAY_NUMBER_RATE)
    return StartTime(datetime(*_DAY_ONE, tzinfo=zone) + since, "day_number")


def _guessed(path: Path, tags: Mapping[str, str], duration: float, zone: tzinfo) -> StartTime:
    # A file is last written when its recording ends.
    written = datetime.fromtimestamp(max(path.stat().st_mtime - duration, 0), zone)
    guess, named, filed = StartTime(written, "file_time"), day_in_name(path.stem), day_of_folder(path)
    # A file that is older than its folder's date was only copied on that day.
    days = [
        tag_time(tags.get("date")),
        named and named.clock,
        filed if filed and filed.date() <= written.date() else None,
    ]
    if day := next((aware(each, zone) for each in days if each and not is_in_future(each, zone)), None):
        guess = StartTime(written if written.date() == day.date() else day, "date_only")
    elif (
        named
        or looks_dated(path.stem)
        or any(re.search("[1-9]", tags.get(key, "")) for key in ("exif", "creation_time"))
    ):
        guess = replace(guess, doubt="the date that it states is impossible, or from a clock that was never set")
    return guess
