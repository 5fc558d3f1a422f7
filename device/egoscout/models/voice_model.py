"""Voices: pyannote's segmentation model finds who speaks when, and Resemblyzer's encoder what each sounds like."""

from pathlib import Path

import numpy as np

from egoscout.arrays import Floats, unit
from egoscout.config import ModelSettings
from egoscout.models import files
from egoscout.models.graphs import open_graph

# The segmentation model's classes: nobody, each of three speakers, and each pair of them.
_SPEAKERS_OF_CLASS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)
FRAME_SAMPLES, HOP_SAMPLES = 400, 160
PART_FRAMES, PART_HOP_FRAMES = 160, 120
# The encoder reads power, not its logarithm, so it attends to other parts of the spectrum at each level.
LEVELS_DB = (-30, -18)


class PyannoteVoices:
    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        # Small recurrent networks gain nothing from an accelerator.
        on_the_cpu = settings.model_copy(update={"provider": "cpu"})
        self._segmenter = open_graph(folder / files.SEGMENTER, on_the_cpu)
        self._encoder = open_graph(folder / files.VOICE_ENCODER, on_the_cpu)

    @property
    def runs_on(self) -> str:
        return self._segmenter.runs_on

    def activity(self, samples: Floats) -> Floats:
        log_chances = self._segmenter.run({"input_values": samples[None, None]})[0]
        return np.asarray(np.exp(log_chances) @ _SPEAKERS_OF_CLASS, np.float32)

    def embed_voice(self, samples: Floats) -> Floats:
        parts = spectrum_parts(samples / max(float(np.sqrt(np.mean(samples**2))), 1e-9))
        at_each_level = np.concatenate([parts * np.float32(10 ** (level / 10)) for level in LEVELS_DB])
        vectors = unit(self._encoder.run({"power": at_each_level})).reshape(len(LEVELS_DB), len(parts), -1)
        return unit(unit(vectors.mean(axis=1)).ravel())


def spectrum_parts(samples: Floats) -> Floats:
    """The power spectrum, in overlapping parts of the 1.6 s on which the encoder was trained. A short one repeats."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FRAME_SAMPLES // 2), FRAME_SAMPLES)
    power = np.abs(np.fft.rfft(frames[::HOP_SAMPLES] * np.hanning(FRAME_SAMPLES + 1)[:-1])) ** 2
    if len(power) < PART_FRAMES:
        power = np.resize(power, (PART_FRAMES, power.shape[1]))
    spare = len(power) - PART_FRAMES
    starts = np.linspace(0, spare, -(-spare // PART_HOP_FRAMES) + 1).astype(int)
    return np.stack([power[start : start + PART_FRAMES] for start in starts]).astype(np.float32)
