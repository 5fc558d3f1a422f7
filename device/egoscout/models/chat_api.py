"""One request to an OpenAI-compatible server: waiting while it is busy, and leaving out what it refuses."""

import logging
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx
from pydantic import BaseModel, Field, ValidationError, field_validator

from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError, first_line

log = logging.getLogger(__name__)

Json = dict[str, Any]

CONNECT_SECONDS = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.25, 8
# OpenAI's newer models and Azure give no more.
ALTERNATIVES, FEWER_ALTERNATIVES = 20, 5
EFFORTS = ("none", "minimal", "low")

_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum model length|encoder cache size|(prompt|input) (is )?too long"
    r"|too large to process|request too large|input tokens? (count .*)?exceed"
    r"|too many images|at most [1-9]\d* image|only supports one image|supports up to \d+ images"
    r"|maximum (number )?of (\d+ )?images",
    re.IGNORECASE,
)
# OpenAI says this where other servers give an empty reply that was cut short.
_NO_REPLY_YET = "output limit was reached"


class Alternative(BaseModel):
    token: str
    logprob: float | None = None


class Token(Alternative):
    top_logprobs: list[Alternative] | None = None


class Completion(BaseModel):
    """A count that the server does not give is 0."""

    text: str = ""
    reasoning: str = ""
    is_cut: bool = False
    tokens: list[Token] = Field(default_factory=list)
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    is_from_ollama: bool = False

    @field_validator("text", mode="before")
    @classmethod
    def _joined(cls, content: Any) -> Any:
        """Some servers give a list of parts."""
        return "".join(_at(part, str, "text") for part in content) if isinstance(content, list) else content


class ChatApi:
    """`url` is the API's root, then optionally `#` and a model's name. The default is the server's first model."""

    def __init__(self, url: str, settings: ModelSettings, temperature: float) -> None:
        address, _, self._named_model = url.partition("#")
        try:
            root = httpx.URL(address.rstrip("/").removesuffix("/chat/completions"))
        except httpx.InvalidURL as error:
            raise ModelError(f"'{address}' is not a URL. Write it like http://localhost:11434/v1.") from error
        root = root if root.path.strip("/") else root.join("/v1")
        self.address = str(root.copy_with(userinfo=b""))
        self._timeout = settings.timeout_seconds
        key = settings.api_key.get_secret_value()
        # The environment's proxy is ignored: frames go to the server that the user named and nowhere else.
        self._client = httpx.Client(
            base_url=root, headers={"Authorization": f"Bearer {key}"} if key else {}, transport=httpx.HTTPTransport()
        )
        # What this server takes, as far as is known. Each request gives the limit its value.
        self._options: Json = {
            "max_tokens": None,
            "temperature": temperature,
            "top_logprobs": ALTERNATIVES,
            # Ollama and OpenAI read the first of these, and llama-server and vLLM the second.
            "reasoning_effort": EFFORTS[0],
            "chat_template_kwargs": {"enable_thinking": False},
        }

    @cached_property
    def model(self) -> str:
        if name := unquote(self._named_model) or _at(self.models(), str, "data", 0, "id"):
            return name
        raise ModelError(f"{self.address} lists no model. Load one there, or name an OpenAI-compatible API.")

    def models(self) -> Any:
        return self._json(self._send("GET", "models"))

    @cached_property
    def ollama_context(self) -> int:
        """How many tokens Ollama has loaded the model with, or 0 if it does not say."""
        with suppress(httpx.HTTPError, ValueError):
            running = self._client.get(self._client.base_url.join("../api/ps"), timeout=CONNECT_SECONDS).json()
            for each in _at(running, list, "models"):
                if _at(each, str, "name").lower() in (self.model.lower(), f"{self.model.lower()}:latest"):
                    return _at(each, int, "context_length")
        return 0

    def complete(self, messages: Sequence[Json], max_tokens: int | None, *, logprobs: bool = False) -> Completion:
        options = self._options
        while True:
            body = {"model": self.model, "messages": messages, **_filled(options, max_tokens, logprobs)}
            reply = self._send("POST", "chat/completions", body)
            may_be_refusal = reply.status_code in (400, 403, 422, 500, 501) and not _OVERFLOW.search(reply.text)
            if not may_be_refusal or (fewer := _without_refused(options, body, reply.text)) is None:
                is_cut = reply.status_code == 400 and _NO_REPLY_YET in reply.text
                completion = Completion(is_cut=True) if is_cut else self._completion(self._json(reply))
                # Only a change that helped is kept, because an error may name a parameter that is not its cause.
                self._options = options
                return completion
            log.debug("%s refused a parameter: %s", self.address, _complaint(reply))
            options = fewer

    def overflow(self) -> ContextFullError:
        return ContextFullError(f"The prompt is too long for {self.address}. Start it with a larger context.")

    def _send(self, method: str, route: str, body: Json | None = None) -> httpx.Response:
        """The first reply that does not say to come back later."""
        deadline, backoff, left = time.monotonic() + self._timeout, FIRST_WAIT_SECONDS, self._timeout
        while True:
            try:
                timeout = httpx.Timeout(left, connect=CONNECT_SECONDS)
                reply = self._client.request(method, route, json=body, timeout=timeout)
            except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
                raise ModelError(f"{self.address} did not answer in time. Raise models.timeout_seconds.") from error
            except httpx.HTTPError as error:
                raise ModelError(
                    f"Cannot reach {self.address}: {first_line(error)}. Start the server, or check the URL."
                ) from error
            if reply.status_code not in (429, 503) or _OVERFLOW.search(reply.text):
                return reply
            if "insufficient_quota" in reply.text:
                raise ModelError(f"The quota at {self.address} is used up. Add credit, or name another model.")
            wait = max(backoff, _retry_after(reply))
            if (left := deadline - time.monotonic() - wait) <= 0:
                raise ModelError(
                    f"{self.address} is not ready: {_complaint(reply)}. Try later, or raise models.timeout_seconds."
                )
            time.sleep(wait)
            backoff = min(2 * backoff, LONGEST_WAIT_SECONDS)

    def _json(self, reply: httpx.Response) -> Any:
        where, status = self.address, reply.status_code
        if status in (401, 403):
            raise ModelError(f"{where} refused the request. Set models.api_key to its key.")
        if status == 413 or (not reply.is_success and _OVERFLOW.search(reply.text)):
            raise self.overflow()
        if not reply.is_success:
            raise ModelError(f"{where} answered {status}: {_complaint(reply)}. Check the URL and the model's name.")
        try:
            return reply.json()
        except ValueError as error:
            raise ModelError(f"{where} did not answer with JSON. Name an OpenAI-compatible API.") from error

    def _completion(self, reply: Any) -> Completion:
        choice, usage = _at(reply, dict, "choices", 0), _at(reply, dict, "usage")
        problem = ModelError(f"{self.address} gave no chat completion. Name an OpenAI-compatible API.")
        if not (message := _at(choice, dict, "message")):
            raise problem
        try:
            return Completion(
                text=message.get("content") or "",
                reasoning=(_at(message, str, "reasoning_content") or _at(message, str, "reasoning")).strip(),
                is_cut=choice.get("finish_reason") == "length",
                tokens=_at(choice, list, "logprobs", "content"),
                prompt_tokens=_at(usage, int, "prompt_tokens"),
                completion_tokens=_at(usage, int, "completion_tokens"),
                reasoning_tokens=_at(usage, int, "completion_tokens_details", "reasoning_tokens"),
                is_from_ollama=reply.get("system_fingerprint") == "fp_ollama",
            )
        except ValidationError as error:
            raise problem from error


