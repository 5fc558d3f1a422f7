"""An answer's text, in the two sizes in which the page sets it."""

import re

from egoscout import Answer

_CONFIDENCE = re.compile(r" Confidence: \w+\.$")


def headline_and_detail(answer: Answer) -> tuple[str, str]:
    """The reply with what it replaced, or why there is no reply; then the rest, such as since when a state holds.

    Both are cut from the text, so that the page says what the terminal says, for a saved answer too. They leave out
    the notes and the confidence, which the page marks in its own way.
    """
    text = _CONFIDENCE.sub("", answer.text.removesuffix(" ".join(answer.notes)).rstrip())
    if answer.outcome != "answered":
        sentence, stop, rest = text.partition(". ")
        return sentence + stop.rstrip(), rest
    reply = answer.reply[:1].upper() + answer.reply[1:]
    opening = re.match(rf"({re.escape(reply)}(?: \(.*?\))?)\.(?: |$)", text)
    return (opening[1], text[opening.end() :]) if opening else (reply, text)
