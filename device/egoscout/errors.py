"""Failures a user can mend. Each message is one line: what went wrong, then what to do."""

from typing import Literal

Trouble = Literal[
    "off",
    "silent",
    "slow",
    "busy",
    "failing",
    "wrong_token",
    "changed_certificate",
    "untrusted_certificate",
    "other_version",
    "misconfigured",
    # The rest concern one role or one call, not the whole server.
    "not_offered",
    "other_model",
    "model_failed",
    "unsuited",
]


LIFTING_ADVICE = "If that range was a slip, run 'scout forget --lift --since TIME'."


class ScoutError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(ScoutError, ValueError):
    """A question, time, setting or argument that cannot be used."""


class UnreadableFileError(ScoutError):
    """One file cannot be read. The message is the reason, without the file's name."""


class NotARecordingError(UnreadableFileError):
    """An undamaged file of a kind that holds nothing to remember."""


class LeftOutError(NotARecordingError):
    """A recording that the owner has forgotten, or does not keep."""


class HeldBackError(LeftOutError):
    """A recording that arrived in a forgotten range, and that lifting the range would let in."""


class LibraryError(ScoutError):
    """The library cannot be opened, read or written."""


class ModelError(ScoutError):
    """A model cannot be prepared, loaded or reached."""


class ContextFullError(ModelError):
    """A prompt is longer than the model can read."""


class UnusableReplyError(ModelError):
    """A model did not reply in the form that was asked for."""


class ServerError(ModelError):
    """The home server cannot take a call."""

    def __init__(self, kind: Trouble, message: str, retry_seconds: float = 0) -> None:
        super().__init__(message)
        self.kind, self.retry_seconds = kind, retry_seconds


def first_line(error: BaseException) -> str:
    """Another library's error, cut down to fit in one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
