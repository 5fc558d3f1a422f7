"""Sound as speech models take it."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from egoscout.arrays import Floats
from egoscout.media import container as media
from egoscout.media.microphones import ChannelMixer, distinct

SAMPLE_RATE = 16000
_BLOCK_SECONDS = 0.5
# A decoder needs some earlier packets before it gives the right sound.
_LEAD_SECONDS = 0.5
# Less than this is lost at any seam or trailing tag, and holds no word.
_LEAST_DAMAGE_SECONDS = 0.2
# Timestamps jitter; following each one would put clicks into continuous sound.
_JITTER_SECONDS = 0.1
_GAP_SECONDS = 1


def read_sound(path: Path, start: float, end: float, rate: int = SAMPLE_RATE) -> Floats:
    """Mono samples for [start, end), of all tracks together."""
    sound = np.zeros(round((end - start) * rate), np.float32)
    for track in read_tracks(path, start, end, rate):
        sound += track
    return sound.clip(-1, 1, out=sound)


def read_tracks(
    path: Path, start: float, end: float, rate: int = SAMPLE_RATE, on_damage: media.OnDamage = lambda _: None
) -> list[Floats]:
    """Mono samples for [start, end) of each track that has a sound of its own there, the default track first."""
    sounds, count = list[Floats](), 1
    # Each track is read by itself, since tracks can lie far apart in a file.
    while len(sounds) < count:
        with media.open_sound(path) as container:
            if not (count := len(streams := media.audio_streams(container))):
                return []
            stream, track = streams[len(sounds)], _Track(round((end - start) * rate), rate)
            for at, frame in _frames(container, stream, start, on_damage, media.must_be_counted(container, path)):
                if at >= end + _JITTER_SECONDS:
                    break
                track.add(frame, at - start)
        sounds.append(track.finish())
    return distinct(sounds, rate)


def _frames(
    container: InputContainer, stream: AudioStream, start: float, on_damage: media.OnDamage, is_counted: bool
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Frames from just before `start` on. Each has its own offset, so that a dropout does not shift later speech."""
    if not is_counted:
        media.seek(container, stream, start - _LEAD_SECONDS)
    origin, reached, lost, has_begun = media.origin(container), 0.0, 0.0, False
    for packet in media.packets(container, stream):
        if is_counted and packet.duration and reached < start - _LEAD_SECONDS:
            reached += media.seconds_in(packet)
            continue
        if not is_counted and packet.pts is not None:
            stamped = float(packet.pts * packet.time_base) - origin
            if has_begun and stamped > max(reached + _GAP_SECONDS, start):
                on_damage(reached)
            reached, has_begun = stamped, True
        try:
            frames = packet.decode()
        except av.FFmpegError:
            # In an MP3 file, a stretch of damage comes as one large packet.
            by_size = 8 * packet.size / (stream.codec_context.bit_rate or math.inf)
            lost += max(media.seconds_in(packet), by_size) if reached >= start else 0
            if lost > _LEAST_DAMAGE_SECONDS:
                on_damage(reached)
            reached += media.seconds_in(packet)
            continue
        for frame in frames:
            at = reached if is_counted or frame.time is None else frame.time - origin
            yield at, frame
            reached = at + frame.samples / frame.rate


class _Track:
    """Gathers frames as mono samples."""

    def __init__(self, length: int, rate: int) -> None:
        self._sound, self._rate = np.zeros(length, np.float32), rate
        self._form: tuple[str, str, int] | None = None
        self._waiting: list[Floats] = []
        self._first = self._next = 0
        """The place of the first sample that waits to be mixed, and of the one after the last."""

    def add(self, frame: av.AudioFrame, at: float) -> None:
        form, place = (frame.format.name, frame.layout.name, frame.rate), round(at * self._rate)
        if self._form is None or abs(place - self._next) > _JITTER_SECONDS * self._rate:
            self.finish()
            self._first = self._next = place
        if form != self._form:
            self.finish()
            # FFmpeg's own mix would lose channels that cancel, and any microphone that it takes for a subwoofer.
            self._resampler = av.AudioResampler(format="flt", layout=frame.layout, rate=self._rate)
            self._form, self._channels = form, frame.layout.nb_channels
            self._mixer = ChannelMixer(self._channels)
        for block in self._resampler.resample(frame):
            self._waiting.append(block.to_ndarray()[0])
            self._next += block.samples
        if self._next - self._first >= _BLOCK_SECONDS * self._rate:
            self.finish()

    def finish(self) -> Floats:
        """Mixes the samples that wait, and gives the sound so far."""
        if self._next > self._first:
            channels = np.nan_to_num(np.concatenate(self._waiting), posinf=0, neginf=0).reshape(-1, self._channels).T
            inside = self._mixer.mix(channels)[max(-self._first, 0) : max(len(self._sound) - self._first, 0)]
            self._sound[max(self._first, 0) :][: len(inside)] = inside
        self._waiting, self._first = [], self._next
        return self._sound
