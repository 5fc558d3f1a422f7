"""Listening to a sound through overlapping windows, in each of which the model tells a few speakers apart."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from egoscout.arrays import Flags, Floats
from egoscout.media.audio import SAMPLE_RATE
from egoscout.models.interfaces import VoiceModel
from egoscout.time import Span

FRAMES_A_SECOND = 50
WINDOW_FRAMES, STEP_FRAMES = 500, 100
_FRAME_SAMPLES = SAMPLE_RATE // FRAMES_A_SECOND
_LEAST_FRAMES, _LEAST_FRAMES_ALONE = 5, 20


@dataclass(frozen=True)
class Glimpse:
    """One speaker in the window that starts at the frame `first`. `seconds` is how long they spoke alone there."""

    first: int
    activity: Floats
    seconds: float
    vector: Floats

    @property
    def window(self) -> slice:
        return slice(self.first, self.first + WINDOW_FRAMES)


def glimpses_in(sound: Floats, speech: Sequence[Span], model: VoiceModel) -> list[Glimpse]:
    """Only windows with some of `speech` are heard, so that silence costs nothing."""
    last = max(math.ceil(len(sound) / _FRAME_SAMPLES) - WINDOW_FRAMES, 0)
    found: list[Glimpse] = []
    for first in sorted({*range(0, last, STEP_FRAMES), last}):
        if any(map(Span(first / FRAMES_A_SECOND, (first + WINDOW_FRAMES) / FRAMES_A_SECOND).overlaps, speech)):
            samples = sound[first * _FRAME_SAMPLES :][: WINDOW_FRAMES * _FRAME_SAMPLES]
            found += _speakers_in(np.pad(samples, (0, WINDOW_FRAMES * _FRAME_SAMPLES - len(samples))), first, model)
    return found


def _speakers_in(samples: Floats, first: int, model: VoiceModel) -> Iterator[Glimpse]:
    own_frames = model.activity(samples)
    activity = own_frames[((np.arange(WINDOW_FRAMES) + 0.5) * len(own_frames) / WINDOW_FRAMES).astype(int)]
    speaking = activity > 0.5
    for speaker in range(activity.shape[1]):
        speaks: Flags = speaking[:, speaker]
        alone = speaks & (speaking.sum(axis=1) == 1)
        if speaks.sum() >= _LEAST_FRAMES:
            heard = samples[np.repeat(alone if alone.sum() >= _LEAST_FRAMES_ALONE else speaks, _FRAME_SAMPLES)]
            yield Glimpse(first, activity[:, speaker], float(alone.sum() / FRAMES_A_SECOND), model.embed_voice(heard))
