"""How requests are read, where that differs from FastAPI's own way."""

import inspect
import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from egoscout.errors import InputError
from egoscout.media import voice_note

MAX_JSON_BYTES, MAX_PHOTO_BYTES = 32_000, 40_000_000


class PageRoute(APIRoute):
    """Refuses an unknown field. A body is JSON whatever its stated type, and the query may hold some of its fields."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), inspect.signature(self.endpoint).parameters

        async def read_and_handle(request: Request) -> Response:
            query = {name: value for name, value in request.query_params.items() if name != "key"}
            if self.body_field:
                body = await _body(request, MAX_JSON_BYTES, "The request is over 32 kB. Shorten it.")
                fields = query | _json_object(body)
                request = _JsonRequest(request, body, {n: v for n, v in fields.items() if n not in request.path_params})
            elif unknown := [name for name in query if name not in known]:
                raise wrong_field(unknown[0], "This route has no such field")
            return await handle(request)

        return read_and_handle


class _JsonRequest(Request):
    """A request whose body has been read and parsed already."""

    def __init__(self, request: Request, body: bytes, fields: dict[str, Any]) -> None:
        others = [(name, value) for name, value in request.headers.raw if name != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._sent, self._fields = body, fields

    async def body(self) -> bytes:
        return self._sent

    async def json(self) -> dict[str, Any]:
        return self._fields


def wrong_field(name: object, reason: str) -> InputError:
    return InputError(f"'{str(name)[:40]}' is wrong: {reason}.")


async def _photo(request: Request) -> bytes:
    return await _body(request, MAX_PHOTO_BYTES, "The photo is over 40 MB. Scale it down.")


Photo = Annotated[bytes, Depends(_photo)]
"""The whole body, whatever its stated type."""


async def _sound(request: Request) -> bytes:
    return await _body(request, voice_note.MAX_BYTES, voice_note.TOO_LARGE)


Sound = Annotated[bytes, Depends(_sound)]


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
