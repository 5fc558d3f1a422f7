"""Pictures, video and sound. A request names a recording's id, never a path."""

import threading
from typing import Annotated

from fastapi import Response
from fastapi.responses import FileResponse
from pydantic import Field, FiniteFloat
from starlette.exceptions import HTTPException

from egoscout.media.pictures import THUMBNAIL_SIDE
from egoscout.memory import Memory
from egoscout.viewing.playback import Playback
from egoscout.web.shapes import Seconds

MAX_CONVERSIONS = 4

# Browsers go by the content. A type from this table keeps any file from being taken for a page.
_CONTAINERS = {".webm": "webm", ".mkv": "webm", ".mka": "webm", ".mp3": "mpeg", ".wav": "wav", ".flac": "flac"}
_CONTAINERS |= {".ogg": "ogg", ".opus": "ogg", ".aac": "aac"}
_conversions = threading.BoundedSemaphore(MAX_CONVERSIONS)


def recording(memory: Memory, recording_id: int) -> Playback:
    """What a player needs to know of a recording."""
    return memory.playback(recording_id)


def frame(
    memory: Memory, recording_id: int, offset: Seconds, side: Annotated[int, Field(ge=32, le=1920)] = THUMBNAIL_SIDE
) -> Response:
    """The picture that is `offset` seconds into the file, with a longer side of about `side` pixels."""
    still = memory.frame_at(recording_id, offset, longest_side=side)
    return Response(still.content, media_type=still.media_type)


def original(memory: Memory, recording_id: int) -> Response:
    """The file itself, unless part of it is forgotten. A `Range` header gets part of it, with status 206."""
    kind, path = memory.playback(recording_id).kind, memory.original(recording_id)
    return FileResponse(path, media_type=f"{kind}/{_CONTAINERS.get(path.suffix.lower(), 'mp4')}")


def clip(
    memory: Memory, recording_id: int, offset: Seconds, seconds: FiniteFloat, sound_only: bool = False
) -> Response:
    """At most 30 s of the file, as an MP4 that any browser plays. It ends where a forgotten part begins."""
    kind = "audio" if sound_only else memory.playback(recording_id).kind
    if not _conversions.acquire(blocking=False):
        raise HTTPException(429, "Several clips are being converted already. Try again in a moment.")
    try:
        content = memory.converted_clip(recording_id, offset, seconds, sound_only=sound_only)
    finally:
        _conversions.release()
    return Response(content, media_type=f"{kind}/mp4")
