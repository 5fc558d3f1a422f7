"""An answer for someone who is not looking at the page."""

import re
from pathlib import Path

from fastapi import Response

from egoscout import Answer
from egoscout.errors import InputError
from egoscout.media.voice import as_speech, only_words
from egoscout.web.headlines import headline_and_detail, is_a_sighting
from egoscout.web.shapes import ToSpeak

_LONGEST_REPLY = 400
_QUOTATION = re.compile(r'(?:[^\s."][^.":]{0,60}: )?".*"')
_SECONDS = re.compile(r"(?<= at \d\d:\d\d):\d\d\b")
_ADVICE = re.compile(r"; (?:run )?'scout .*")


def speak(asked: ToSpeak) -> Response:
    """The text as speech, by espeak-ng on this machine. It is for a browser that has no voice of its own."""
    if not only_words(asked.text):
        raise InputError("The text is empty. Give a few words to say.")
    return Response(as_speech(asked.text), media_type="audio/wav")


def for_the_ear(answer: Answer) -> str:
    """The text without its quotation and file name. Every doubt is kept, and the gravest comes first."""
    headline, detail = headline_and_detail(answer)
    if answer.outcome == "answered":
        doubt = "I am not sure of this." if answer.confidence < 0.5 else ""
        confidence = "Medium confidence." if 0.5 <= answer.confidence < 0.8 else ""
        parts = [doubt, _shortened(headline), _without_proof(detail, answer), confidence]
    elif is_a_sighting(answer):
        parts = [_without_proof(headline, answer), _without_proof(detail, answer), "The page shows where."]
    elif answer.outcome == "shown":
        # The detail is left out, since a time or a guess would be heard as the reply.
        parts = ["I have no answer.", _shortened(headline), "Please look at the page."]
    else:
        parts = [headline]
    parts += [_ADVICE.sub(".", note) for note in answer.notes]
    return only_words(" ".join(part if part[-1] in ".!?" else f"{part}." for part in parts if part))


def _without_proof(detail: str, answer: Answer) -> str:
    for moment in answer.evidence:
        place = rf"{re.escape(Path(moment.path).name)}(?: at \d+:\d\d)?"
        detail = re.sub(rf"That is in {place}\.|, in {place}", "", detail)
    return _SECONDS.sub("", _QUOTATION.sub("", detail)).strip()


def _shortened(reply: str) -> str:
    """It is cut only between items or sentences, since half of one may say the opposite."""
    if len(reply) <= _LONGEST_REPLY:
        return reply
    if not (start := re.match(r"(.*)[.;] ", reply[:_LONGEST_REPLY])):
        return "The reply is long, and is on the page."
    return f"{start[1]}. There is more on the page."
