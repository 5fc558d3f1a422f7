"""The two generative roles on an OpenAI-compatible server, such as Ollama, llama-server or vLLM."""

import base64
import io
import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image

from egoscout.arrays import Picture
from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, ModelError
from egoscout.models.chat_api import ChatApi, Completion, Json, Token
from egoscout.models.interfaces import Message

# Where a server gives its pick but not its likelihoods, the pick counts as this much likelier than each other reply.
PICK_ODDS = 20
PICK_TOKENS = 16
LEAST_CHANCE = 1e-9
REASONING_TOKENS = 4096
SAMPLED_TRIES = 3
# llama-server's context is a multiple of this.
CONTEXT_STEP = 256

# Ollama's smallest default context, and what it takes a picture to cost when it decides how many fit.
OLLAMA_LEAST_CONTEXT, OLLAMA_PICTURE_TOKENS = 2048, 768
# Times and handles take a token for every two or three bytes. No prose reaches six characters a token.
LEAST_BYTES_A_TOKEN, MOST_CHARACTERS_A_TOKEN = 2, 6


class Endpoint:
    """`url` is the API's root, then optionally `#` and a model's name. The default is the server's first model."""

    def __init__(self, url: str, settings: ModelSettings, *, temperature: float = 0) -> None:
        self._api = ChatApi(url, settings, temperature)
        self._tries = SAMPLED_TRIES if temperature else 1
        self._always_reasons = False
        self._counts: dict[tuple[int, ...], int] = {}

    @property
    def runs_on(self) -> str:
        self._api.models()
        return f"{self._api.address}, model {self.model}"

    @property
    def model(self) -> str:
        return self._api.model

    def generate(self, messages: Sequence[Message], max_tokens: int, grammar: str | None = None) -> str:
        sent = [{"role": message.role, "content": message.content} for message in messages]
        reply = self._reply(partial(self._completed, sent, messages, ()), max_tokens)
        # A turn opens with a thought, which the server may have moved. Of a long one, only the end is worth keeping.
        is_moved = reply.reasoning and "<think>" not in reply.text
        return f"<think>{reply.reasoning[-2 * max_tokens :]}</think>{reply.text}" if is_moved else reply.text

    def look(self, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        text = self._looked(pictures, prompt, max_tokens).text
        # A reply may have run on into the room left for reasoning. A word is at least a token.
        return "".join(re.findall(r"\s*\S+", text)[:max_tokens])

    def weigh(self, pictures: Sequence[Picture], prompt: str, replies: Sequence[str]) -> list[float]:
        numbers = [str(number) for number in range(1, len(replies) + 1)]
        if are_words := all(reply.isalpha() for reply in replies):
            labels, request = list(replies), f"Reply with one of these only: {', '.join(replies)}."
        else:
            options = "\n".join(f"{number}. {reply}" for number, reply in zip(numbers, replies, strict=True))
            labels, request = numbers, f"{options}\nReply with the number of the best option only."
        # Most models write a number digit by digit, so no one token tells 1 from 10.
        reply = self._looked(pictures, f"{prompt}\n{request}", PICK_TOKENS, logprobs=are_words or len(replies) < 10)
        pick = _pick(reply.text, labels)
        pick = _pick(reply.text, numbers if are_words else replies) if pick is None else pick
        # After reasoning, a model is all but sure of whatever it concluded.
        weights = None if reply.reasoning else _likelihoods(reply.tokens, labels, pick)
        return weights or [math.log(PICK_ODDS) * (index == pick) for index in range(len(replies))]

    def _looked(self, pictures: Sequence[Picture], prompt: str, max_tokens: int, logprobs: bool = False) -> Completion:
        sent, said = _shown(pictures, prompt), [Message("user", prompt)]

        def ask(limit: int) -> Completion:
            reply = self._completed(sent, said, pictures, limit, logprobs)
            # The template may have written the opening tag, and the limit may have cut off the closing one.
            before, _, rest = reply.text.rpartition("</think>")
            text, opened, unfinished = rest.partition("<think>")
            thought = f"{reply.reasoning}{before.replace('<think>', '')}{opened}{unfinished}".strip()
            return reply.model_copy(update={"text": text.strip(), "reasoning": thought})

        if not (reply := self._reply(ask, max_tokens)).text:
            raise self._no_reply(reply)
        return reply

    def _reply(self, ask: Callable[[int], Completion], max_tokens: int) -> Completion:
        """A reply with text, or at least a finished thought. `ask` takes the limit on tokens."""
        for _ in range(self._tries):
            has_room = self._always_reasons
            reply = ask(max_tokens + has_room * REASONING_TOKENS)
            if not has_room and reply.is_cut and (reply.reasoning or reply.reasoning_tokens or not reply.text.strip()):
                self._always_reasons = True
                reply = ask(max_tokens + REASONING_TOKENS)
            if reply.text.strip() or (reply.reasoning and not reply.is_cut):
                return reply
            if reply.is_cut:
                break
        raise self._no_reply(reply)

    def _no_reply(self, reply: Completion) -> ModelError:
        what, other = ("only reasoned", "one that does not reason") if reply.is_cut else ("said nothing", "another")
        return ModelError(f"The model {self.model} at {self._api.address} {what}. Name {other}.")

    def _completed(
        self,
        sent: Sequence[Json],
        said: Sequence[Message],
        pictures: Sequence[Picture],
        limit: int,
        logprobs: bool = False,
    ) -> Completion:
        """Raises for the overflows that a server answers as if all were well. `sent` holds `said` and `pictures`."""
        try:
            reply = self._api.complete(sent, limit, logprobs=logprobs)
        except ContextFullError:
            if limit <= REASONING_TOKENS:
                raise
            # vLLM refuses a limit beyond its context. Given none, it allows what is left.
            reply = self._api.complete(sent, None, logprobs=logprobs)
        used = reply.prompt_tokens + reply.completion_tokens
        # A server's own cap on replies also stops one early, but seldom at just the size of a context.
        if reply.is_cut and 0 < reply.completion_tokens < limit and used % CONTEXT_STEP == 0:
            raise self._api.overflow()
        if reply.is_from_ollama and reply.prompt_tokens:
            context, read = self._api.ollama_context, reply.prompt_tokens
            if 0 < context < used or _lost_text(said, read, context) or self._lost_pictures(pictures, said, read):
                raise ContextFullError(
                    f"The prompt is too long for {self._api.address}. Start it with a larger OLLAMA_CONTEXT_LENGTH."
                )
        return reply

    def _lost_pictures(self, pictures: Sequence[Picture], said: Sequence[Message], read: int) -> bool:
        """Ollama takes each picture for a message, and drops the first ones until the rest fit."""
        if len(pictures) < 2:
            return False
        bare = self._count(())
        costs = [self._count(picture.shape) - bare for picture in pictures]
        whole = bare + sum(costs) + _least_tokens(said)
        surely_fits = whole + len(pictures) * OLLAMA_PICTURE_TOKENS < self._api.ollama_context
        return not surely_fits and read < whole - min(costs) / 2 and min(costs) > 0

    def _count(self, shape: tuple[int, ...]) -> int:
        """The tokens in the shortest prompt with one picture of this shape, or with none."""
        if shape not in self._counts:
            pictures = [np.zeros(shape, np.uint8)] if shape else []
            self._counts[shape] = self._api.complete(_shown(pictures, "?"), 1).prompt_tokens
        return self._counts[shape]


def _lost_text(said: Sequence[Message], read: int, context: int) -> bool:
    """Whether Ollama may have dropped messages, or cut the last one, to read only `read` tokens.

    It drops the oldest, other than the system's, and only while they do not fit. A `context` of 0 is unknown.
    """
    most = [len(message.content.encode()) / LEAST_BYTES_A_TOKEN for message in said]
    if sum(most) <= (context or OLLAMA_LEAST_CONTEXT):
        return False
    droppable = [size for size, message in zip(most, said[:-1], strict=False) if message.role != "system"]
    return read < _least_tokens(said) or 0 < context < read + max(droppable, default=0)


def _least_tokens(said: Sequence[Message]) -> float:
    return sum(len(message.content) for message in said) / MOST_CHARACTERS_A_TOKEN


def _pick(text: str, labels: Sequence[str]) -> int | None:
    """The label that a reply names first. A small letter counts only alone, because "a" is also a word."""
    starts = {}
    for index, label in enumerate(labels):
        flags = re.IGNORECASE if len(label) > 1 or len(text.split()) == 1 else 0
        if found := re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text, flags):
            starts[index] = found.start(), -len(label)
    return min(starts, key=starts.__getitem__, default=None)


