"""Finding a photo's thing in footage for the first time. From then on it is known as the camera sees it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from egoscout.arrays import Floats, Picture, unit
from egoscout.models.patches import PatchEmbedder
from egoscout.spotting.examples import Example, close_up, likeness, on_grey, with_the_thing_boxed
from egoscout.spotting.judge import Judges
from egoscout.spotting.patches import box_around
from egoscout.spotting.scenes import Background, Place, Scenes

SHORTLIST = 5
# A box from the heat is rough, so a wide, a middling and a tight one are each looked at.
_BOX_SHARES = (0.55, 0.7, 0.82)

ReadFrames = Callable[[Sequence[Place]], Mapping[Place, Picture]]
"""Leaves out those that cannot be read now."""


@dataclass(frozen=True)
class Lead:
    """A frame of the study that may show the thing. `shares` says in which regions."""

    frame: int
    shares: Floats
    features: dict[str, float]
    chance: float
    is_anchor: bool


class Photo:
    def __init__(self, example: Example, background: Background, model: PatchEmbedder) -> None:
        self._example, self._model = with_the_thing_boxed(example, model), model
        shown = on_grey(self._example, model)
        self.prototype = unit(shown.weights @ background.against(shown.patches))

    def leads(
        self, study: Scenes, rejected: Collection[int], read: ReadFrames, proven: Collection[Place], judges: Judges
    ) -> list[Lead]:
        """The likeliest frames. `proven` ones passed a close look before, and stand while their originals are away."""
        heat = study.vectors @ self.prototype
        peaks = study.peaks(heat)
        ranked = [frame for frame in np.argsort(-peaks).tolist() if frame not in rejected]
        chosen = ranked[:SHORTLIST] + [frame for frame in ranked[SHORTLIST:] if study.places[frame] in proven]
        pictures = read([study.places[frame] for frame in chosen])
        own, leads = close_up(self._example.picture, self._example.box, self._model), []
        for frame in chosen:
            glance, place = {"peak": float(peaks[frame])}, study.places[frame]
            if (picture := pictures.get(place)) is None:
                chance = max(float(judges.glance.chance(glance)), judges.look.least * (place in proven))
                is_anchor = chance >= judges.glance.least or place in proven
                leads.append(Lead(frame, study.shares(heat, frame, _BOX_SHARES[1]), glance, chance, is_anchor))
                continue
            looks = {}
            for share in _BOX_SHARES:
                theirs = close_up(picture, box_around(study.heat_map(heat, frame), share), self._model)
                looks[share] = glance | dict(zip(("likeness", "colour"), likeness(own, theirs), strict=True))
            best = max(looks, key=lambda share: looks[share]["likeness"])
            chance = float(judges.look.chance(looks[best]))
            leads.append(Lead(frame, study.shares(heat, frame, best), looks[best], chance, chance >= judges.look.least))
        return leads
