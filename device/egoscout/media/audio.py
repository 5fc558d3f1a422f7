"""Sound as speech models take it."""

from pathlib import Path

import av
import numpy as np

from egoscout.arrays import Floats
from egoscout.media import container as media

SAMPLE_RATE = 16000


def read_sound(path: Path, start: float, end: float, rate: int = SAMPLE_RATE) -> Floats:
    """Mono samples for [start, end), placed by their timestamps so that a dropout does not shift later speech."""
    sound = np.zeros(round((end - start) * rate), np.float32)
    with media.open_media(path) as container:
        if not (stream := media.audio_stream(container)):
            return sound
        media.seek(container, stream, start - 0.5)
        zero, position, layout = media.origin(container) + start, None, None
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue
            for frame in frames:
                if layout != (layout := (frame.format.name, frame.layout.name, frame.rate)):
                    resampler = av.AudioResampler(format="flt", layout="mono", rate=rate)
                stamped = position or 0 if frame.time is None else round((frame.time - zero) * rate)
                # Timestamps jitter; following each one would put clicks into continuous sound.
                if position is None or abs(stamped - position) > rate // 10:
                    position = stamped
                if position >= len(sound):
                    return sound
                for block in resampler.resample(frame):
                    samples = block.to_ndarray()[0]
                    inside = samples[max(-position, 0) : max(len(sound) - position, 0)]
                    sound[max(position, 0) : max(position, 0) + len(inside)] = inside
                    position += len(samples)
    return sound
