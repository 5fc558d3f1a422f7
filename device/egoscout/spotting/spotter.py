"""From a thing's examples and a sample of the library to something that spots it in any frames."""

from collections.abc import Collection, Sequence

import numpy as np

from egoscout.arrays import Floats, unit
from egoscout.models.patches import PatchEmbedder
from egoscout.spotting.anchors import SHORTLIST, Lead, Photo, ReadFrames
from egoscout.spotting.examples import Example, in_its_frame
from egoscout.spotting.judge import Judges
from egoscout.spotting.matcher import Matcher, learn, main_regions
from egoscout.spotting.patches import box_around
from egoscout.spotting.scenes import Background, Place, Scenes
from egoscout.store.things import Spot

PHOTO_WEIGHT = 0.5
_PATCHES_AN_EXAMPLE = 12
_BOX_SHARE = 0.55


class Spotter:
    """It has no `matcher` until the thing is known from footage: boxed on a frame, or found there from a photo.

    Until then it claims nothing, and only points out frames that are worth a close look.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        background: Background,
        study: Scenes,
        *,
        model: PatchEmbedder,
        judges: Judges,
        read: ReadFrames,
        rejected: Collection[int] = (),
        proven: Collection[Place] = (),
    ) -> None:
        self.background, self._judges = background, judges
        self._photos = [Photo(each, background, model) for each in examples if not each.is_frame]
        self.leads: list[Lead] = [
            lead for photo in self._photos for lead in photo.leads(study, rejected, read, proven, judges)
        ]
        anchors = [lead for lead in self.leads if lead.is_anchor]
        self.proven = {study.places[lead.frame] for lead in anchors}
        peaks = np.sort(self._photo_peaks(study))
        self._bar = float(peaks[-SHORTLIST]) if len(peaks) >= SHORTLIST else -1.0

        views = [unit(lead.shares @ study.vectors[lead.frame]) for lead in anchors]
        known = [main_regions(study, lead.frame, lead.shares) for lead in anchors]
        for shown in (in_its_frame(each, model) for each in examples if each.is_frame):
            patches = background.against(shown.patches)
            views.append(unit(shown.weights @ patches))
            known.append(patches[np.argsort(-shown.weights)[: min(max(len(patches) // 2, 3), _PATCHES_AN_EXAMPLE)]])
        self.matcher: Matcher | None = None
        if views:
            prototype = unit(np.sum(views, 0))
            if self._photos:
                prototype = unit(prototype + PHOTO_WEIGHT * unit(np.sum([p.prototype for p in self._photos], 0)))
            self.matcher = learn(prototype, np.concatenate(known), study, rejected)

    def spots(self, scenes: Scenes) -> list[Spot]:
        if not self.matcher:
            return []
        heat, judge = self.matcher.heat(scenes), self._judges.sighting
        chances = judge.chance({"peak": scenes.peaks(heat)})
        return [
            Spot(*scenes.places[frame], box_around(scenes.heat_map(heat, frame), _BOX_SHARE), float(chances[frame]))
            for frame in np.flatnonzero(chances >= judge.least).tolist()
        ]

    def worth_a_look(self, scenes: Scenes) -> dict[Place, float]:
        """The frames that would have been looked at, had they been in the study, and how much they promise."""
        if self.matcher:
            return {}
        peaks = self._photo_peaks(scenes)
        return {scenes.places[frame]: float(peaks[frame]) for frame in np.flatnonzero(peaks > self._bar).tolist()}

    def _photo_peaks(self, scenes: Scenes) -> Floats:
        each = [scenes.peaks(scenes.vectors @ photo.prototype) for photo in self._photos]
        return np.asarray(np.max([np.full(len(scenes.places), -1), *each], 0), np.float32)
