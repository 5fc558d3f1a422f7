"""Pictures, video and sound. A request names a recording's id, never a path."""

import threading
from typing import Annotated

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from egoscout.media.pictures import THUMBNAIL_SIDE
from egoscout.memory import Memory
from egoscout.viewing.playback import Playback

MAX_CONVERSIONS = 4

# Browsers go by the content. A type from this table keeps any file from being taken for a page.
_CONTAINERS = {".webm": "webm", ".mkv": "webm", ".mka": "webm", ".mp3": "mpeg", ".wav": "wav", ".flac": "flac"}
_CONTAINERS |= {".ogg": "ogg", ".opus": "ogg", ".aac": "aac"}
_conversions = threading.BoundedSemaphore(MAX_CONVERSIONS)

Offset = Annotated[float, Field(ge=0, le=1e10)]


def recording(memory: Memory, recording_id: int) -> Playback:
    return memory.playback(recording_id)


def frame(
    memory: Memory, recording_id: int, offset: Offset, side: Annotated[int, Field(ge=32, le=1920)] = THUMBNAIL_SIDE
) -> Response:
    still = memory.frame_at(recording_id, offset, longest_side=side)
    return Response(still.content, media_type=still.media_type)


def whole(memory: Memory, recording_id: int) -> Response:
    kind, path = memory.playback(recording_id).kind, memory.original(recording_id)
    return FileResponse(path, media_type=f"{kind}/{_CONTAINERS.get(path.suffix.lower(), 'mp4')}")


def clip(memory: Memory, recording_id: int, offset: Offset, seconds: float) -> Response:
    kind = memory.playback(recording_id).kind
    if not _conversions.acquire(blocking=False):
        raise HTTPException(429, "Several clips are being converted already. Try again in a moment.")
    try:
        content = memory.converted_clip(recording_id, offset, seconds)
    finally:
        _conversions.release()
    return Response(content, media_type=f"{kind}/mp4")
