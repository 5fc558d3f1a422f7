"""Finding the file that holds a recording."""

import os
from contextlib import suppress
from pathlib import Path

from egoscout.media.identity import sampled_fingerprint, sampled_part
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording


def original(library: Library, recording: StoredRecording) -> Path | None:
    """A camera reuses names, so the file now at a recording's path may hold another."""
    for path in library.recordings.paths(recording.id):
        with suppress(OSError):
            if os.access(path, os.R_OK) and (
                library.recordings.is_as_noted(path) or sampled_fingerprint(path) == sampled_part(recording.fingerprint)
            ):
                return path
    return None


def is_offline(library: Library, recording: StoredRecording) -> bool:
    """Whether no file that can be read now holds it."""
    return original(library, recording) is None
