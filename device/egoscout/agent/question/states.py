"""States that a deed sets and another deed undoes: on or off, open or shut, locked or not."""

import re
from collections.abc import Callable
from dataclasses import dataclass

_SWITCHING = r"\b(?:turn|switch|flick|flip|click|knock|power|shut)\w*\b[\w' -]{0,40}?"
# "Put the oven on" and "leave it on" set a state, but "put the pan on the shelf" does not.
_LEAVING = r"\b(?:put|puts|leaves?|left|is|are|was|'s|goes|went|comes?|still)\b[\w' -]{0,40}?"
_ENDS = r"(?= ?(?:[.,?!]|$|again|now|at |for |to |in |when |before |after ))"
_OFF = (
    rf"{_SWITCHING}\boff\b|{_LEAVING}\boff{_ENDS}|\b(?:unplug|extinguish|stop|disconnect)\w*|"
    r"\b(?:shut|power)s? (?:\w+ ){0,3}down\b|\b(?:blow|blew|put|snuff)s? (?:\w+ )?out\b"
)
_ON = (
    rf"{_SWITCHING}\bon\b|{_LEAVING}\bon{_ENDS}|\b(?:(?:re)?lights? (?:the|a|my|it)|(?:re)?lit|alight|ignite\w*|"
    r"(?:re)?start\w*|running|charging(?! \w)|on (?:the )?charger?|plug\w* (?:[\w' ]+ )?in(?:to)?)\b"
)


@dataclass(frozen=True)
class State:
    name: str
    opposite: str
    pattern: str

    @property
    def is_at_rest(self) -> bool:
        """Whether things are left like this when they are not in use."""
        return self.name in ("off", "locked", "shut")


STATES = (
    State("off", "on", _OFF),
    State("on", "off", _ON),
    State("unlocked", "locked", r"\b(?:unlock|unbolt|unlatch)\w*"),
    State("locked", "unlocked", r"(?<!the )\b(?:lock|bolt|padlock|latch)(?:s|ed|ing)?\b"),
    State("open", "shut", r"\b(?:(?:re)?open(?:s|ed|ing)?|ajar)\b"),
    State("shut", "open", r"\b(?:shut(?:s|ting)?|clos(?:e|es|ed|ing))\b"),
)
# What else a state entails: an open door is not locked.
_ENTAILS = {"open": "unlocked", "locked": "shut"}


def state_in(text: str) -> State | None:
    return next((state for state in STATES if re.search(state.pattern, text, re.IGNORECASE)), None)


def is_state_word(word: str) -> bool:
    return word in ("still", "turned", "switched", "plugged", "left") or state_in(word) is not None


def agreement(asked: State, text: str, names_the_thing: Callable[[str], bool]) -> int:
    """1 if the text leaves the thing in the asked state, -1 if in the opposite one, and 0 if it does not say."""
    result, is_named = 0, False
    for part in re.split(r"[.,;!] | and | then | but ", text):
        names_it = names_the_thing(part) or (is_named and bool(re.search(r"\b(?:it|them)\b", part)))
        is_named = is_named or names_it
        if names_it and (state := state_in(part)):
            holds = {state.name, _ENTAILS.get(state.name)}
            result = 1 if asked.name in holds else -1 if asked.opposite in holds else result
    return result