def _likelihoods(tokens: Sequence[Token], labels: Sequence[str], pick: int | None) -> list[float] | None:
    """From the token with which the model began its pick, or else from its first. None if that names no label."""

    def label_of(token: str) -> int | None:
        word = re.sub(r"^[\W_\u0120]+|[\W_]+$", "", token).lower()
        begun = [index for index, label in enumerate(labels) if word and label.lower().startswith(word)]
        return begun[0] if len(begun) == 1 else None

    deciding = (token for token in tokens if pick is None or label_of(token.token) == pick)
    if not (token := next(deciding, None)) or not token.top_logprobs:
        return None
    known = [(each.token, each.logprob) for each in token.top_logprobs if each.logprob is not None]
    listed = [(label_of(text), math.exp(min(logprob, 0))) for text, logprob in known]
    chances = [sum(chance for label, chance in listed if label == index) for index in range(len(labels))]
    if not any(chances):
        return None
    # A label that is not listed is no likelier than any that is, or than all that is left over.
    unlisted = min(*(chance for _, chance in listed), 1 - sum(chance for _, chance in listed))
    return [math.log(max(chance or unlisted, LEAST_CHANCE)) for chance in chances]


def _shown(pictures: Sequence[Picture], prompt: str) -> list[Json]:
    images = [{"type": "image_url", "image_url": {"url": _data_url(picture)}} for picture in pictures]
    return [{"role": "user", "content": [*images, {"type": "text", "text": prompt}]}]


def _data_url(picture: Picture) -> str:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
