"""The two replies that small models can draw from a frame: the day on which it was seen, and a thing's colour.

Asked what or where, the small vision model is right one time in five, and it says Yes to any deed, so it is not asked.
"""

from datetime import datetime

import numpy as np

from egoscout.agent.answer.backdrop import Backdrop
from egoscout.agent.answer.verifier import Chance, Claim, Features, Verifier
from egoscout.agent.findings import Draft, Finding
from egoscout.agent.prompts import prompt
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.phrasing import about_the_wearer
from egoscout.arrays import Picture, shares
from egoscout.models.interfaces import Looker
from egoscout.search.words import terms
from egoscout.time import spoken

# The basic colour terms of English (Berlin and Kay, 1969).
COLOURS = ("Black", "White", "Red", "Green", "Yellow", "Blue", "Brown", "Orange", "Pink", "Purple", "Grey")
# Between two days' best cosines, a wider gap than this says no more.
_CLEAR_GAP = 0.05
_DAY_SECONDS = 86400


class PictureDrafter:
    """`presence` is the chance that the footage shows the thing at all."""

    def __init__(self, looker: Looker, inquiry: Inquiry, backdrop: Backdrop, verifier: Verifier) -> None:
        self._looker, self._inquiry, self._backdrop, self._verifier = looker, inquiry, backdrop, verifier

    def colour(self, found: Finding, presence: Chance, picture: Picture) -> Draft:
        asked = prompt("look_colour", question=about_the_wearer(self._inquiry.topic))
        beliefs = shares(self._looker.weigh([picture], asked, COLOURS))
        # A colour that the question names is some other thing's, and the model would only repeat it.
        is_new = [colour.lower() not in terms(self._inquiry.topic) for colour in COLOURS]
        best = int(np.argmax(beliefs * is_new))
        features = {**_of_the_moment(found, presence), "belief": float(beliefs[best])}
        return Draft(COLOURS[best], self._verifier.weigh("colour", features, Claim(found.hit.at, COLOURS[best])))

    def time(self, found: Finding, presence: Chance) -> Draft:
        """The day alone, where that answers the question: it is right far more often than the very moment is."""
        inquiry, at = self._inquiry, datetime.fromtimestamp(found.hit.at, self._inquiry.now.tzinfo)
        is_about_the_hour = "day" not in inquiry.wanted or inquiry.scope.length <= _DAY_SECONDS
        if inquiry.is_habit or is_about_the_hour or at.date() not in self._backdrop.days:
            return Draft(f"On {spoken(at)}", self._verifier.chance("answer", found.support))
        others = dict(self._backdrop.days)
        own = others.pop(at.date())
        beyond = [fit for day, fit in others.items() if (day > at.date()) == (inquiry.order == "last")]
        features = {
            **_of_the_moment(found, presence),
            "ahead of other days": _lead(own, list(others.values())),
            "a day beyond it fits": (_CLEAR_GAP - _lead(own, beyond)) * bool(inquiry.order),
        }
        reply = f"On {at:%A} {at.day} {at:%B %Y}"
        return Draft(reply, self._verifier.weigh("day", features, Claim(found.hit.at, reply)))


def _lead(own: float, others: list[float]) -> float:
    return min([_CLEAR_GAP, *(own - other for other in others)])


def _of_the_moment(found: Finding, presence: Chance) -> Features:
    return {"moment": found.chance.probability, "presence": presence.probability}