def _filled(options: Json, max_tokens: int | None, logprobs: bool) -> Json:
    filled = {name: max_tokens if name.startswith("max_") else value for name, value in options.items()}
    if (alternatives := filled.pop("top_logprobs", None)) and logprobs:
        filled |= {"logprobs": True, "top_logprobs": alternatives}
    return {name: value for name, value in filled.items() if value is not None}


def _without_refused(options: Json, sent: Json, complaint: str) -> Json | None:
    """The next options to try, or None if the complaint is about none of those sent.

    Servers word their refusals in many ways, and agree only on naming the parameter.
    """

    def changed(name: str, **instead: Any) -> Json:
        return {key: value for key, value in options.items() if key != name} | instead

    if "max_tokens" in sent and "max_completion_tokens" in complaint:
        return changed("max_tokens", max_completion_tokens=None)
    if "logprobs" in sent and re.search("logprobs", complaint, re.IGNORECASE):
        takes_fewer = sent["top_logprobs"] > FEWER_ALTERNATIVES and re.search(rf"\b{FEWER_ALTERNATIVES}\b", complaint)
        return changed("top_logprobs", top_logprobs=FEWER_ALTERNATIVES if takes_fewer else None)
    if "temperature" in sent and "temperature" in complaint:
        return changed("temperature")
    if "chat_template_kwargs" in sent and re.search("chat_template|enable_thinking", complaint):
        return changed("chat_template_kwargs")
    if "reasoning_effort" in sent and re.search("reasoning|think", complaint, re.IGNORECASE):
        higher = EFFORTS[EFFORTS.index(sent["reasoning_effort"]) + 1 :]
        offered = (effort for effort in higher if re.search(rf"\b{effort}\b", complaint))
        return changed("reasoning_effort", reasoning_effort=next(offered, None))
    return None


def _retry_after(reply: httpx.Response) -> float:
    """The header is a number of seconds, or a date."""
    value = reply.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, OverflowError):
        return float(parsedate_to_datetime(value).timestamp() - time.time())
    return 0


def _complaint(reply: httpx.Response) -> str:
    message = ""
    with suppress(ValueError):
        message = _at(reply.json(), str, "error", "message")
    return " ".join((message or reply.text or reply.reason_phrase).split())[:200].rstrip(".")


_Value = TypeVar("_Value")


def _at(reply: Any, kind: type[_Value], *path: str | int) -> _Value:
    """The value at a path in a reply, or an empty one if there is none of that kind."""
    try:
        for key in path:
            reply = reply[key]
    except (KeyError, IndexError, TypeError):
        return kind()
    return reply if isinstance(reply, kind) else kind()
