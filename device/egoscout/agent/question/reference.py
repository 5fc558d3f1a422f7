"""What a follow-up such as "and before that?" refers to, as far as its wording says."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from egoscout.agent.question.inquiry import Side
from egoscout.search.query import read_order
from egoscout.search.when import read_when
from egoscout.search.words import subjects, terms

_LEAD_IN = r"(?i)^(?:(?:and|so|but|ok|okay|well)\b,? )*((?:what|how) about\b)? ?"
_DEED = r"(?:what (?:did (?:i|we) do|was i doing|were we doing|happened|came)|where did (?:i|we) go|what)"
_SIDE = r"(?:right |just |immediately )?(?P<side>before|after|earlier|later|afterwards?|beforehand|next|then)"
_THAT = r"(?: than)? (?:that|this|then)"
# In "was it raining" and "what time was it", "it" stands for nothing.
_THING = r"(?i)\b((?<!time was )(?<!day was )it(?! (rain|snow|sunny|dark|late|early|cold|warm))|them|they)\b"
_THAT_MOMENT = r"(?i)\b(?:there|then|that|this|(?:at|in) (?:that|the) (?:time|moment|point)|(?:time|day) was it)$"
# Asking for these sends the search nowhere else.
_DETAILS = frozenset(
    "colour color exactly look like made near nearby next beside say said says see saw size written".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Reference:
    """`wording` stands alone. `to` is the time beside the earlier moment, that moment, or another occasion."""

    wording: str
    to: Literal["beside", "moment", "occasion"] | None = None
    side: Side | None = None


def read_reference(question: str, earlier: str, now: datetime) -> Reference | None:
    """None for a question that stands alone."""
    lead_in = re.match(_LEAD_IN, question)
    assert lead_in
    rest = question[lead_in.end() :].rstrip("?!. ")
    is_elliptic = lead_in.end() > 0 and not re.match(r"(?i)(wh\w+|how|did|do|was|were|is|are|have|has)\b", rest)
    thing = _first_thing(earlier)
    found = re.fullmatch(rf"(?i)(?:{_DEED} )?{_SIDE}(?:{_THAT}| it)?(?:,? {_DEED})?", rest)
    if found and not rest.lower().endswith("doing then"):
        return Reference(question, "beside", _side(found))
    named = re.sub(_THING, lambda _: thing, rest, count=1) if thing and not subjects(rest) else rest
    if found := re.fullmatch(rf"(?i)(?:the|any) (?:time|one) {_SIDE}(?:{_THAT})?", rest):
        return Reference(_timeless(earlier, now) + "?", "occasion", _side(found))
    if found := re.search(rf"(?i),? {_SIDE}{_THAT}$", named):
        return Reference(_as_question(named[: found.start()]), "occasion", _side(found))
    when = read_when(rest, now)
    if when.phrase and not re.search(r"\w", when.rest):
        return Reference(f"{_timeless(earlier, now)} {when.phrase}?")
    if is_elliptic and thing and terms(rest):
        base = _timeless(earlier, now) if when.phrase else earlier.rstrip("?!. ")
        return Reference(re.sub(re.escape(thing), lambda _: rest, base, count=1, flags=re.IGNORECASE) + "?")
    has_pronoun = named != rest or re.search(r"(?i)\b(he|she|they)\b", rest)
    asks_for_a_detail = has_pronoun and _DETAILS.issuperset(terms(rest))
    if not (when.phrase or read_order(rest)) and (asks_for_a_detail or re.search(_THAT_MOMENT, rest)):
        return Reference(_as_question(named), "moment")
    return None if named == rest else Reference(_as_question(named))


def _side(found: re.Match[str]) -> Side:
    return "before" if found["side"].lower().startswith(("before", "earlier")) else "after"


def _first_thing(question: str) -> str:
    """With its article, as in "my keys"."""
    named = (re.search(rf"(?i)\b\w+ {re.escape(subject)}\b", question) for subject in subjects(question)[:1])
    return next((found[0] for found in named if found), "")


def _timeless(question: str, now: datetime) -> str:
    return read_when(question, now).rest.rstrip("?!. ")


def _as_question(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}?"
