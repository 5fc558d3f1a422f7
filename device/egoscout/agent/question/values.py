"""The sorts of value that a phrase holds. A correction gives a value of the same sort as the one that it replaces."""

import re
from typing import Literal

Value = Literal["number", "clock", "day", "name"]

_SMALL = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_NUMBER = (
    rf"(?:\d+|{_SMALL}|zero|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|"
    r"hundred|thousand|million|dozen|half|once|twice|couple|few)"
)
_LONG_NUMBER = rf"\b{_NUMBER}(?:[ -](?:and |and a |point |oh )?{_NUMBER})+\b"
_HOUR = rf"(?:\d{{1,2}}|{_SMALL})"
_MINUTES = r"(?:oh[ -]\w+|ten|fifteen|(?:twenty|thirty|forty|fifty)(?:[ -]five)?)"
_ORDINAL = (
    r"(?:\d{1,2}(?:st|nd|rd|th)|(?:twenty[ -]|thirty[ -])?(?:first|second|third|(?:four|fif|six|seven|eigh|nin)th)|"
    r"tenth|eleventh|twelfth|\w+teenth|twentieth|thirtieth)"
)
_MONTH = r"(?:january|february|march|april|(?-i:May)|june|july|august|september|october|november|december)"

CLOCK = (
    rf"\b(?:\d{{1,2}}[:.]\d\d(?: ?[ap]\.?m\b)?|{_HOUR} ?(?:[ap]\.?m\b|o'clock)|noon|midday|midnight|"
    rf"(?:half|(?:a )?quarter|five|ten|twenty(?:[ -]five)?) (?:past|to|after) {_HOUR}|half {_HOUR}|"
    rf"{_HOUR}[ -]{_MINUTES}|(?:at|by|till|until) {_HOUR}(?![:.]\d)(?:[ -]{_MINUTES}| ?[ap]\.?m\b| o'clock)?)\b"
)
DAY = (
    r"\b(?:(?:next |this |last )?(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:the day after )?tomorrow|today|tonight|"
    rf"yesterday|(?:next|this|last|the) weekend|(?:next|this|last) (?:week|month|year)|"
    rf"(?:the )?{_ORDINAL}(?: of)? {_MONTH}|\d{{1,2}} {_MONTH}|{_MONTH}(?: (?:the )?(?:{_ORDINAL}|\d{{1,2}}))?|"
    rf"the {_ORDINAL}(?=[.,!?]|$| at | and )|(?:19|20)\d\d)\b"
)
_NAME_IN_A_SENTENCE = r"(?<=[\w,] )[A-Z][a-z]|(?:^|[.!?] )[A-Z][a-z]+(?: [A-Z][a-z]+)?[.!]"


def values_in(text: str, *, is_sentence: bool = False) -> set[Value]:
    """In a longer sentence, the first word's capital does not make it a name."""
    undated = re.sub(DAY, "", text, flags=re.IGNORECASE)
    plain = re.sub(r"(?i)\b(?:half|quarter|\w+) (?:past|to) \w+|\w+ o'clock", "", undated)
    tests: dict[Value, object] = {
        "number": re.search(rf"(?i)\d|\b(?!{_ORDINAL}\b){_NUMBER}\b", plain),
        "clock": re.search(CLOCK, text, re.IGNORECASE),
        "day": undated != text,
        "name": re.search(_NAME_IN_A_SENTENCE if is_sentence else r"\b[A-Z][a-z]", undated),
    }
    return {value for value, found in tests.items() if found}


def figures_in(text: str) -> list[str]:
    """Each day, time and number, whole."""
    return re.findall(rf"(?i){DAY}|{CLOCK}|{_LONG_NUMBER}|\b\d[\d,.]*\d\b|\b{_NUMBER}\b", text)


def quantity_of(noun: str, text: str) -> int:
    """How many of a thing a line speaks of, as in "two cups of tea". One, unless it says."""
    small = {word: count for count, word in enumerate(_SMALL.split("|"), 1)} | {"dozen": 12, "couple of": 2}
    found = re.search(rf"(?i)\b(\d{{1,4}}|{'|'.join(small)}) (?:\w+ )?{re.escape(noun.removesuffix('s'))}", text)
    return (small.get(found[1].lower()) or int(found[1])) if found else 1


def whole_value(reply: str, text: str) -> str:
    """The reply with the rest of the number or date that it is part of: "Four point two" for "four"."""
    wholes = (found[0] for pattern in (DAY, CLOCK, _LONG_NUMBER) for found in re.finditer(pattern, text, re.IGNORECASE))
    is_part = re.compile(rf"(?i)\b{re.escape(reply)}\b").search
    stands_alone = len(re.findall(rf"(?i)\b{re.escape(reply)}\b", text)) > 1
    return reply if stands_alone else max(filter(is_part, wholes), key=len, default=reply)
