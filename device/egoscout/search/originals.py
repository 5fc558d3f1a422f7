"""Finding the file that holds a recording."""

from contextlib import suppress
from pathlib import Path

from egoscout.media.probe import fingerprint
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording


def original(library: Library, recording: StoredRecording) -> Path | None:
    """None if it is offline. A camera reuses names, so the file now at a recording's path may hold another."""
    for path in library.recordings.paths(recording.id):
        with suppress(OSError):
            if library.recordings.is_as_noted(path) or fingerprint(path) == recording.fingerprint:
                return path
    return None
