"""The text of a turn in format 2: a short judgement and one move, as in "Not this: read #2".

The device, the teacher and RL all write and read it here. It is shorter than a turn in format 1.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from egoscout.agent.turns import inert

ENDINGS = ("trust", "show", "decline")
FORMAT = "a thought, a colon, then one move, as in 'Not this: read #2'"
THOUGHT_CHARACTERS, SEARCH_CHARACTERS = 80, 50

_TURN = re.compile(
    r"(?P<thought>[^:\n]+): (?:(?P<verb>read|later|earlier|before|after|closer|trust|show) #(?P<handle>\d{1,4})"
    r"|search (?P<words>[^\n]+)|decline)"
)


@dataclass(frozen=True)
class Decision:
    """`handle` is the result that the move is about, and `words` are those of a search."""

    verb: str
    handle: int = 0
    words: str = ""
    thought: str = field(default="", compare=False)

    @property
    def move(self) -> str:
        return f"{self.verb} #{self.handle}" if self.handle else f"{self.verb} {_on_one_line(self.words)}".strip()


def render(decision: Decision) -> str:
    return f"{_on_one_line(decision.thought).replace(':', ',')}: {decision.move}"


def parse(text: str) -> Decision | None:
    if not (parts := _TURN.fullmatch(text.strip())):
        return None
    verb = parts["verb"] or ("search" if parts["words"] else "decline")
    return Decision(verb, int(parts["handle"] or 0), (parts["words"] or "").strip(), parts["thought"])


def grammar(offered: Sequence[Decision], *, may_search: bool) -> str:
    """GBNF for one turn that makes one of these moves."""
    moves = [json.dumps(decision.move) for decision in offered] + ['"search " words'] * may_search
    return "\n".join(
        (
            f'root ::= thought ": " ({" | ".join(moves)})',
            rf"thought ::= [^:<>\x00-\x1f]{{2,{THOUGHT_CHARACTERS}}}",
            rf"words ::= [^ <>\x00-\x1f] [^<>\x00-\x1f]{{1,{SEARCH_CHARACTERS}}}",
        )
    )


def _on_one_line(text: str) -> str:
    return " ".join(inert(text, handles=True).split())
