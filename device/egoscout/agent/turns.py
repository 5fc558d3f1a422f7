"""A turn, and its text in format 1, which is Ego-R1's. The device and training render and parse it here."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

NOT_FOUND = "not found"
MAX_CALLS = 6
FORMAT = '<think>...</think>, then <tool>{"name": ..., "arguments": {...}}</tool> or <answer>...</answer>'


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """Calls or an answer. A turn with neither is malformed, and `problem` says how."""

    thought: str
    calls: tuple[Call, ...] = ()
    answer: str | None = None
    problem: str = ""


def render(turn: Turn) -> str:
    parts = [f"<think>{inert(turn.thought, handles=True)}</think>"]
    for call in turn.calls:
        body = json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)
        parts.append("<tool>" + body.replace("<", r"\u003c") + "</tool>")
    if turn.answer is not None:
        parts.append(f"<answer>{inert(turn.answer, handles=True)}</answer>")
    return "".join(parts)


def render_information(observations: Iterable[str]) -> str:
    return "<information>\n" + "\n".join(inert(text, handles=True) for text in observations) + "\n</information>"


def parse(text: str) -> Turn:
    # A model that goes on to write an observation has made it up, along with all that follows.
    text = text.partition("<information>")[0]
    thought, closed, rest = text.rpartition("</think>")
    thought = " ".join((thought if closed else text.partition("<")[0]).replace("<think>", "").split())
    calls = []
    for body in re.findall(r"<tool>(.*?)(?:</tool>|$)", rest, re.DOTALL)[:MAX_CALLS]:
        try:
            call = json.loads(body.strip().strip("`").removeprefix("json"), parse_constant=str)
        except (ValueError, RecursionError):
            call = None
        if not isinstance(call, dict) or not isinstance(call.setdefault("arguments", {}), dict):
            return Turn(thought, problem=f"A tool call is not a JSON object. Write {FORMAT}.")
        calls.append(Call(str(call.get("name")), call["arguments"]))
    if calls:
        return Turn(thought, tuple(calls))
    if answer := re.search(r"<answer>(.*?)(?:</answer>|$)", rest, re.DOTALL):
        return Turn(thought, answer=" ".join(answer[1].split()))
    return Turn(thought, problem=f"The turn has no tool call and no answer. Write {FORMAT}.")


def inert(text: str, *, handles: bool = False) -> str:
    """Text that cannot open or close a tag. Unless `handles` are allowed, it cannot pose as one either."""
    text = text.replace("<", "\u2039").replace(">", "\u203a")
    return text if handles else re.sub(r"#(?=\d)", "no. ", text)


def cited(answer: str) -> list[int]:
    return list(dict.fromkeys(int(number) for number in re.findall(r"#(\d{1,4})\b", answer)))


def uncited(answer: str) -> str:
    return " ".join(re.sub(r"\s*[(\[]?#\d+(?:(?:,| and|) #\d+)*[)\]]?", "", answer).split())


def grammar(calls: Sequence[Call], citable: Sequence[int]) -> str:
    """GBNF for one turn: a search, one of these exact calls, or an answer that cites one of these handles."""

    def literal(text: str) -> str:
        return json.dumps(text)

    opening, closing = render(Turn("", (Call("rag", {"keywords": "@"}),))).partition("</think>")[2].split("@")
    acts = [f"{literal(opening)} words {literal(closing)}"]
    acts += [literal(render(Turn("", (call,))).partition("</think>")[2]) for call in calls]
    if citable:
        acts += [literal(f"<answer>{text}</answer>") for text in (*(f"#{handle}" for handle in citable), NOT_FOUND)]
    return "\n".join(
        (
            f'root ::= "<think>" thought "</think>" ({" | ".join(acts)})',
            r"thought ::= [^<>\n]{3,110}",
            r'words ::= [^"\\<>\x00-\x1f]{2,50}',
        )
    )
