"""The page's routes, and how failures become one line with a status."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from egoscout.errors import InputError, ScoutError
from egoscout.text import one_line
from egoscout.viewing.playback import NothingToShowError
from egoscout.web import browsing, owning, playing
from egoscout.web.address import Address
from egoscout.web.endpoints import OpenMemory, endpoint
from egoscout.web.guard import STATIC, Guard
from egoscout.web.questions import Questions

_FOLDER = Path(__file__).parent / "static"
# Systems differ in what they take these suffixes for, and a browser refuses a script of the wrong type.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

HANDLERS: dict[str, Callable[..., object]] = {
    "GET /api/search": browsing.search,
    "POST /api/search": browsing.search_by_photo,
    "GET /api/calendar": browsing.calendar,
    "GET /api/days/{when}": browsing.day,
    "GET /api/lines": browsing.lines,
    "GET /api/answers": browsing.answers,
    "GET /api/answers/{exchange_id}": browsing.conversation,
    "DELETE /api/answers": owning.delete_answers,
    "DELETE /api/answers/{exchange_id}": owning.delete_answers,
    "GET /api/outline": owning.outline,
    "GET /api/status": owning.status,
    "GET /api/server": owning.server,
    "POST /api/forget": owning.forget,
    "POST /api/lift": owning.lift,
    "POST /api/recordings/{recording_id}/time": owning.retime,
    "GET /api/recordings/{recording_id}": playing.recording,
    "GET /api/recordings/{recording_id}/frame": playing.frame,
    "GET /api/recordings/{recording_id}/original": playing.whole,
    "GET /api/recordings/{recording_id}/clip": playing.clip,
}


def make_app(open_memory: OpenMemory, questions: Questions, address: Address) -> ASGIApp:
    routes = [_file("/", _FOLDER / "index.html", "text/html"), Route("/api/ask", questions.ask, methods=["POST"])]
    for file in (file for file in _FOLDER.rglob("*") if file.suffix in _TYPES):
        routes.append(_file(STATIC + file.relative_to(_FOLDER).as_posix(), file, _TYPES[file.suffix]))
    for name, handler in HANDLERS.items():
        method, path = name.split()
        respond = endpoint(open_memory, handler, takes_photo=handler is browsing.search_by_photo)
        routes.append(Route(path, respond, methods=[method]))
    failures = (ScoutError, ValidationError, HTTPException, ClientDisconnect, OSError)
    return Guard(Starlette(routes=routes, exception_handlers=dict.fromkeys(failures, _one_line)), address)


def _file(path: str, file: Path, media_type: str) -> Route:
    async def respond(_: Request) -> Response:
        return FileResponse(file, media_type=media_type)

    return Route(path, respond)


async def _one_line(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, text = error.status_code, error.detail
        case ValidationError():
            problem = error.errors()[0]
            status, text = 400, f"'{str(problem['loc'][-1])[:40]}' is wrong: {problem['msg']}."
        case NothingToShowError():
            status, text = 404, str(error)
        case InputError() | ClientDisconnect():
            status, text = 400, str(error)
        case OSError():
            status, text = 503, f"{error}. Check the path, its permissions and the free space."
        case _:
            status, text = 503, str(error)
    return PlainTextResponse(one_line(text), status)
