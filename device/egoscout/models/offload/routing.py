"""The heavy calls of questions and of indexing, each run on the home server if it can take it, and otherwise here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from egoscout.arrays import Floats, Picture
from egoscout.config import Mode, Settings, Work, is_endpoint
from egoscout.errors import ModelError, ScoutError, ServerError
from egoscout.models.files import Role
from egoscout.models.interfaces import (
    Frames,
    Generator,
    Glancer,
    ImageEmbedder,
    LargeReader,
    Looker,
    Message,
    Sight,
    Style,
    TextEmbedder,
    Transcriber,
    Utterance,
    style_of,
)
from egoscout.models.offload import wire
from egoscout.models.offload.home import Errand, HomeServer
from egoscout.models.offload.remote import Made, RemoteModel

Item = TypeVar("Item")

# Short calls let a question in between them, and lose little when the server goes away.
PICTURES_PER_CALL, TEXTS_PER_CALL = 4, 128
_BACKLOG_WORK: dict[Role, Work] = {"image": "embedding", "text": "embedding", "vision": "captions", "speech": "speech"}


class LocalModels(Protocol):
    @property
    def image(self) -> ImageEmbedder: ...
    @property
    def text(self) -> TextEmbedder: ...
    @property
    def speech(self) -> Transcriber: ...
    @property
    def vision(self) -> Looker: ...
    @property
    def policy(self) -> Generator: ...
    @property
    def has_light_speech(self) -> bool: ...
    def source(self, role: Role) -> str: ...
    def identity(self, role: Role) -> str: ...
    def is_ready(self, role: Role) -> bool: ...
    def prepare(self, role: Role) -> object: ...


class PolicyLostError(ModelError):
    """The server's policy has gone, and no model here can carry its conversation on."""


class _Routes:
    def __init__(self, local: LocalModels, server: HomeServer, settings: Settings) -> None:
        self._local, self._server, self._modes = local, server, settings.server
        self._language = settings.index.language

    def _embedded(
        self,
        errand: Errand,
        items: Sequence[Item],
        per_call: int,
        there: Callable[[RemoteModel, Sequence[Item]], Made[Floats] | None],
        here: Callable[[Sequence[Item]], Floats],
    ) -> Floats:
        """Only the library's own model will do. What the server has finished is not embedded again."""
        parts: list[Floats] = []
        remote = RemoteModel(self._server, replace(errand, model=self._local.identity(errand.role)))
        for first in range(0, len(items), per_call):
            if not (made := there(remote, items[first : first + per_call])):
                return np.concatenate([*parts, here(items[first:])])
            parts.append(made.value)
        return np.concatenate(parts)

    def _embedded_pictures(self, errand: Errand, pictures: Sequence[Picture], *, at_a_glance: bool = False) -> Floats:
        def here(rest: Sequence[Picture]) -> Floats:
            model = self._local.image
            return model.glance_at(rest) if at_a_glance and isinstance(model, Glancer) else model.embed_pictures(rest)

        return self._embedded(errand, pictures, PICTURES_PER_CALL, RemoteModel.embed_pictures, here)


