"""What the pictures of a moment say about the question.

The image embedder finds the frame, and the verifier weighs it. The small vision model agrees with almost anything, so
it only names a colour or helps to pick among choices. For the rest, the picture is the answer.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from string import ascii_uppercase

import numpy as np

from egoscout.agent.answer.backdrop import Backdrop
from egoscout.agent.answer.choices import LOOKED, choice_times
from egoscout.agent.answer.picture_reader import PictureDrafter
from egoscout.agent.answer.verifier import HOPELESS, Claim, Verifier
from egoscout.agent.findings import Finding, Objection
from egoscout.agent.prompts import prompt
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.phrasing import about_the_wearer, to_the_wearer
from egoscout.arrays import Flags, Floats, Picture, shares
from egoscout.media.pictures import SHEET_TILES, sheet
from egoscout.models.interfaces import Looker
from egoscout.search.footage import Footage, Shot
from egoscout.search.moment import Hit, quoted
from egoscout.search.query import Query
from egoscout.search.searcher import VIEW_GAP_SECONDS, Searcher, at_the_right_time
from egoscout.search.words import stems
from egoscout.store.vectors import TimedVectors, Times
from egoscout.time import Span

LOOKING_SIDE, READING_SIDE, TILE_SIDE = 512, 1600, 256
REPLY_TOKENS = 32
SAMPLED_LEADS = 5


def weigh_choices(looker: Looker, pictures: Sequence[Picture], question: str, choices: Sequence[str]) -> Times:
    """Log-probabilities, averaged over the list read forwards and backwards, because small models favour places."""
    letters, total = list(ascii_uppercase[: len(choices)]), np.zeros(len(choices))
    for step in (1, -1):
        options = "\n".join(f"{letter}. {choice}" for letter, choice in zip(letters, choices[::step], strict=True))
        weights = looker.weigh(pictures, prompt("look_choose", question=question, options=options), letters)
        total += np.log(shares(weights) + 1e-9)[::step] / 2
    return total


class Pictures:
    def __init__(self, searcher: Searcher, inquiry: Inquiry, query: Query, verifier: Verifier) -> None:
        self._searcher, self._models, self._looker = searcher, searcher.models, searcher.models.for_questions
        self._inquiry, self._query, self._verifier = inquiry, query, verifier
        self._backdrop = Backdrop(searcher, inquiry, query)
        self._drafter = PictureDrafter(self._looker, inquiry, self._backdrop, verifier)
        self._choices = () if choice_times(inquiry) else inquiry.choices
        self.footage = Footage(searcher, inquiry.horizon)
        self._best_cosine, self._presence = -math.inf, HOPELESS
        self.looks = 0
        self.looked_at: list[float] = []

    def glance(self, hit: Hit) -> Finding | None:
        """From the index alone."""
        if not len((frames := self._indexed(hit)).starts):
            return None
        guesses = (line for line in self._searcher.lines(hit.span, self._inquiry.horizon) if line.kind == "scene")
        return replace(self._judged(frames, hit), text=" ".join(map(quoted, guesses)))

    def sample(self, span: Span, count: int, question: str, *, sheets: bool) -> list[Finding]:
        """The likeliest places among about `count` frames. Each stands for the time up to its neighbours."""
        frames = self.footage.survey(span, count)
        promise = self._promise(frames)
        findings: list[Finding] = []
        spacing = sum(part.length for _, part in self.footage.pictured(span)) / max(len(promise), 1)
        while np.isfinite(promise).any() and len(findings) < SAMPLED_LEADS:
            best = int(promise.argmax())
            hit = self._hit(int(frames.recording_ids[best]), float(frames.starts[best]))
            region = Span(hit.at, hit.at).widened(max(spacing, hit.span.length / 2)).within(span)
            findings.append(replace(self._judged(_only(frames, frames.starts == hit.at), hit), region=region))
            promise[np.abs(frames.starts - hit.at) < VIEW_GAP_SECONDS] = -np.inf
        return self._with_sheets(findings, span, count, question) if sheets else findings

    def watch(self, span: Span, count: int, *, beside: Finding | None = None) -> Finding | None:
        """`beside` is the event next to which the answer lies. The question's words need not be in view there."""
        if not len((frames := self.footage.survey(span, count)).starts):
            return None
        promise = (
            self._promise(frames, beside=bool(beside))
            if self._choices or not beside
            else -abs(frames.starts - span.middle)
        )
        best = promise.argmax()
        found = self._judged(frames, self._hit(int(frames.recording_ids[best]), float(frames.starts[best])))
        return self._with_its_time(replace(found, chance=beside.chance) if beside else found)

    def probe(self, at: float, question: str, anchor: Finding | None) -> Finding | None:
        """`question` is a policy's own. The reply to it is only reported, and never drafted."""
        # A time that was rounded down would bring the frame before.
        instants = [(recording.id, part.start + 1e-3) for recording, part in self.footage.pictured(Span(at, at))[:1]]
        if not (shots := self.footage.shots(instants, LOOKING_SIDE)):
            return None
        shot, inquiry = shots[0], self._inquiry
        found = anchor if anchor and anchor.is_checked and anchor.is_seen else self._judged_alone(shot)
        if self._choices:
            lean = weigh_choices(self._looker, [shot.picture], inquiry.question, self._choices)
            found = replace(found, votes={**found.votes, LOOKED: tuple(lean.tolist())})
            self.count_look(1, shots)
        elif inquiry.is_about_a_colour and found.is_evidence:
            found = replace(found, draft=self._drafter.colour(found, self._presence, shot.picture))
            self.count_look(1, shots)
        elif question:
            said = to_the_wearer(self._looker.look([shot.picture], about_the_wearer(question), REPLY_TOKENS))
            found = replace(found, text=f"Seems to show: {said}.")
            self.count_look(1, shots)
        found = replace(found, depth="probed")
        return self._with_its_time(found if inquiry.is_about_a_colour else self._with_writing(found, instants))

    @cached_property
    def _choice_vectors(self) -> Floats:
        inquiry = self._inquiry
        return self._models.image.embed_texts([c if inquiry.side else f"{inquiry.question} {c}" for c in self._choices])

    def _indexed(self, hit: Hit) -> TimedVectors:
        return self._searcher.library.vectors.within(self._searcher.image_space, hit.span)

    def _hit(self, recording_id: int, at: float) -> Hit:
        return self._searcher.hit_around(recording_id, Span(at, at), Span(end=self._inquiry.horizon))

    def _cosines(self, frames: TimedVectors) -> Times:
        return np.asarray((frames.vectors @ self._query.image_vectors.T).mean(axis=1), float)

    def _promise(self, frames: TimedVectors, *, beside: bool = False) -> Times:
        """How well each frame fits the question, and the question with its best choice."""
        if not len(frames.starts):
            return np.zeros(0)
        if not self._choices or (self._inquiry.side and not beside):
            return self._cosines(frames)
        answers = np.asarray((frames.vectors @ self._choice_vectors.T).max(axis=1), float)
        return answers if beside else (self._cosines(frames) + answers) / 2

    def _judged(self, frames: TimedVectors, hit: Hit) -> Finding:
        inquiry, cosine = self._inquiry, float(self._cosines(frames).max())
        hours = max(inquiry.horizon - hit.at, 0) / 3600
        features = {
            "question": float((frames.vectors @ self._query.image_vectors[0]).max()),
            "question's words": float((frames.vectors @ self._query.image_vectors[-1]).max()),
            "at another hour": not at_the_right_time([hit.at], inquiry.when, inquiry.now)[0],
            "behind the best frame": min(cosine - self._backdrop.best, 0),
            "above the usual frame": cosine - self._backdrop.usual,
            "age, for the last time": math.log1p(hours) * (inquiry.order == "last"),
        }
        chance = self._verifier.weigh("picture", features, Claim(hit.span.middle))
        if cosine > self._best_cosine:
            of_the_best = {"question": features["question"], "stands out": self._backdrop.standing_of(cosine)}
            self._best_cosine, self._presence = cosine, self._verifier.weigh("present", of_the_best, Claim())
        # Many frames may show the thing, each unlikely to be the very moment, so the best decides whether any is shown.
        chance = replace(chance, is_enough=self._presence.is_enough and chance.is_hopeful)
        fits = (frames.vectors @ self._choice_vectors.T).max(axis=0).tolist() if self._choices else []
        scope = self._inquiry.scope
        objection: Objection | None = None if scope.start <= hit.at <= scope.end else "wrong_time"
        votes = {"in view": tuple(fits)} if fits else {}
        presence = {"present": self._presence.probability}
        return Finding(hit, hit.span, "", chance, objection=objection, features=presence, votes=votes)

    def _judged_alone(self, shot: Shot) -> Finding:
        times = np.array([shot.at])
        frames = TimedVectors(np.array([shot.recording_id]), times, times, self._looker.embed_pictures([shot.picture]))
        return self._judged(frames, self._hit(shot.recording_id, shot.at))

    def _with_its_time(self, found: Finding) -> Finding:
        """When a thing was seen needs no model to say."""
        if self._inquiry.kind not in ("when", "count") or not found.is_evidence:
            return found
        return replace(found, draft=self._drafter.time(found, self._presence))

    def _with_writing(self, found: Finding, instants: Sequence[tuple[int, float]]) -> Finding:
        shots = self.footage.shots(instants, READING_SIDE)
        if not (written := " / ".join(line for shot in shots for line in self._models.signs.read(shot.picture))):
            return found
        own = [stems(choice) - stems(self._inquiry.question) for choice in self._choices]
        # Writing that spells out a choice counts as the reader's pick does.
        votes = (
            {"the reader's pick": tuple(len(each & stems(written)) / max(len(each), 1) for each in own)} if own else {}
        )
        return replace(found, text=f"{found.text} Written in view: {written}".strip(), votes={**found.votes, **votes})

    def _with_sheets(self, findings: list[Finding], span: Span, count: int, question: str) -> list[Finding]:
        """VideoSeek's way: the vision model sees every sampled frame, in sheets of two rows of four."""
        shots = self.footage.shots(self.footage.spread(span, count), TILE_SIDE)
        for first in range(0, len(shots), SHEET_TILES):
            tiles = shots[first : first + SHEET_TILES]
            self.count_look(1, tiles)
            asked = prompt("look_sheet", question=question or self._inquiry.question)
            said = self._looker.look([sheet([tile.picture for tile in tiles])], asked, 2 * REPLY_TOKENS)
            text, covered = f"Seems to show: {' '.join(said.split())}", Span(tiles[0].at, tiles[-1].at)
            own = [index for index, found in enumerate(findings) if covered.start <= found.hit.at <= covered.end]
            for index in own:
                findings[index] = replace(findings[index], text=text)
            if not own:
                middle = tiles[len(tiles) // 2]
                findings.append(Finding(self._hit(middle.recording_id, middle.at), covered, text, HOPELESS))
        return findings

    def count_look(self, looks: int, shots: Sequence[Shot]) -> None:
        self.looks += looks
        self.looked_at += [
            round(shot.at - self._searcher.library.recordings.get(shot.recording_id).start, 2) for shot in shots
        ]


def _only(frames: TimedVectors, kept: Flags) -> TimedVectors:
    return TimedVectors(frames.recording_ids[kept], frames.starts[kept], frames.ends[kept], frames.vectors[kept])
