"""Saying a text with espeak-ng, where this machine has it."""

import io
import re
import shutil
import subprocess
import wave

from egoscout.errors import ScoutError, first_line
from egoscout.text import one_line, printable

_TIMEOUT_SECONDS = 20


def as_speech(text: str) -> bytes:
    """A WAV file. The text goes on standard input, where it is no option and other users cannot read it."""
    if not (program := shutil.which("espeak-ng")):
        raise ScoutError("There is no voice to speak with. Install espeak-ng on the machine that runs 'scout ui'.")
    command = [program, "--stdin", "--stdout", "-b", "1", "-v", "en", "-s", "160"]
    try:
        made = subprocess.run(
            command, input=only_words(text).encode(), capture_output=True, check=True, timeout=_TIMEOUT_SECONDS
        )
        return _with_its_length(made.stdout)
    except (subprocess.SubprocessError, wave.Error, EOFError) as error:
        raise ScoutError(f"espeak-ng could not speak: {first_line(error)}. Install it again.") from error


def only_words(text: str) -> str:
    """Voices take control characters, [[brackets]] and <tags> for commands."""
    return one_line(re.sub(r"[\[\]<>]", " ", printable(text)))


def _with_its_length(streamed: bytes) -> bytes:
    """In a pipe, espeak-ng cannot go back to put the length in the header."""
    whole = io.BytesIO()
    with wave.open(io.BytesIO(streamed)) as source, wave.open(whole, "wb") as out:
        out.setparams(source.getparams()._replace(nframes=0))
        out.writeframes(source.readframes(len(streamed)))
    return whole.getvalue()
