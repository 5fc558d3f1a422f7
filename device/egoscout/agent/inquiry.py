"""What a question asks for, as far as its wording says."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from egoscout.search.query import Order, read_order
from egoscout.search.when import When, read_when
from egoscout.search.words import terms
from egoscout.time import Span

Kind = Literal["summary", "count", "when", "who", "colour", "writing", "where", "what"]
Side = Literal["before", "after"]

_KINDS: tuple[tuple[Kind, str], ...] = (
    ("count", r"\bhow (often|many times|frequently)\b"),
    (
        "when",
        r"(^|[,.?] ?)(when (?!i |we )(\w+ )?(did|was|were|do|does|is|have|had|will)|"
        r"(at )?(what|which) (time|day)|how long ago)\b",
    ),
    ("who", r"\b(who|whom|whose)\b"),
    ("colour", r"\b(what|which) colou?rs?\b"),
    (
        "writing",
        r"\b(wr[io]te|written|printed|titled?|label(led)?|brand|signs?|price|cost|number|named?|called|temperature|"
        r"words?|text|headline|code|logo|spell|display(ed)?|screen)\b",
    ),
    ("where", r"(^|[,.?] ?)(where|wh(at|ich) (room|place))\b"),
)
_FILLER = frozenset(
    """
    video clip happen happened happens next immediately summarise summarize summary recap day week tell give go going
    went up far
    """.split()  # noqa: SIM905
)
_PLAN = r"\b(plan\w*|will|going to|should|want\w*|need\w*|intend\w*|supposed|tasks?|have to|schedule\w*)\b"
_PAST = r"\b(did|was|were|had|have i|\w{3,}ed|came|went|left|put|took|said|saw|made|bought|gave|summar\w+|recap)\b"


@dataclass(frozen=True)
class Inquiry:
    """`topic` is what to search for. With `side`, it is the event next to which the answer lies."""

    question: str
    choices: tuple[str, ...]
    now: datetime
    when: When
    topic: str
    kind: Kind
    order: Order
    side: Side | None
    is_habit: bool
    is_bounded: bool
    """Whether only the named time can hold the answer."""

    @property
    def horizon(self) -> float:
        return self.now.timestamp()

    @property
    def scope(self) -> Span:
        return (self.when.span if self.is_bounded else Span()).within(Span(end=self.horizon))


def read_inquiry(question: str, choices: tuple[str, ...], now: datetime, *, one_video: bool = False) -> Inquiry:
    lowered, when = question.lower(), read_when(question, now)
    is_plan = bool(re.search(_PLAN, lowered))
    if one_video or is_plan:
        # A plan for tonight was made at some other time, and "tonight" may be the very word that was said.
        when = When(question)
    is_habit = bool(re.search(r"\b(usual(ly)?|normally|typically|always|most often|tend to|habit\w*)\b", lowered))
    kind: Kind = next((kind for kind, pattern in _KINDS if re.search(pattern, lowered)), "what")
    topic, side = when.rest, None
    if parts := re.match(r"(?i)(.*?)\b((?:right|just|immediately|straight) )?(after|before) (.*\w.*)", topic):
        asks_for_a_deed = re.search(r"(?i)\b(what|where)\b.*\b(do|doing|go|happen\w*)\b", parts[1])
        if asks_for_a_deed and terms(parts[4]) and (parts[2] or _FILLER.issuperset(terms(parts[1]))):
            topic, side, kind = parts[4], "after" if parts[3].lower() == "after" else "before", "what"
    if kind in ("what", "where") and not (side or is_plan) and _FILLER.issuperset(terms(topic)):
        kind = "summary"
        if not (when.phrase or is_habit or one_video or "week" in lowered):
            when = replace(read_when("today", now), rest=topic)
    names_one_time = when.span != Span() and read_when(when.rest, now).span == Span()
    is_bounded = names_one_time and (kind == "summary" or bool(re.search(_PAST, lowered)))
    order = None if is_habit else read_order(topic)
    return Inquiry(question, choices, now, when, topic or question, kind, order, side, is_habit, is_bounded)  # type: ignore[arg-type]