class QuestionModels(_Routes):
    """A `Looker`, and the other calls of a question that are worth sending away."""

    runs_on = "the home server or this device"

    @property
    def _looking(self) -> Errand:
        return Errand("vision", self._modes.mode("looking"), "question")

    @property
    def server_sight(self) -> Sight | None:
        """What the server's vision model should be shown, if a call would go to it now."""
        return Sight(offer.frames, offer.side) if (offer := self._server.offer(self._looking)) else None

    def server_reader(self) -> LargeReader | None:
        """The server's vision model. A call that it misses fails, since no small model can stand in for it."""
        if not (offer := self._server.offer(self._looking)):
            return None
        remote = RemoteModel(self._server, replace(self._looking, model=offer.model))

        def look(pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
            if not (made := remote.look(pictures, prompt, max_tokens)):
                raise ModelError("The home server did not answer.")
            return made.value

        return LargeReader(offer.model, Sight(offer.frames, offer.side), look)

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        made = RemoteModel(self._server, self._looking).look(pictures, prompt, max_tokens)
        return made.value if made else self._local.vision.look(self._for_here(pictures), prompt, max_tokens)

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        made = RemoteModel(self._server, self._looking).weigh(pictures, prompt, replies)
        return made.value if made else self._local.vision.weigh(self._for_here(pictures), prompt, replies)

    def _for_here(self, pictures: Sequence[Picture]) -> Sequence[Picture]:
        takes_many = is_endpoint(self._local.source("vision"))
        return [pictures.best] if isinstance(pictures, Frames) and not takes_many else pictures

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        is_barred = "never" in (self._modes.mode("looking"), self._modes.mode("embedding"))
        return self._embedded_pictures(Errand("image", "never" if is_barred else "auto", "question"), pictures)

    def transcribe(self, samples: Floats) -> list[Utterance]:
        """Only a model that is prepared here stands in for the server's: a question must not wait for a download."""
        errand = Errand("speech", self._modes.mode("speech"), "question")
        if made := RemoteModel(self._server, errand).transcribe(samples, self._language):
            return made.value
        if not self._local.is_ready("speech"):
            raise ModelError("The speech model is not prepared. Run 'scout models prepare speech'.")
        return self._local.speech.transcribe(samples)

    def server_policy(self) -> "ServerPolicy | None":
        errand = Errand("policy", self._modes.mode("policy"), "question")
        if not (offer := self._server.offer(errand)):
            return None
        return ServerPolicy(RemoteModel(self._server, replace(errand, model=offer.model)), offer.style, self._local)


class ServerPolicy:
    """A `Generator`. A turn that the server misses is written here, if the policy here reads the same prompts."""

    runs_on = "the home server"

    def __init__(self, remote: RemoteModel, style: Style | None, local: LocalModels) -> None:
        self._remote, self.style, self._local = remote, style, local

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        if made := self._remote.generate(messages, max_tokens, grammar):
            return made.value
        local = self._local
        if not local.is_ready("policy") or style_of(local.policy, local.source("policy")) != self.style:
            raise PolicyLostError("The home server's policy is out of reach. Ask again.")
        return local.policy.generate(messages, max_tokens, grammar)


class BacklogModels(_Routes):
    """Text comes with the name of the model that made it. With `only_there`, nothing runs here."""

    def __init__(self, local: LocalModels, server: HomeServer, settings: Settings, *, only_there: bool = False) -> None:
        super().__init__(local, server, settings)
        self._only_there = only_there

    def _errand(self, role: wire.ServedRole) -> Errand:
        mode: Mode = self._modes.mode(_BACKLOG_WORK[role])
        return Errand(role, "always" if self._only_there and mode == "auto" else mode, "backlog")

    def prepare(self, role: Role) -> None:
        """Makes the model here ready, unless it will never be needed: the server may go when the network does."""
        is_only_there = role in _BACKLOG_WORK and self._modes.mode(_BACKLOG_WORK[role]) == "always"
        if not is_only_there and not self._local.is_ready(role):
            self._local.prepare(role)

    def server_model(self, role: wire.ServedRole) -> str | None:
        """None if the server has none, or is not to be sent this work."""
        try:
            offer = self._server.offer(self._errand(role))
        except ServerError as error:
            if error.kind != "not_offered":
                raise
            return None
        return offer.model if offer else None

    def embed_pictures(self, pictures: Sequence[Picture]) -> Floats:
        return self._embedded_pictures(self._errand("image"), pictures)

    @property
    def glances(self) -> bool:
        """Whether `glance_at` may give rougher vectors than `embed_pictures`."""
        with suppress(ScoutError):  # Embedding meets the same trouble, and reports it.
            if self._errand("image").mode != "always" and self._local.is_ready("image"):
                return isinstance(model := self._local.image, Glancer) and model.can_glance
        return False

    def glance_at(self, pictures: Sequence[Picture]) -> Floats:
        return self._embedded_pictures(self._errand("image"), pictures, at_a_glance=True)

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return self._embedded(
            self._errand("text"),
            texts,
            TEXTS_PER_CALL,
            RemoteModel.embed_texts,
            lambda rest: self._local.text.embed_texts(rest),
        )

    def describe(self, picture: Picture, prompt: str, max_tokens: int) -> Made[str]:
        made = RemoteModel(self._server, self._errand("vision")).look([picture], prompt, max_tokens)
        return made or Made(self._local.vision.look([picture], prompt, max_tokens), self._local.identity("vision"))

    @property
    def hears_side_by_side(self) -> bool:
        """Whether speech is sure to be transcribed here, by a model that is best given one core for each sound."""
        mode = self._errand("speech").mode
        is_here = mode == "never" or (mode == "auto" and not self._server.is_paired)
        with suppress(ScoutError):  # As for `glances`.
            return is_here and self._local.has_light_speech
        return False

    def transcribe(self, samples: Floats) -> Made[list[Utterance]]:
        made = RemoteModel(self._server, self._errand("speech")).transcribe(samples, self._language)
        return made or Made(self._local.speech.transcribe(samples), self._local.identity("speech"))
