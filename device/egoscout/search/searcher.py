"""Fusing the channels into ranked moments."""

from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike

from egoscout.arrays import Flags
from egoscout.models.model_loader import Models
from egoscout.search.channels import Matches, match_text, match_views, nearby
from egoscout.search.moment import MOMENT_SECONDS, Hit, Moment, quoted
from egoscout.search.query import Order, Query
from egoscout.search.when import When
from egoscout.store.library import Library
from egoscout.store.texts import StoredLine
from egoscout.store.vectors import Times, image_space, text_space
from egoscout.threads import Threads
from egoscout.time import Span

CHANNEL_REACH_SECONDS = 10
# Talk stays on a subject longer than the eye does, so its results are kept further apart.
TEXT_GAP_SECONDS, VIEW_GAP_SECONDS = 60, 20
RECENCY_WEIGHT = 0.45
PRESENT_SECONDS, PRESENT_PENALTY = 180, 1.3
OUTSIDE_TIME_PENALTY = 2.5


@dataclass(frozen=True)
class Preference:
    """What makes one match likelier to be meant than another that is as good."""

    now: datetime
    when: When
    order: Order = None


class Searcher:
    """Serves one search or question: it keeps its scores, so it does not see what is indexed later."""

    def __init__(self, library: Library, models: Models) -> None:
        self.library, self.models = library, models
        self.text_space = text_space(models.identity("text"))
        self.image_space = image_space(models.identity("image"))
        self._known: dict[tuple[str, Span, Preference], tuple[Matches, Times, Flags]] = {}
        self._views: dict[tuple[str, Span], Matches] = {}

    def find(self, query: Query, span: Span, preference: Preference, limit: int, gap: float | None = None) -> list[Hit]:
        """The best moments that lie wholly inside `span`, at least `gap` seconds apart."""
        matches, scores, is_text = self._scored(query, span, preference)
        hits: list[Hit] = []
        free = np.ones(len(scores), bool)
        while free.any() and len(hits) < limit:
            best = int(np.where(free, scores, -np.inf).argmax())
            start, end = float(matches.starts[best]), float(matches.ends[best])
            hit = self.hit_around(int(matches.recording_ids[best]), Span(start, end), span)
            hits.append(replace(hit, score=float(scores[best])))
            apart = gap or (TEXT_GAP_SECONDS if is_text[best] else VIEW_GAP_SECONDS)
            free &= np.abs(matches.starts - start) >= apart
        return hits

    def _scored(self, query: Query, span: Span, preference: Preference) -> tuple[Matches, Times, Flags]:
        """Every match, its fused score, and whether its words carry it more than its looks."""
        if (key := (query.text, span, preference)) not in self._known:
            self._known[key] = self._fuse(query, span, preference)
        return self._known[key]

    def _fuse(self, query: Query, span: Span, preference: Preference) -> tuple[Matches, Times, Flags]:
        text, views = self._matches(query, span)
        asked = preference.when.span.within(span)
        if 0 < asked.length < span.length:
            # The shortlists of a long library may hold nothing from the time that the question names.
            text, views = (
                _joined(wide, narrow) for wide, narrow in zip((text, views), self._matches(query, asked), strict=True)
            )
        matches = _joined(text, views)
        is_text = np.arange(len(matches.odds)) < len(text.odds)
        ranked_text = replace(text, odds=text.odds + _by_age(text, preference))
        read = np.where(is_text, matches.odds, _odds_near(matches.starts, text))
        seen = np.where(is_text, _odds_near(matches.starts, views), matches.odds)
        ranked_read = np.concatenate([ranked_text.odds, _odds_near(views.starts, ranked_text)])
        # Either channel alone can carry a moment, and a channel with nothing to say takes nothing away.
        scores = np.log(np.logaddexp(0, ranked_read) + np.logaddexp(0, seen) + 1e-12)
        scores -= OUTSIDE_TIME_PENALTY * ~at_the_right_time(matches.starts, preference.when, preference.now)
        return matches, scores, read > seen

    def _matches(self, query: Query, span: Span) -> tuple[Matches, Matches]:
        ahead = self._start_on_views(query, span)
        try:
            text = match_text(self.library, self.text_space, query, span)
        finally:
            wait(ahead)
        # If that has failed, `views` meets the same trouble, and reports it.
        if ahead and not ahead[0].exception() and (found := ahead[0].result()):
            self._views[query.text, span] = found
        return text, self.views(query, span)

    def _start_on_views(self, query: Query, span: Span) -> list[Future[Matches | None]]:
        """On another core: the query's vector, which is slow to make, and in a large library its matches too."""
        library, space = self.library, self.image_space
        is_needed = (query.text, span) not in self._views and library.vectors.has_any(space, span)
        if not (is_needed and self.models.is_ready("image")):
            return []
        is_large, edition = library.vectors.shards.exist(space), library.edition()

        def match() -> Matches | None:
            if not (len(query.image_vectors) and is_large):
                return None
            with closing(Library(library.folder, read_only=True)) as beside, beside.snapshot():
                return match_views(beside, space, query, span) if beside.edition() == edition else None

        return [Threads(1).submit(match)]

    def views(self, query: Query, span: Span) -> Matches:
        """The frames that match, or of a large library the likeliest."""
        if (key := (query.text, span)) not in self._views:
            self._views[key] = match_views(self.library, self.image_space, query, span)
        return self._views[key]

    def hit_around(self, recording_id: int, core: Span, bounds: Span) -> Hit:
        """A moment centred on `core`, cut to its recording, to `bounds`, and at anything forgotten."""
        parts = self.library.forgotten.visible(self.library.recordings.get(recording_id), bounds)
        limits = min(parts, key=lambda part: max(part.start - core.start, core.start - part.end), default=core)
        core = Span(core.start, min(core.end, core.start + MOMENT_SECONDS - 1))
        # The margin is short of the limit, so that rounding to milliseconds cannot pass it.
        span = core.widened(max(min(10, (MOMENT_SECONDS - 1 - core.length) / 2), 0)).within(limits)
        return Hit(recording_id, span, core.start)

    def lines(self, span: Span, horizon: float) -> list[StoredLine]:
        """The lines that start in a span. One that runs past the horizon would give away what came after it."""
        return [line for line in self.library.texts.within(span) if line.end <= horizon + 1e-4]

    def moment(self, hit: Hit, horizon: float, text: str | None = None) -> Moment:
        recording = self.library.recordings.get(hit.recording_id)
        if recording.follows is not None:
            recording = self.library.recordings.get(recording.follows)
        if text is None:
            text = " ".join(map(quoted, self.lines(hit.span, horizon)))
        start, end, at = map(recording.local_time, (hit.span.start, hit.span.end, hit.at))
        score, offset = round(hit.score, 4), round((hit.at - recording.start) / recording.speed, 3)
        return Moment(
            start, end, text, score, recording.path, offset, recording.time_source, at, recording.id, recording.kind
        )


