"""Reading a tool call's arguments. A mistake in them becomes an observation that says how to mend it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from egoscout.agent.findings import Case, Finding
from egoscout.agent.question.inquiry import Inquiry
from egoscout.errors import InputError
from egoscout.text import one_line
from egoscout.time import Span, parse_time

MAX_TEXT_CHARACTERS = 500
NEIGHBOUR_SECONDS = 12
PARTS = ("before", "after", "around", "later")


class BadCallError(Exception):
    """The message goes back to the policy."""


@dataclass(frozen=True)
class Clock:
    """How a policy reads and writes times: on the wearer's clock, or as seconds into the one video asked about."""

    now: datetime
    origin: float | None = None

    def show(self, at: float) -> str:
        if self.origin is not None:
            return f"{at - self.origin:.0f} s"
        return f"{datetime.fromtimestamp(at, self.now.tzinfo):%a %Y-%m-%d %H:%M:%S}"

    def show_briefly(self, at: float) -> str:
        """Its age, which a small model reads in three tokens where a date takes twenty."""
        if self.origin is not None:
            return self.show(at)
        minutes = max(self.now.timestamp() - at, 0) // 60
        count, unit = (
            (minutes, "min") if minutes < 90 else (minutes // 60, "h") if minutes < 2880 else (minutes // 1440, "d")
        )
        return f"{count:.0f}{unit}"

    def write(self, at: float) -> str | float:
        if self.origin is not None:
            return round(at - self.origin, 1)
        return datetime.fromtimestamp(at, self.now.tzinfo).isoformat(timespec="seconds")

    def read(self, value: Any) -> float:
        text = str(value).strip()[:100]
        if self.origin is not None and re.fullmatch(r"(\d{1,3}:){0,2}\d{1,7}(\.\d+)?( ?s)?", text):
            parts = reversed(text.rstrip(" s").split(":"))
            return self.origin + sum(float(part) * 60.0**place for place, part in enumerate(parts))
        try:
            assert self.now.tzinfo
            return parse_time(text, self.now.tzinfo).timestamp()
        except InputError as error:
            raise BadCallError(f"Cannot read a time. Write it like {self.write(self.now.timestamp())}.") from error


@dataclass(frozen=True)
class Request:
    """`span` is already cut to what the question may see, and is None where the call names no time."""

    text: str
    span: Span | None
    parent: Finding | None
    part: str
    level: str
    rivals: tuple[Finding, ...] = ()
    """Further moments that the call names, to be compared with `parent`."""


def read_request(arguments: dict[str, Any], case: Case, inquiry: Inquiry, clock: Clock) -> Request:
    given = {key.lower(): value for key, value in arguments.items() if value not in (None, "")}
    if unknown := given.keys() - {"keywords", "question", "query", "level", "moment", "part", "start", "end", "time"}:
        raise BadCallError(f"There is no argument '{min(unknown)[:40]}'.")
    words = given.get("keywords") or given.get("question") or given.get("query") or ""
    text = (" ".join(map(str, words)) if isinstance(words, list) else str(words))[:MAX_TEXT_CHARACTERS]
    part = str(given.get("part", "")).lower()
    if part not in ("", *PARTS):
        raise BadCallError(f"'part' is one of {', '.join(PARTS)}.")

    def finding(value: Any) -> Finding:
        if not (number := re.fullmatch(r"#?(\d{1,4})", str(value).strip())) or not (found := case.get(int(number[1]))):
            raise BadCallError("No tool has returned that moment. Use a handle from an earlier result.")
        return found

    def instant(name: str, default: float) -> float:
        value = given.get(name)
        return default if value is None else finding(value).hit.at if str(value).startswith("#") else clock.read(value)

    handles = given.get("moment", [])
    named = [
        finding(each) for each in (handles if isinstance(handles, list) else re.split(r"[ ,]+", str(handles).strip()))
    ]
    parent, span = next(iter(named), None), None
    if parent:
        at = parent.hit.at
        sides = {"before": Span(at - NEIGHBOUR_SECONDS, at - 1), "after": Span(at + 1, at + NEIGHBOUR_SECONDS)}
        span = (sides | {"around": parent.region.widened(30)}).get(part, parent.region)
    elif "time" in given:
        span = Span(at := instant("time", 0), at)
    elif given.keys() & {"start", "end"}:
        span = Span(instant("start", Span().start), instant("end", Span().end))
        if span.length < 0:
            raise BadCallError("'start' is later than 'end'.")
    if span and (span := span.within(Span(end=inquiry.horizon))).length < 0:
        raise BadCallError("That is after the time of asking, so nothing there can be seen.")
    return Request(one_line(text), span, parent, part, str(given.get("level", "moment")).lower(), tuple(named[1:]))
