"""The routes."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

import numpy as np
import prometheus_client
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from egoscout.models.interfaces import TURN_FORMAT, TURN_FORMATS, Multilingual
from egoscout.models.offload import wire
from egoscout.models.offload.packing import pack_vectors
from egoscout_server import inputs
from egoscout_server.calls import Calls
from egoscout_server.devices import Devices
from egoscout_server.gate import OPEN_ROUTES, Gate
from egoscout_server.lineup import Served
from egoscout_server.metrics import Metrics
from egoscout_server.refusals import STATUSES, RefusedError

Read = TypeVar("Read")

_LEAST_WEIGHT = -1e9  # JSON has no infinity.
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": wire.Problem, "description": code.replace("_", " ").capitalize()}
    for code, status in STATUSES.items()
}
_SOUND = {
    "required": True,
    "description": f"Up to {wire.MAX_SOUND_SECONDS} s of mono sound: 16-bit little-endian samples at 16 kHz.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@dataclass(frozen=True)
class Limits:
    queue: int = 16
    rate: float = 100
    engine_calls: int = 8


def build_app(lineup: Mapping[wire.ServedRole, Served], hardware: str, devices: Devices, limits: Limits) -> ASGIApp:
    # The pages that render the description load scripts from the internet, so they are left out.
    app = FastAPI(
        title="scout-server",
        summary="egoscout's model interfaces, for paired devices.",
        version=version("egoscout"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    metrics = Metrics()
    offers = {str(role): served.offer for role, served in lineup.items()}
    turn_format = max((TURN_FORMATS[offer.style] for offer in offers.values() if offer.style), default=TURN_FORMAT)
    greeting = wire.Hello(
        protocol=wire.PROTOCOL, version=app.version, turn_format=turn_format, hardware=hardware, offers=offers
    )
    # The gate checks the token. This puts it into the description.
    guarded = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))], responses=_REFUSALS)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Needs no token, and tells nothing but that the models are loaded."""
        return {"status": "ok"}

    @guarded.get("/hello")
    async def hello() -> wire.Hello:
        """The protocol's version, and the model of each role."""
        return greeting

    @guarded.get("/metrics", responses={200: {"content": {"text/plain": {}}}})
    async def prometheus_metrics() -> Response:
        return PlainTextResponse(prometheus_client.generate_latest(metrics.registry))

    _add_model_routes(guarded, Calls(lineup, limits.queue, limits.engine_calls, metrics))
    app.include_router(guarded)
    for kind in (RefusedError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    return Gate(app, devices, limits.rate, metrics, {*OPEN_ROUTES, *app.openapi()["paths"]})


def _add_model_routes(routes: APIRouter, calls: Calls) -> None:
    decoders = ThreadPoolExecutor(2)

    async def decoded(read: Callable[[Any], Read], sent: Any) -> Read:
        return await asyncio.get_running_loop().run_in_executor(decoders, read, sent)

    @routes.post("/v1/look", response_model=wire.Reply[str])
    async def look(call: wire.Look, priority: wire.Priority = "question") -> Response:
        """The vision model's reply in words."""
        pictures = await decoded(inputs.read_pictures, call.pictures)
        return calls.start("look", "vision", priority, lambda model: model.look(pictures, call.prompt, call.max_tokens))

    @routes.post("/v1/weigh", response_model=wire.Reply[list[float]])
    async def weigh(call: wire.Weigh, priority: wire.Priority = "question") -> Response:
        """The log-likelihood of each possible reply, up to a shared constant."""
        pictures = await decoded(inputs.read_pictures, call.pictures)

        def work(model: Any) -> Any:
            return np.fmax(model.weigh(pictures, call.prompt, call.replies), _LEAST_WEIGHT).tolist()

        return calls.start("weigh", "vision", priority, work)

    @routes.post("/v1/generate", response_model=wire.Reply[str])
    async def generate(call: wire.Generate, priority: wire.Priority = "question") -> Response:
        """The policy's next turn."""
        inputs.check_grammar(call.grammar)
        messages = inputs.read_messages(call.messages)
        return calls.start(
            "generate", "policy", priority, lambda model: model.generate(messages, call.max_tokens, call.grammar)
        )

    @routes.post("/v1/embed/pictures", response_model=wire.Reply[list[str]])
    async def embed_pictures(call: wire.EmbedPictures, priority: wire.Priority = "backlog") -> Response:
        """A unit vector for each picture: little-endian 32-bit floats, in base64."""
        pictures = await decoded(inputs.read_pictures, call.pictures)
        return calls.start(
            "embed/pictures", "image", priority, lambda model: pack_vectors(model.embed_pictures(pictures))
        )

    @routes.post("/v1/embed/texts", response_model=wire.Reply[list[str]])
    async def embed_texts(call: wire.EmbedTexts, priority: wire.Priority = "backlog") -> Response:
        """A unit vector for each text, from the text model."""
        return calls.start("embed/texts", "text", priority, lambda model: pack_vectors(model.embed_texts(call.texts)))

    @routes.post("/v1/transcribe", response_model=wire.Reply[list[wire.Heard]], openapi_extra={"requestBody": _SOUND})
    async def transcribe(
        request: Request,
        language: Annotated[str, Query(pattern="^[a-z]{0,3}$", description="Empty means that it is detected.")] = "",
        priority: wire.Priority = "backlog",
    ) -> Response:
        """What is said, timed in seconds from the first sample."""
        samples = await decoded(inputs.read_sound, await request.body())

        def work(model: Any) -> list[wire.Heard]:
            transcriber = model.speaking(language) if isinstance(model, Multilingual) else model
            return [wire.Heard.model_validate(asdict(each)) for each in transcriber.transcribe(samples)]

        return calls.start("transcribe", "speech", priority, work)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RefusedError):
        return error.response
    if isinstance(error, HTTPException) and error.status_code in (404, 405):
        problem = wire.Problem(code="not_found", detail="There is no such route. /openapi.json lists them.")
        return JSONResponse(problem.model_dump(), error.status_code, error.headers)
    if not isinstance(error, RequestValidationError):
        return RefusedError("invalid", "The body is not JSON of a usable depth.").response
    first = error.errors()[0]
    # An unknown field's name is the client's own text.
    place = ".".join(map(str, first["loc"][: -1 if first["type"] == "extra_forbidden" else None]))
    return RefusedError("invalid", f"{place}: {first['msg']}.").response
