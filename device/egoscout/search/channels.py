"""The two ways to match a moment: by what was said or written, and by how it looked."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egoscout.search.query import Query
from egoscout.store.library import Library
from egoscout.store.vectors import Times
from egoscout.time import Span

# A small library is treated as if it had this many more keys, so that its rare words still count as rare.
PRIOR_KEYS = 3000
TERM_REACH_SECONDS = 10
KEYWORD_SHORTLIST = 200
SCENE_WORD_WEIGHT = 0.5
# The raw score at which each channel is an even bet, and how much more makes it e times as likely.
TEXT_EVEN, TEXT_STEP = 9.0, 1.5
VIEW_EVEN, VIEW_STEP = 0.10, 0.012


@dataclass(frozen=True)
class Matches:
    """Parallel arrays. `odds` put both channels on one scale. They rank, and do not say that a moment is right."""

    recording_ids: NDArray[np.int64]
    starts: Times
    ends: Times
    odds: Times


NO_MATCHES = Matches(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0))


def rarity(keys: int, containing: int) -> float:
    return math.log((keys + PRIOR_KEYS) / (containing + 1))


def nearby(times: Times, others: Times, values: Times, reach: float) -> Times:
    """For each time, the best of the two neighbouring values, faded by their distance."""
    if not len(others):
        return np.zeros(len(times))
    order = np.lexsort((values, others))
    after = np.searchsorted(others[order], times, side="right")
    sides = order[np.clip([after - 1, after], 0, len(others) - 1)]
    return np.asarray((values[sides] * np.exp(-np.abs(others[sides] - times) / reach)).max(axis=0))


def neighbourhood(times: Times, values: Times, reach: float, width: int = 12) -> Times:
    """For each time, the faded sum of the values around it, itself left out."""
    order = np.argsort(times, kind="stable")
    ordered, sums = times[order], np.zeros(len(times))
    for step in range(1, min(width + 1, len(times))):
        fade = np.exp((ordered[:-step] - ordered[step:]) / reach)
        for these, those in ((order[step:], order[:-step]), (order[:-step], order[step:])):
            sums[these] += fade * values[those]
    return sums


def match_text(library: Library, space: str, query: Query, span: Span) -> Matches:
    if not (keys := library.texts.count_keys(span)):
        return NO_MATCHES
    found = [library.texts.mentions(term, span) for term in query.terms]
    weights = [rarity(keys, len(rows)) for rows in found]

    def keyword_scores(times: Times) -> Times:
        total = np.zeros(len(times))
        for weight, rows in zip(weights, found, strict=True):
            trust = np.where(rows[:, 3], SCENE_WORD_WEIGHT, 1)
            total += weight * nearby(times, rows[:, 1], trust, TERM_REACH_SECONDS)
        return 1.8 * total / math.sqrt(sum(weights) or 1)

    worded = np.concatenate([np.zeros((0, 4)), *found])
    worded = worded[np.argsort(-keyword_scores(worded[:, 1]), kind="stable")[: KEYWORD_SHORTLIST * len(found)]]
    ids, starts, ends, meaning = worded[:, 0].astype(np.int64), worded[:, 1], worded[:, 2], np.zeros(len(worded))
    if library.vectors.has_any(space, span):
        alike = library.vectors.scored(space, query.text_vectors, span, starts[:KEYWORD_SHORTLIST].tolist())
        if len(alike.starts):
            context = neighbourhood(alike.starts, np.maximum(alike.cosines - 0.3, 0), 60)
            meaning = np.concatenate([meaning, 10 * alike.cosines + 0.7 * np.log1p(5 * context)])
            ids = np.concatenate([ids, alike.recording_ids])
            starts, ends = np.concatenate([starts, alike.starts]), np.concatenate([ends, alike.ends])
    return Matches(ids, starts, ends, (keyword_scores(starts) + meaning - TEXT_EVEN) / TEXT_STEP)


def match_views(library: Library, space: str, query: Query, span: Span) -> Matches:
    if not library.vectors.has_any(space, span):
        return NO_MATCHES
    frames = library.vectors.scored(space, query.image_vectors, span)
    return Matches(frames.recording_ids, frames.starts, frames.ends, (frames.cosines - VIEW_EVEN) / VIEW_STEP)
