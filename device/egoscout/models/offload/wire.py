"""The messages between a device and `scout-server`, and their limits. The OpenAPI description is made from these."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from egoscout.models.interfaces import Style

PROTOCOL = 1
"""Raised by any change that the other side could misread."""

MAX_BODY_BYTES = 16 << 20
MAX_FRAMES = 64
MIN_SIDE, MAX_SIDE, MAX_PIXELS = 8, 4096, 20_000_000
MAX_TEXTS, MAX_TEXT_CHARACTERS = 256, 8000
MAX_MESSAGES, MAX_MESSAGE_CHARACTERS, MAX_CONVERSATION_CHARACTERS = 64, 64_000, 256_000
MAX_REPLY_TOKENS = 1024
SAMPLE_RATE, MAX_SOUND_SECONDS = 16000, 480
BEAT_SECONDS = 0.25
"""While a call waits or runs, the server sends a space this often, so that silence means trouble."""

ServedRole = Literal["vision", "policy", "image", "text", "speech"]
Priority = Literal["question", "backlog"]
ProblemCode = Literal[
    "unauthorized", "not_found", "invalid", "too_large", "too_slow", "too_fast", "busy", "context_full", "failed"
]

Image = Annotated[str, Field(description="A JPEG or PNG file, in base64.", min_length=1)]
Prompt = Annotated[str, Field(max_length=MAX_MESSAGE_CHARACTERS)]
TokenLimit = Annotated[int, Field(ge=1, le=MAX_REPLY_TOKENS)]
Result = TypeVar("Result")


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Response(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Look(_Request):
    pictures: list[Image] = Field(max_length=MAX_FRAMES)
    prompt: Prompt
    max_tokens: TokenLimit


class Weigh(_Request):
    pictures: list[Image] = Field(max_length=MAX_FRAMES)
    prompt: Prompt
    replies: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(min_length=1, max_length=26)


class Said(_Request):
    role: Literal["system", "user", "assistant"]
    content: Prompt


class Generate(_Request):
    messages: list[Said] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_tokens: TokenLimit
    grammar: Prompt | None = Field(default=None, description="GBNF for one turn, as the agent writes it.")


class EmbedPictures(_Request):
    pictures: list[Image] = Field(min_length=1, max_length=MAX_FRAMES)


class EmbedTexts(_Request):
    texts: list[Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]] = Field(min_length=1, max_length=MAX_TEXTS)


class HeardWord(_Response):
    start: float = Field(ge=0)
    end: float = Field(ge=0)
    text: str
    confidence: float = Field(ge=0, le=1)


class Heard(_Response):
    start: float = Field(ge=0)
    end: float = Field(ge=0)
    text: str
    words: list[HeardWord] = Field(default=[], description="Joined, they are the text. An older server gives none.")


class Problem(_Response):
    code: ProblemCode
    detail: str


class Reply(_Response, Generic[Result]):
    """The status is sent before the model runs, so a failure after that is a `problem` in place of the `result`."""

    model: str
    result: Result | None = None
    problem: Problem | None = None
    waited_seconds: float = 0.0
    model_seconds: float = 0.0


class Offer(_Response):
    model: str = Field(description="The name that is stored with all that the model makes.")
    runs_on: str
    frames: int = Field(default=1, ge=1, le=MAX_FRAMES, description="How many frames to show it in one call.")
    side: int = Field(default=512, ge=MIN_SIDE, le=MAX_SIDE, description="The longest side of a frame seen closely.")
    style: Style | None = Field(default=None, description="What a policy reads and writes.")


class Version(_Response):
    """The part of a greeting that no protocol changes."""

    protocol: int
    version: str


class Hello(Version):
    turn_format: int
    hardware: str
    offers: dict[str, Offer]
