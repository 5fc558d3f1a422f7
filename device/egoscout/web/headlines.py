"""An answer's text, in the two sizes in which the page sets it."""

import re
from pathlib import Path

from egoscout import Answer

_CONFIDENCE = re.compile(r" Confidence: \w+\.$")


def is_a_sighting(answer: Answer) -> bool:
    """Whether it shows where a registered thing was last seen, which is no failure to answer."""
    return answer.outcome == "shown" and answer.evidence[0].box is not None


def headline_and_detail(answer: Answer) -> tuple[str, str]:
    """The reply with what it replaced, or why there is no reply; then the rest, such as since when a state holds.

    Both are cut from the text, so that the page says what the terminal says, for a saved answer too. They leave out
    the notes and the confidence, which the page marks in its own way.
    """
    text = _CONFIDENCE.sub("", answer.text.removesuffix(" ".join(answer.notes)).rstrip())
    if is_a_sighting(answer):
        seen, file, rest = text.partition(f", in {Path(answer.evidence[0].path).name}")
        if file:
            return f"{seen}.", f"That is{file.removeprefix(',')}{rest}"
    if answer.outcome != "answered":
        sentence, stop, rest = text.partition(". ")
        return sentence + stop.rstrip(), rest
    reply = answer.reply[:1].upper() + answer.reply[1:]
    opening = re.match(rf"({re.escape(reply)}(?: \(.*?\))?)\.(?: |$)", text)
    return (opening[1], text[opening.end() :]) if opening else (reply, text)
