"""The sound of a short recording, as browsers and phones make them."""

import tempfile
from pathlib import Path

import numpy as np

from egoscout.arrays import Floats
from egoscout.errors import InputError, UnreadableFileError
from egoscout.media import container as media
from egoscout.media.audio import read_sound

MAX_BYTES, MAX_SECONDS = 40_000_000, 60
TOO_LARGE = f"The recording is over {MAX_BYTES // 1_000_000} MB. Record the question alone, without video."
# A muted microphone still gives a few steps of 16-bit noise.
_SILENT_PEAK = 2e-4
_USUAL_PEAK = 0.5
# Encoders add a little to a recording of just the longest length.
_SLACK_SECONDS = 0.5


def read_voice_note(content: bytes) -> Floats:
    """Mono samples at 16 kHz. The format is told by the content alone."""
    if not content:
        raise InputError("The recording is empty. Record the question again.")
    if len(content) > MAX_BYTES:
        raise InputError(TOO_LARGE)
    # The decoder that mends unfinished headers and mixes channels takes a file. Only its owner can read this one.
    with tempfile.NamedTemporaryFile(prefix="scout-question-") as file:
        file.write(content)
        file.flush()
        try:
            _check_track(Path(file.name))
            sound = np.trim_zeros(read_sound(Path(file.name), 0, MAX_SECONDS + _SLACK_SECONDS), "b")
        except UnreadableFileError as error:
            raise InputError(
                "That is not a recording, or it is damaged. Record the question again, as WAV, MP3, M4A, Ogg or WebM."
            ) from error
    if (peak := float(np.abs(sound).max(initial=0))) < _SILENT_PEAK:
        raise InputError("The recording is silent. Check that the microphone is not muted, and say it again.")
    # Voice detection passes over faint speech.
    return np.asarray(sound * max(1, _USUAL_PEAK / peak), np.float32)


def _check_track(path: Path) -> None:
    """A browser's recording states no length, so its packets are counted."""
    with media.open_sound(path) as container:
        if (stream := media.audio_stream(container)) is None:
            raise InputError("The recording has no sound track. Record the question again, with the microphone on.")
        counted = 0.0
        for packet in media.packets(container, stream):
            counted += media.seconds_in(packet)
            stamped = 0 if packet.pts is None else float(packet.pts * packet.time_base) - media.origin(container)
            if max(counted, stamped) > MAX_SECONDS + _SLACK_SECONDS:
                raise InputError(f"The recording is over {MAX_SECONDS} seconds long. Record the question alone.")