def _joined(first: Matches, second: Matches) -> Matches:
    return Matches(*(np.concatenate(pair) for pair in zip(vars(first).values(), vars(second).values(), strict=True)))


def _odds_near(times: Times, other: Matches) -> Times:
    with np.errstate(divide="ignore"):
        return np.log(nearby(times, other.starts, np.exp(other.odds), CHANNEL_REACH_SECONDS))


def _by_age(text: Matches, preference: Preference) -> Times:
    """Reorders text matches by age, but leaves the best as likely as it was, so old text still competes with frames."""
    if not len(text.odds):
        return np.zeros(0)
    age = np.maximum(preference.now.timestamp() - text.starts, 0)
    if preference.order == "first":
        shift = np.zeros(len(age))
    else:
        # What is happening right now is usually why the question is asked, not its answer.
        shift = -RECENCY_WEIGHT * np.log(2 + age / 3600) - PRESENT_PENALTY * (age < PRESENT_SECONDS)
    return np.asarray(shift + text.odds.max() - (text.odds + shift).max())


def at_the_right_time(instants: ArrayLike, when: When, now: datetime) -> Flags:
    times = np.asarray(instants, float)
    if when.hours:
        offsets = {hour: _offset(hour * 3600, now) for hour in np.unique(times // 3600).tolist()}
        hours = (times + np.array([offsets[hour] for hour in (times // 3600).tolist()])) / 3600
        return np.asarray((hours - when.hours[0]) % 24 <= when.hours[1] - when.hours[0])
    return (times >= when.span.start) & (times <= when.span.end)


def _offset(seconds: float, now: datetime) -> float:
    offset = datetime.fromtimestamp(seconds, now.tzinfo).utcoffset()
    return offset.total_seconds() if offset else 0
