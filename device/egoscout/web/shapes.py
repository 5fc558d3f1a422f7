"""The JSON that the routes take, and what they return beyond `Memory`'s own types. Scripts rely on every field."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from egoscout import Answer, Moment, Step
from egoscout.agent.types import Outcome
from egoscout.control.forgetting import Loss
from egoscout.journal.days import Day
from egoscout.memory import Recording
from egoscout.people.directory import Person, Sample, Voice
from egoscout.things.catalogue import Thing

Seconds = Annotated[float, Field(ge=0, le=1e10, allow_inf_nan=False)]


class _Body(BaseModel):
    # A misspelt field must not widen what is erased.
    model_config = ConfigDict(extra="forbid")


class Question(_Body):
    question: str
    at: str | None = Field(None, description="Nothing after this time is seen. The default is now.")
    follows: str | None = Field(None, description="The id of the answer that 'it' or 'that' refers to.")


class ToSpeak(_Body):
    text: str = Field(max_length=4000)


class ToForget(_Body):
    """A range, or recordings, or that range in those. A time without a zone is on each recording's own clock."""

    since: str | None = Field(None, description="Needed unless there are `recording_ids`.")
    before: str | None = Field(None, description="With `since`, the default is now.")
    recording_ids: list[int] | None = Field(None, min_length=1)
    erase: bool = Field(False, description="Without it, the reply is only a preview.")


class ToLift(_Body):
    since: str
    before: str | None = None


class TrueStart(_Body):
    to: str = Field(description="Without a zone it is on the recording's own clock, and without a date on its own day.")
    whole_camera: bool = Field(False, description="Whether all recordings from its camera move by as much.")


class ToName(_Body):
    label: str = Field(description="A voice's label, such as 'Voice 12', or the name of a person to be renamed.")
    name: str = Field(description="'Me' is the owner, and 'someone' takes the name off a voice.")


class Correction(_Body):
    id: str = Field(description="The line's. It changes with the line's text.")
    text: str | None = Field(None, description="Empty text removes the line.")
    speaker: str | None = Field(None, description="For this line alone: a name, a voice's label or 'someone'.")


class WrongSighting(_Body):
    name: str
    recording_id: int
    offset: Seconds


class BoxedThing(_Body):
    name: str
    recording_id: int
    offset: Seconds
    box: tuple[float, float, float, float] = Field(
        description="Left, top, right and bottom, as fractions of the upright frame."
    )


@dataclass(frozen=True)
class ListedThing(Thing):
    """A later sighting may lie in its `unsearched_seconds`.

    Unless it `is_searching`, those are out of reach, or `trouble` says why the search has stopped.
    """

    is_searching: bool
    trouble: str | None


@dataclass(frozen=True)
class PlayableSample(Sample):
    """A voice's longest line. If it `has_sound` and its original is not `offline`, it plays as a clip."""

    has_sound: bool
    offline: bool


@dataclass(frozen=True)
class ListedVoice(Voice):
    """One speaker in one recording, who spoke for `seconds`. Unless `is_confirmed`, any name is by its sound alone."""

    sample: PlayableSample


@dataclass(frozen=True)
class ListedPerson(Person):
    """Without a voiceprint, the name is only on what the owner gave it to."""

    sample: PlayableSample | None


@dataclass(frozen=True)
class Heard:
    """The words of a spoken question, which has not been asked yet."""

    heard: str


@dataclass(frozen=True)
class Edges:
    """ISO 8601 times, without an offset where they were typed without one."""

    since: str | None
    before: str | None


@dataclass(frozen=True)
class ForgetReport:
    """To erase what a preview lists, send back `confirm`.

    `since` and `before` always have an offset, so for a recording made abroad they may name other footage.
    """

    since: datetime | None
    before: datetime | None
    losses: list[Loss]
    erased: bool
    answers: int
    range: str
    warnings: list[str]
    confirm: Edges


@dataclass(frozen=True, kw_only=True)
class MomentWithExcerpt(Moment):
    """`excerpt` is the text in runs, each with whether it matches the search."""

    excerpt: list[tuple[str, bool]]


@dataclass(frozen=True, kw_only=True)
class DayWithRecordings(Day):
    """`recordings` are those that its chapters name."""

    recordings: list[Recording]


@dataclass(frozen=True)
class ListedAnswer:
    """The answer that opens a conversation."""

    id: str
    question: str
    asked: datetime
    found: bool
    outcome: Outcome


@dataclass(frozen=True)
class Lead:
    """A moment that a step came upon. A weak one does not fit."""

    handle: int
    at: datetime
    fits: bool
    text: str


@dataclass(frozen=True, kw_only=True)
class ShownStep(Step):
    """One tool call, or the closing answer, with the moments that its observation lists."""

    leads: list[Lead]


@dataclass(frozen=True, kw_only=True)
class ShownExchange(Answer):
    """A question with its answer. `headline` and `detail` are the text in two parts, without notes or confidence.

    `spoken` is the answer in words to be said aloud.
    """

    id: str
    asked: datetime
    question: str
    understood: str
    at: datetime | None
    follows: str | None
    steps: list[ShownStep]  # type: ignore[assignment]  # Nothing appends to it.
    headline: str
    detail: str
    spoken: str


@dataclass(frozen=True)
class StepEvent:
    """Sent as each step ends."""

    step: ShownStep


@dataclass(frozen=True)
class AnswerEvent:
    """The last line."""

    exchange: ShownExchange


@dataclass(frozen=True)
class ErrorEvent:
    """The last line, where a question fails after its first step."""

    error: str
