"""Pictures, video and sound. A request names a recording's id, never a path."""

import threading
from typing import Annotated, Any

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from egoscout.media.pictures import THUMBNAIL_SIDE
from egoscout.memory import Memory
from egoscout.search.originals import original
from egoscout.search.searcher import Searcher
from egoscout.time import at_offset, is_uncertain
from egoscout.viewing import playback

MAX_CONVERSIONS = 4

# Browsers go by the content. A type from this table keeps any file from being taken for a page.
_CONTAINERS = {".webm": "webm", ".mkv": "webm", ".mka": "webm", ".mp3": "mpeg", ".wav": "wav", ".flac": "flac"}
_CONTAINERS |= {".ogg": "ogg", ".opus": "ogg", ".aac": "aac"}
_conversions = threading.BoundedSemaphore(MAX_CONVERSIONS)

Offset = Annotated[float, Field(ge=0, le=1e10)]


def recording(memory: Memory, recording_id: int) -> dict[str, Any]:
    """`kept` are the offsets that are not forgotten."""
    library = memory.library
    with library.snapshot():
        found = playback.recording_with(library, recording_id)
        return {
            "id": found.id,
            "path": found.path,
            "kind": found.kind,
            "start": at_offset(found.start, found.utc_offset),
            "duration": found.duration,
            "uncertain": is_uncertain(found.time_source),
            "offline": original(library, found) is None,
            "is_whole": not library.forgotten.offsets(found.id),
            "kept": playback.kept_offsets(library, found),
        }


def frame(
    memory: Memory, recording_id: int, offset: Offset, side: Annotated[int, Field(ge=32, le=1920)] = THUMBNAIL_SIDE
) -> Response:
    with memory.library.snapshot():
        found = playback.recording_with(memory.library, recording_id)
        still = playback.still(Searcher(memory.library, memory.models), found, offset, side)
    return Response(still.content, media_type=still.media_type)


def whole(memory: Memory, recording_id: int) -> Response:
    found = playback.recording_with(memory.library, recording_id)
    path = playback.whole_original(memory.library, found)
    return FileResponse(path, media_type=f"{found.kind}/{_CONTAINERS.get(path.suffix.lower(), 'mp4')}")


def clip(memory: Memory, recording_id: int, offset: Offset, seconds: float) -> Response:
    found = playback.recording_with(memory.library, recording_id)
    if not _conversions.acquire(blocking=False):
        raise HTTPException(429, "Several clips are being converted already. Try again in a moment.")
    try:
        with memory.library.locks.announce("asking"):
            content = playback.preview(memory.library, found, offset, seconds)
    finally:
        _conversions.release()
    return Response(content, media_type=f"{found.kind}/mp4")
