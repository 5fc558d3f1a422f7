"""Turning a plain function of the library into an HTTP endpoint."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import ConfigDict, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from egoscout.errors import InputError
from egoscout.json_text import as_json
from egoscout.memory import Memory

OpenMemory = Callable[[], Memory]
Endpoint = Callable[[Request], Awaitable[Response]]

MAX_JSON_BYTES, MAX_PHOTO_BYTES = 32_000, 40_000_000

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))
"""Holds a function's arguments to its annotations."""


def endpoint(open_memory: OpenMemory, handler: Callable[..., object], *, takes_photo: bool = False) -> Endpoint:
    """The handler runs in a thread, on its own connection. It gets the library, then the request's fields by name."""
    handler = checked(handler)

    def call(fields: dict[str, Any]) -> Response:
        with open_memory() as memory:
            result = handler(memory, **fields)
        return result if isinstance(result, Response) else Response(as_json(result), media_type="application/json")

    async def respond(request: Request) -> Response:
        return await run_in_threadpool(call, await read_fields(request, takes_photo=takes_photo))

    return respond


async def read_fields(request: Request, *, takes_photo: bool = False) -> dict[str, Any]:
    """From the query, the body and the path."""
    fields: dict[str, Any] = {name: value for name, value in request.query_params.items() if name != "key"}
    if takes_photo:
        fields["photo"] = await _body(request, MAX_PHOTO_BYTES, "The photo is over 40 MB. Scale it down.")
    elif request.method == "POST":
        fields |= _json_object(await _body(request, MAX_JSON_BYTES, "The request is over 32 kB. Shorten it."))
    return fields | request.path_params


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict) or not all(name.isascii() for name in value):
        raise InputError("The request is not a JSON object of known fields. Reload the page.")
    return value


async def _body(request: Request, limit: int, refusal: str) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, refusal)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, refusal)
    return bytes(body)
