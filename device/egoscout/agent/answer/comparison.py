"""One call to a large reader: several moments go in, and its judgement of them comes out."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal, get_args

from egoscout.agent.prompts import prompt
from egoscout.agent.question.inquiry import Inquiry
from egoscout.arrays import Picture
from egoscout.errors import UnusableReplyError
from egoscout.media.pictures import labelled_grid
from egoscout.models.interfaces import LargeReader
from egoscout.text import one_line
from egoscout.time import spoken

Wish = Literal["stop", "closer", "before", "after", "later"]

REPLY_TOKENS = 220
ITEMS_A_MOMENT = len(ascii_lowercase)
_FIELD_CHARACTERS = 200
_NOTHING = ("", "none", "nothing", "null", "unknown", "n/a", "cannot tell")


@dataclass(frozen=True, eq=False)
class Item:
    """A frame, or a line as it is quoted."""

    at: float
    content: Picture | str


@dataclass(frozen=True)
class Judgement:
    """`proof` is None where the reader refuses every moment. `certainty` is its own estimate, from 0 to 1."""

    seen: str
    proof: Item | None
    reply: str
    replaced: str
    certainty: float
    wish: Wish
    search: str


def compare(
    reader: LargeReader, inquiry: Inquiry, moments: Sequence[Sequence[Item]], *, closely: bool = False, hint: str = ""
) -> Judgement:
    """The frames of a moment share a picture, unless they are seen `closely`. `hint` is what a policy wants to know."""
    pictures: list[Picture] = []
    sections: list[str] = []
    items: dict[str, Item] = {}
    # In order of time, which shows what came later and hides what the search preferred.
    for number, moment in enumerate(sorted(moments, key=lambda own: min(item.at for item in own)), 1):
        in_order = sorted(moment, key=lambda item: item.at)
        own = {f"{number}{letter}": item for letter, item in zip(ascii_lowercase, in_order, strict=False)}
        frames = [(label, item.content) for label, item in own.items() if not isinstance(item.content, str)]
        groups = [[frame] for frame in frames] if closely else [frames]
        pictures += [labelled_grid(group) for group in groups if group]
        sections.append(_section(number, own, inquiry))
        items |= own
    options = "".join(
        f"\n{letter}. {one_line(text)}" for letter, text in zip(ascii_uppercase, inquiry.choices, strict=False)
    )
    asked = prompt(
        "compare",
        moments="\n\n".join(sections),
        now=spoken(inquiry.now),
        question=one_line(f"{inquiry.question} {inquiry.context}"),
        extra=options + (f"\nSay in 'seen' too: {hint}" if hint else ""),
        form=_form_of_the_reply(inquiry),
    )
    return _judgement(reader.look(pictures, asked, REPLY_TOKENS), items, inquiry)


def _section(number: int, items: dict[str, Item], inquiry: Inquiry) -> str:
    times = [datetime.fromtimestamp(item.at, inquiry.now.tzinfo) for item in items.values()]
    rows = (
        # On one line, so that words from the footage cannot pass for a label or a rule.
        f"{label} {time:%H:%M:%S} {one_line(item.content) if isinstance(item.content, str) else '(frame)'}"
        for (label, item), time in zip(items.items(), times, strict=True)
    )
    return "\n".join([f"Moment {number}, {times[0]:%A} {times[0].day} {times[0]:%B %Y}", *rows])


def _form_of_the_reply(inquiry: Inquiry) -> str:
    if inquiry.choices:
        return "the letter of the right choice"
    return "Yes or No" if inquiry.kind == "yes_no" else "a few words, addressed to me"


def _judgement(said: str, items: dict[str, Item], inquiry: Inquiry) -> Judgement:
    try:
        written, _ = json.JSONDecoder(strict=False).raw_decode(said[said.index("{") :])
        fields = {str(name).lower(): _text(value) for name, value in written.items()}
        proof = _item_named(fields["proof"], items)
    except (ValueError, KeyError, RecursionError) as error:
        raise UnusableReplyError("Its reply is not in the form that was asked for.") from error
    reply = fields.get("answer", "")
    if inquiry.kind == "yes_no" and not inquiry.choices:
        reply = verdict[0].capitalize() if (verdict := re.match(r"(?i)(yes|no)\b", reply)) else ""
    wishes: tuple[Wish, ...] = get_args(Wish)
    return Judgement(
        seen=fields.get("seen", ""),
        proof=proof,
        reply=reply,
        replaced=fields.get("replaces", ""),
        certainty=_share(fields.get("certainty", "")),
        wish=next((wish for wish in wishes if fields.get("next", "").lower().startswith(wish)), "stop"),
        search=fields.get("search", ""),
    )


def _text(value: Any) -> str:
    text = one_line(str(value))[:_FIELD_CHARACTERS].strip(" .")
    return "" if text.lower() in _NOTHING else text


def _item_named(label: str, items: dict[str, Item]) -> Item | None:
    """A label that was not shown proves nothing. A moment's bare number stands for its middle."""
    if not (found := re.search(r"\b(\d+)([a-z]?)\b", label.lower())):
        return None
    own = [item for name, item in items.items() if name[:-1] == found[1]]
    return own[len(own) // 2] if own and not found[2] else items.get(found[0])


def _share(percent: str) -> float:
    """Some models write 0.9 for 90. None is taken to be wholly sure."""
    number = float(found[0]) if (found := re.search(r"\d+(\.\d+)?", percent)) else 0
    return min(number if found and found[1] and number <= 1 else number / 100, 0.99)
