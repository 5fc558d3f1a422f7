"""Sound as speech models take it."""

from pathlib import Path

import av
import numpy as np

from egoscout.arrays import Floats
from egoscout.media import container as media

SAMPLE_RATE = 16000


def read_sound(path: Path, start: float, end: float) -> Floats:
    """Mono samples for [start, end), placed by their timestamps so that a dropout does not shift later speech."""
    sound = np.zeros(round((end - start) * SAMPLE_RATE), np.float32)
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
                    resampler = av.AudioResampler(format="flt", layout="mono", rate=SAMPLE_RATE)
                stamped = position or 0 if frame.time is None else round((frame.time - zero) * SAMPLE_RATE)
                # Timestamps jitter; following each one would put clicks into continuous sound.
                if position is None or abs(stamped - position) > SAMPLE_RATE // 10:
                    position = stamped
                if position >= len(sound):
                    return sound
                for block in resampler.resample(frame):
                    samples = block.to_ndarray()[0]
                    inside = samples[max(-position, 0) : max(len(sound) - position, 0)]
                    sound[max(position, 0) : max(position, 0) + len(inside)] = inside
                    position += len(samples)
    return sound
