"""Turning a plain function of the library into a FastAPI endpoint."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from fastapi import Response

from egoscout.json_text import as_json
from egoscout.memory import Memory

OpenMemory = Callable[[], Memory]


def endpoint(open_memory: OpenMemory, handler: Callable[..., object]) -> Callable[..., Response]:
    """The handler's first argument is the library. FastAPI checks and describes the others, and its result.

    The library is no FastAPI dependency, since those are made in another thread, and a connection stays in its own.
    """

    @wraps(handler)
    def respond(**fields: Any) -> Response:
        with open_memory() as memory:
            result = handler(memory, **fields)
        # This spells times as `scout --json` does. Pydantic would write UTC as "Z", and fail on half a surrogate pair.
        return result if isinstance(result, Response) else Response(as_json(result), media_type="application/json")

    signature = inspect.signature(handler)
    _, *fields = signature.parameters.values()
    respond.__dict__["__signature__"] = signature.replace(parameters=fields)
    return respond
