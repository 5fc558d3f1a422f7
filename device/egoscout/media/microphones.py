"""Making one sound of several channels or tracks, so that no voice is lost or heard twice."""

from collections.abc import Sequence

import numpy as np

from egoscout.arrays import Floats

# Channels are this opposed only where one is wired or set the wrong way round.
_OPPOSED = -0.5
_ALIKE = 0.97
_MOST_DELAY_SECONDS = 0.25
_QUIET = 1e-3


class ChannelMixer:
    """Adds up a track's channels a block at a time, and inverts any that would cancel the others."""

    def __init__(self, channels: int) -> None:
        self._signs = np.ones(channels)

    def mix(self, block: Floats) -> Floats:
        """`block` has a row for each channel."""
        # A steady offset is no sound, and would hide how the channels move.
        moving = block - block.mean(axis=1, keepdims=True)
        mixed, so_far = block[0].copy(), moving[0]
        for number in range(1, len(block)):
            agreement, before = float(so_far @ moving[number]), self._signs[number]
            if agreement < _OPPOSED * np.linalg.norm(so_far) * np.linalg.norm(moving[number]):
                self._signs[number] = -1
            elif agreement > 0:
                self._signs[number] = 1
            # Turning over at once would click.
            signs = np.interp(np.arange(len(mixed)), [0, 64], [before, self._signs[number]])
            mixed += signs * block[number]
            so_far = so_far + self._signs[number] * moving[number]
        # A block that is too loud, as 32-bit recordings and damage can be, is turned down to fit.
        return np.asarray(mixed / max(np.sqrt(len(block)), np.abs(mixed).max()), np.float32)


def distinct(sounds: Sequence[Floats], rate: int) -> list[Floats]:
    """Leaves out those that are silent, or that only repeat an earlier one."""
    kept: list[Floats] = []
    for sound in sounds:
        if sound.any() and not any(_repeats(sound, earlier, rate) for earlier in kept):
            kept.append(sound)
    return kept


def _repeats(sound: Floats, earlier: Floats, rate: int) -> bool:
    """Whether each audible second of `sound` is in `earlier` too, at any volume and after a slight delay."""
    delay, quiet = round(_MOST_DELAY_SECONDS * rate), min(_QUIET, float(np.abs(sound).max()) / 30)
    padded = np.pad(earlier, delay)
    for start in range(0, len(sound), rate):
        second = sound[start : start + rate].astype(float)
        if second.std() < quiet:
            continue
        around = padded[start : start + len(second) + 2 * delay].astype(float)
        products = np.fft.irfft(np.fft.rfft(around, 2 * rate) * np.fft.rfft(second, 2 * rate).conj())[: 2 * delay + 1]
        best = int(np.abs(products).argmax())
        scale = np.linalg.norm(second) * np.linalg.norm(around[best : best + len(second)])
        if not scale or abs(products[best]) < _ALIKE * scale:
            return False
    return True
