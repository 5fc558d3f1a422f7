"""The model interfaces on the home server. Each method gives None where the call is to run on this device instead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel

from egoscout.arrays import Floats, Picture
from egoscout.errors import ContextFullError, ServerError
from egoscout.heard import Word
from egoscout.models.interfaces import Message, Utterance
from egoscout.models.offload import wire
from egoscout.models.offload.home import Errand, HomeServer
from egoscout.models.offload.link import Link
from egoscout.models.offload.packing import pack_picture, pack_sound, unpack_vectors
from egoscout.text import one_line

Result = TypeVar("Result")

FAILED_MODEL_REST_SECONDS, OVERTAKEN_REST_SECONDS = 60, 30


@dataclass(frozen=True)
class Made(Generic[Result]):
    value: Result
    model: str


class RemoteModel:
    def __init__(self, server: HomeServer, errand: Errand) -> None:
        self._server, self._errand = server, errand

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> Made[str] | None:
        def request() -> wire.Look:
            return wire.Look(pictures=list(map(pack_picture, pictures)), prompt=prompt, max_tokens=max_tokens)

        return self._call("look", request, wire.Reply[str], str)

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> Made[list[float]] | None:
        def request() -> wire.Weigh:
            return wire.Weigh(pictures=list(map(pack_picture, pictures)), prompt=prompt, replies=list(replies))

        def one_each(weights: list[float]) -> list[float]:
            return [weight for weight, _ in zip(weights, replies, strict=True)]

        return self._call("weigh", request, wire.Reply[list[float]], one_each)

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None) -> Made[str] | None:
        def request() -> wire.Generate:
            said = [wire.Said(role=message.role, content=message.content) for message in messages]
            return wire.Generate(messages=said, max_tokens=max_tokens, grammar=grammar)

        return self._call("generate", request, wire.Reply[str], str)

    def embed_pictures(self, pictures: Sequence[Picture]) -> Made[Floats] | None:
        def request() -> wire.EmbedPictures:
            return wire.EmbedPictures(pictures=[pack_picture(picture, exact=True) for picture in pictures])

        return self._call(
            "embed/pictures", request, wire.Reply[list[str]], partial(unpack_vectors, count=len(pictures))
        )

    def embed_texts(self, texts: Sequence[str]) -> Made[Floats] | None:
        def request() -> wire.EmbedTexts:
            # The embedder reads far less of a text than this.
            return wire.EmbedTexts(texts=[text[: wire.MAX_TEXT_CHARACTERS] for text in texts])

        return self._call("embed/texts", request, wire.Reply[list[str]], partial(unpack_vectors, count=len(texts)))

    def transcribe(self, samples: Floats, language: str) -> Made[list[Utterance]] | None:
        def utterances(heard: list[wire.Heard]) -> list[Utterance]:
            return [
                Utterance(each.start, each.end, each.text, tuple(Word(**word.model_dump()) for word in each.words))
                for each in heard
            ]

        request, reply = partial(pack_sound, samples), wire.Reply[list[wire.Heard]]
        return self._call("transcribe", request, reply, utterances, language=language.lower())

    def _call(
        self,
        route: str,
        request: Callable[[], BaseModel | bytes],
        shape: type[wire.Reply[Any]],
        unpack: Callable[[Any], Result],
        **query: str,
    ) -> Made[Result] | None:
        """`request` is made only if it will be sent."""
        errand = self._errand

        def attempt(link: Link, deadline: float) -> Made[Result]:
            try:
                body = request()
            except ValueError as error:
                raise link.trouble("unsuited", "cannot take this call, which is past its limits") from error
            reply = link.call(f"/v1/{route}?{urlencode({'priority': errand.priority, **query})}", body, shape, deadline)
            if reply.problem:
                raise self._failure(link, reply.problem)
            # The server may have been restarted with another model since it last said what it offers.
            if errand.model not in (None, reply.model):
                raise link.trouble("other_model", f"now has another {errand.role} model, so its result is not used")
            try:
                if reply.result is None:
                    raise ValueError("there is no result")
                return Made(unpack(reply.result), reply.model)
            except ValueError as error:
                what = f"gave an unusable {errand.role} result. Restart it"
                raise link.trouble("model_failed", what, FAILED_MODEL_REST_SECONDS) from error

        return self._server.run(errand, attempt)

    def _failure(self, link: Link, problem: wire.Problem) -> ContextFullError | ServerError:
        role, detail = self._errand.role, one_line(problem.detail)[:300].rstrip(".")
        if problem.code == "busy":
            return link.trouble("busy", "is busy. Try again shortly", OVERTAKEN_REST_SECONDS)
        if problem.code == "failed":
            return link.trouble("model_failed", f"could not run its {role} model: {detail}", FAILED_MODEL_REST_SECONDS)
        # A caller that needs this very model can try again with less. Any other runs the call here.
        if problem.code == "context_full" and (role == "policy" or (role == "vision" and self._errand.model)):
            return ContextFullError(f"{detail}.")
        return link.trouble("unsuited", f"cannot take this call: {detail}")
