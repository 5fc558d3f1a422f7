"""Finding the moments that look like a photo."""

from dataclasses import replace

import numpy as np

from egoscout.arrays import Picture
from egoscout.search.moment import Hit
from egoscout.search.searcher import VIEW_GAP_SECONDS, Searcher
from egoscout.time import Span

PHOTO_SIDE = 384


def find_alike(searcher: Searcher, photo: Picture, span: Span, limit: int) -> list[Hit]:
    """A hit's score is its best frame's cosine to the photo."""
    vectors = searcher.library.vectors
    if not vectors.has_any(searcher.image_space, span):
        return []
    wanted = searcher.models.image.embed_pictures([photo])
    frames = vectors.scored(searcher.image_space, wanted, span)
    scores = frames.cosines
    hits: list[Hit] = []
    while np.isfinite(scores).any() and len(hits) < limit:
        best = int(scores.argmax())
        at = float(frames.starts[best])
        hit = searcher.hit_around(int(frames.recording_ids[best]), Span(at, at), span)
        hits.append(replace(hit, score=float(scores[best])))
        scores[np.abs(frames.starts - at) < VIEW_GAP_SECONDS] = -np.inf
    return hits
