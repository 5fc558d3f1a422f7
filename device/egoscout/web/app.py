"""The page's routes, their description, and how failures become one line with a status."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import APIKeyQuery, HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from egoscout.errors import InputError, ScoutError
from egoscout.text import one_line
from egoscout.things.catalogue import UnknownThingError
from egoscout.viewing.playback import NothingToShowError
from egoscout.web import aloud, belongings, browsing, naming, owning, playing
from egoscout.web.address import Address
from egoscout.web.endpoints import OpenMemory, endpoint
from egoscout.web.guard import STATIC, Guard
from egoscout.web.questions import JSON_LINES, Questions
from egoscout.web.reading import PageRoute, wrong_field
from egoscout.web.seeker import Seeker
from egoscout.web.shapes import AnswerEvent, ErrorEvent, StepEvent

_FOLDER = Path(__file__).parent / "static"
# Systems differ in what they take these suffixes for, and a browser refuses a script of the wrong type.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

# A handler's name is its operation's id, by which generated clients call it.
HANDLERS: dict[str, Callable[..., object]] = {
    "GET /api/search": browsing.search,
    "POST /api/search": browsing.search_by_photo,
    "GET /api/calendar": browsing.calendar,
    "GET /api/days/{when}": browsing.day,
    "GET /api/lines": browsing.lines,
    "GET /api/transcript": naming.transcript,
    "POST /api/correct": naming.correct,
    "GET /api/voices": naming.voices,
    "GET /api/people": naming.people,
    "POST /api/people": naming.name_voice,
    "DELETE /api/people": naming.forget_person,
    "GET /api/things/sightings": belongings.sightings,
    "GET /api/things/picture": belongings.thing_picture,
    "DELETE /api/things": belongings.forget_thing,
    "GET /api/answers": browsing.answers,
    "GET /api/answers/{exchange_id}": browsing.conversation,
    "DELETE /api/answers": owning.delete_answers,
    "DELETE /api/answers/{exchange_id}": owning.delete_answer,
    "GET /api/outline": owning.outline,
    "GET /api/status": owning.status,
    "GET /api/server": owning.server,
    "POST /api/forget": owning.forget,
    "POST /api/lift": owning.lift,
    "POST /api/recordings/{recording_id}/time": owning.retime,
    "GET /api/recordings/{recording_id}": playing.recording,
    "GET /api/recordings/{recording_id}/frame": playing.frame,
    "GET /api/recordings/{recording_id}/original": playing.original,
    "GET /api/recordings/{recording_id}/clip": playing.clip,
}


def _bytes_of(*media_types: str) -> dict[str, Any]:
    return {"content": {each: {"schema": {"type": "string", "format": "binary"}} for each in media_types}}


def _takes(*media_types: str) -> dict[str, Any]:
    return {"requestBody": {"required": True} | _bytes_of(*media_types)}


def _sends(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: _bytes_of(*media_types)}}


# What a handler's annotations cannot tell the description.
_NOT_JSON: dict[Callable[..., object], dict[str, Any]] = {
    browsing.search_by_photo: {"openapi_extra": _takes("image/*")},
    belongings.Belongings.add_thing_from_photo: {"openapi_extra": _takes("image/*")},
    belongings.thing_picture: _sends("image/jpeg"),
    playing.frame: _sends("image/jpeg", "image/webp"),
    playing.original: _sends("video/*", "audio/*"),
    playing.clip: _sends("video/mp4", "audio/mp4"),
}
_REFUSAL = {
    "description": "One line that says what is wrong.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}


class _JsonLines(JSONResponse):
    """Has the description give the schema of one line."""

    media_type = JSON_LINES


def make_app(
    open_memory: OpenMemory,
    questions: Questions,
    seeker: Seeker | Address | None = None,
    address: Address | None = None,
) -> ASGIApp:
    """`seeker` may be left out, with `address` in its place. One is then started, and lasts as long as the program."""
    if isinstance(seeker, Address):
        seeker, address = None, seeker
    if address is None:
        raise TypeError("make_app needs the page's address.")
    seeker = seeker or Seeker(open_memory, questions.is_busy, is_never_closed=True)
    failures = (ScoutError, RequestValidationError, HTTPException, ClientDisconnect, OSError)
    app = FastAPI(
        title="egoscout",
        summary="The routes of 'scout ui', for its page and for scripts.",
        version=version("egoscout"),
        openapi_url="/api/openapi.json",
        # The pages that render the description load scripts from the internet, so they are left out.
        docs_url=None,
        redoc_url=None,
        # The guard checks the key. This puts it into the description.
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(APIKeyQuery(name="key", auto_error=False))],
        responses={"4XX": _REFUSAL, "503": _REFUSAL},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(failures, _one_line),
    )
    app.router.route_class = PageRoute
    _add_file(app, "/", _FOLDER / "index.html", "text/html")
    for file in (file for file in _FOLDER.rglob("*") if file.suffix in _TYPES):
        _add_file(app, STATIC + file.relative_to(_FOLDER).as_posix(), file, _TYPES[file.suffix])
    app.post("/api/ask", response_class=_JsonLines, response_model=StepEvent | AnswerEvent | ErrorEvent)(questions.ask)
    app.post("/api/hear", openapi_extra=_takes("audio/*", "video/*", "application/octet-stream"))(questions.hear)
    app.post("/api/speak", **_sends("audio/wav"))(aloud.speak)
    things = belongings.Belongings(seeker)
    seeking: dict[str, Callable[..., object]] = {
        "GET /api/things": things.things,
        "POST /api/things": things.add_thing,
        "POST /api/things/photo": things.add_thing_from_photo,
        "POST /api/things/not-this": things.reject_sighting,
    }
    for name, handler in (HANDLERS | seeking).items():
        (method, path), respond = name.split(), endpoint(open_memory, handler)
        app.add_api_route(path, respond, methods=[method], **_NOT_JSON.get(getattr(handler, "__func__", handler), {}))
        if method == "GET":
            app.add_api_route(path, respond, methods=["HEAD"], response_model=None, include_in_schema=False)
    return Guard(app, address)


def _add_file(app: FastAPI, path: str, file: Path, media_type: str) -> None:
    async def respond(_: Request) -> Response:
        return FileResponse(file, media_type=media_type)

    app.add_route(path, respond, include_in_schema=False)


async def _one_line(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, text = error.status_code, error.detail
        case RequestValidationError():
            problem = error.errors()[0]
            # Its place is "body", "query" or "path", then the field, then any index in a list.
            status, text = 400, str(wrong_field(problem["loc"][:2][-1], problem["msg"]))
        case NothingToShowError() | UnknownThingError():
            status, text = 404, str(error)
        case InputError() | ClientDisconnect():
            status, text = 400, str(error)
        case OSError():
            status, text = 503, f"{error}. Check the path, its permissions and the free space."
        case _:
            status, text = 503, str(error)
    return PlainTextResponse(one_line(text), status)
