"""Finding speech, and packing it into the half-minute windows that Whisper hears."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.lib.stride_tricks import sliding_window_view

from egoscout.arrays import Floats
from egoscout.heard import Word
from egoscout.time import Span, merged

RATE = 16000
WINDOW_SECONDS = 29.0
# Below the detector's usual 0.5, which misses distant voices. What is no speech is dropped after Whisper has heard it.
VOICE_THRESHOLD = 0.25
PAD_SECONDS = 0.5
LOUDEST, MOST_GAIN, MOST_EVENING = 0.5, 100.0, 4.0


@dataclass(frozen=True)
class Window:
    """Stretches of a sound, joined without the silence between them."""

    parts: Sequence[Span]

    @property
    def seconds(self) -> float:
        return sum(part.length for part in self.parts)

    def sound(self, samples: Floats) -> Floats:
        return levelled(_evened(levelled(np.concatenate([_cut(samples, part) for part in self.parts]))))

    def placed(self, word: Word) -> Word:
        """From the window's clock to the sound's. A word stays inside the part that holds its middle."""
        passed = 0.0
        for part in self.parts[:-1]:
            if word.middle < passed + part.length:
                break
            passed += part.length
        else:
            part = self.parts[-1]
        start, end = (min(max(at - passed, 0), part.length) + part.start for at in (word.start, word.end))
        return Word(round(start, 2), round(end, 2), word.text, word.confidence)


def levelled(samples: Floats) -> Floats:
    """Both the detector and Whisper lose quiet speech. A bang does not set the level, and a hum is not made a roar."""
    loudest = float(np.quantile(np.abs(samples), 0.999)) if len(samples) else 0
    return (samples * (LOUDEST / max(loudest, LOUDEST / MOST_GAIN))).clip(-1, 1).astype(np.float32)


def _evened(samples: Floats) -> Floats:
    """Raises a far voice towards a near one, with a gain that changes slowly."""
    step, reach = RATE // 10, 7
    loudness = np.sqrt(np.mean(np.pad(samples, (0, -len(samples) % step)).reshape(-1, step) ** 2, axis=1))
    around = sliding_window_view(np.pad(loudness, 2 * reach, mode="edge"), 2 * reach + 1).max(axis=1)
    envelope = sliding_window_view(around, 2 * reach + 1).mean(axis=1)
    gain = envelope.max() / np.maximum(envelope, envelope.max() / MOST_EVENING + 1e-9)
    by_sample = np.interp(np.arange(len(samples)) / step - 0.5, np.arange(len(gain)), gain)
    return np.asarray(samples * by_sample, np.float32)


def _cut(samples: Floats, part: Span) -> Floats:
    return samples[round(part.start * RATE) : round(part.end * RATE)]


def is_clearly_speech(samples: Floats, part: Span) -> bool:
    """For most of its length, by the detector's usual threshold."""
    found = get_speech_timestamps(
        levelled(_cut(samples, part)), VadOptions(min_silence_duration_ms=300, speech_pad_ms=0)
    )
    return bool(sum(each["end"] - each["start"] for each in found) / RATE > part.length / 2)


def voiced(samples: Floats) -> list[Span]:
    """Where someone seems to speak, in stretches that each fit a window."""
    # By the half minute, so that a near voice does not hide a far one minutes later.
    blocks = np.array_split(samples, max(round(len(samples) / RATE / 30), 1))
    options = VadOptions(
        threshold=VOICE_THRESHOLD,
        max_speech_duration_s=WINDOW_SECONDS - 2 * PAD_SECONDS,
        min_silence_duration_ms=1500,
        speech_pad_ms=round(PAD_SECONDS * 1000),
    )
    found = get_speech_timestamps(np.concatenate([levelled(block) for block in blocks]), options)
    return [Span(each["start"] / RATE, each["end"] / RATE) for each in found]


def packed(parts: Iterable[Span]) -> Iterator[Window]:
    taken: list[Span] = []
    for part in parts:
        if taken and Window([*taken, part]).seconds > WINDOW_SECONDS:
            yield Window(taken)
            taken = []
        taken.append(part)
    if taken:
        yield Window(taken)


def without_words(parts: Iterable[Span], words: Iterable[Word], least_seconds: float) -> list[Span]:
    """The stretches of speech in which no word was heard."""
    heard = merged(Span(word.start, word.end) for word in words)
    return [gap for part in parts for gap in part.without(heard) if gap.length >= least_seconds]
