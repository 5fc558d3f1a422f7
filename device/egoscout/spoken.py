"""A question that is spoken."""

from pathlib import Path

from egoscout.arguments import PathLike, checked_text, listed
from egoscout.errors import InputError
from egoscout.media.voice_note import MAX_BYTES, read_voice_note
from egoscout.models.interfaces import Multilingual
from egoscout.models.model_loader import Models


def question_in(audio: PathLike | bytes, models: Models) -> str:
    """`models.speech` is this device's own, so a voice never goes to the home server."""
    sound = read_voice_note(audio if isinstance(audio, bytes) else _content(listed(audio)[0].expanduser()))
    # Questions are in English whatever the footage is in, and a few words are too few to tell a language by.
    speech = models.speech.speaking("en") if isinstance(models.speech, Multilingual) else models.speech
    words = " ".join(utterance.text for utterance in speech.transcribe(sound))
    if not any(map(str.isalnum, words)):
        raise InputError("No words were heard in the recording. Say it again, closer to the microphone.")
    return checked_text(words, "question")


def _content(path: Path) -> bytes:
    """The file may be a pipe, which tells no size and can be read only once."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a recording of the question.") from error
