"""What the pictures of a moment say about the question.

The image embedder finds the frame, and the verifier weighs it. A capable vision model then checks it and words a reply.
A small one agrees with almost anything, so it only helps to pick among choices, and the picture is shown instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from string import ascii_uppercase

import numpy as np

from egoscout.agent.answer.choices import LOOKED, choice_times
from egoscout.agent.answer.verifier import HOPELESS, Claim, Verifier
from egoscout.agent.findings import Draft, Finding, Objection
from egoscout.agent.prompts import prompt
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.phrasing import about_the_wearer, to_the_wearer
from egoscout.arrays import Flags, Floats, Picture, shares
from egoscout.config import is_endpoint
from egoscout.media.pictures import SHEET_TILES, sheet
from egoscout.models.interfaces import Frames, Looker, Sight
from egoscout.search.footage import Footage, Shot
from egoscout.search.moment import Hit, quoted
from egoscout.search.query import Query
from egoscout.search.searcher import VIEW_GAP_SECONDS, Searcher, at_the_right_time
from egoscout.search.words import stems, subjects
from egoscout.store.vectors import TimedVectors, Times
from egoscout.time import Span, spoken

LOOKING_SIDE, READING_SIDE, TILE_SIDE = 512, 1600, 256
REPLY_TOKENS = 32
SAMPLED_LEADS = 5
FRAMES_FOR_AN_ENDPOINT = 8


def weigh_choices(looker: Looker, pictures: Sequence[Picture], question: str, choices: Sequence[str]) -> Times:
    """Log-probabilities, averaged over the list read forwards and backwards, because small models favour places."""
    letters, total = list(ascii_uppercase[: len(choices)]), np.zeros(len(choices))
    for step in (1, -1):
        options = "\n".join(f"{letter}. {choice}" for letter, choice in zip(letters, choices[::step], strict=True))
        weights = looker.weigh(pictures, prompt("look_choose", question=question, options=options), letters)
        total += np.log(shares(weights) + 1e-9)[::step] / 2
    return total


class Pictures:
    """`own_hits` gives the search for the question itself, against which every frame is judged."""

    def __init__(
        self, searcher: Searcher, inquiry: Inquiry, query: Query, verifier: Verifier, own_hits: Callable[[], list[Hit]]
    ) -> None:
        self._searcher, self._models, self._looker = searcher, searcher.models, searcher.models.for_questions
        self._inquiry, self._query, self._verifier, self._own_hits = inquiry, query, verifier, own_hits
        self._choices = () if choice_times(inquiry) else inquiry.choices
        self.footage = Footage(searcher, inquiry.horizon)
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

    def watch(self, span: Span, count: int, question: str, *, beside: Finding | None = None) -> Finding | None:
        """`beside` is the event next to which the answer lies. The question's words need not be in view there."""
        if not len((frames := self.footage.survey(span, count)).starts):
            return None
        promise = (
            self._promise(frames, beside=bool(beside))
            if self._choices or not beside
            else -abs(frames.starts - span.middle)
        )
        best = (int(frames.recording_ids[promise.argmax()]), float(frames.starts[promise.argmax()]))
        if not (shots := self.footage.shots([best], LOOKING_SIDE)):
            return None
        found = self._judged(frames, self._hit(shots[0].recording_id, shots[0].at))
        found = replace(found, chance=beside.chance) if beside else found
        if sight := self._sight:
            others = self.footage.shots(self.footage.spread(span, sight.frames - 1), LOOKING_SIDE)
            found = self._looked(
                found, sorted([*shots, *others], key=lambda shot: shot.at), shots[0], question, beside=bool(beside)
            )
        return self._with_its_time(found)

    def probe(self, at: float, question: str, anchor: Finding | None) -> Finding | None:
        instants = [(recording.id, part.start) for recording, part in self.footage.pictured(Span(at, at))[:1]]
        sight = self._sight
        if not (shots := self.footage.shots(instants, max(sight.side if sight else 0, LOOKING_SIDE))):
            return None
        if is_watched := bool(anchor and anchor.is_checked and anchor.is_seen):
            assert anchor
            found = anchor
        else:
            vectors, times = self._looker.embed_pictures([shots[0].picture]), np.array([shots[0].at])
            frames = TimedVectors(np.array([shots[0].recording_id]), times, times, vectors)
            found = self._judged(frames, self._hit(shots[0].recording_id, shots[0].at))
        # A model that takes one small frame has already seen this very one.
        is_seen_already = is_watched and not question and sight == Sight(1, LOOKING_SIDE)
        if sight and not is_seen_already and not self._inquiry.side:
            found = self._looked(found, shots, shots[0], question, checks=not is_watched)
        elif not sight and self._choices:
            found = self._with_lean(found, shots, shots[0], self._inquiry.question)
            self._count(1, shots)
        return self._with_its_time(self._with_writing(replace(found, depth="probed"), instants))

    @property
    def _sight(self) -> Sight | None:
        """What a capable vision model is shown, or None where there is none."""
        if sight := self._looker.server_sight:
            return sight
        if is_endpoint(self._models.source("vision")):
            return Sight(FRAMES_FOR_AN_ENDPOINT)
        return None if self._models.has_small_vision else Sight()

    @cached_property
    def _choice_vectors(self) -> Floats:
        inquiry = self._inquiry
        return self._models.image.embed_texts([c if inquiry.side else f"{inquiry.question} {c}" for c in self._choices])

    @cached_property
    def _thing_vector(self) -> Floats:
        named = subjects(self._inquiry.topic)[:1]
        return np.asarray((self._models.image.embed_texts(named) if named else self._query.image_vectors)[0])

    @cached_property
    def _background(self) -> list[float]:
        """The best cosine of each hit that has pictures."""
        indexed = (self._indexed(hit) for hit in self._own_hits())
        return [self._cosines(frames).max() for frames in indexed if len(frames.starts)]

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
        cosine = float(self._cosines(frames).max())
        features = {
            "question": float((frames.vectors @ self._query.image_vectors[0]).max()),
            "question's words": float((frames.vectors @ self._query.image_vectors[-1]).max()),
            "thing": float((frames.vectors @ self._thing_vector).max()),
            "at another hour": not at_the_right_time([hit.at], self._inquiry.when, self._inquiry.now)[0],
            "behind the best frame": min(cosine - max(self._background, default=cosine), 0),
        }
        chance = self._verifier.weigh("picture", features, Claim(hit.span.middle))
        fits = (frames.vectors @ self._choice_vectors.T).max(axis=0).tolist() if self._choices else []
        scope = self._inquiry.scope
        objection: Objection | None = None if scope.start <= hit.at <= scope.end else "wrong_time"
        return Finding(hit, hit.span, "", chance, objection=objection, votes={"in view": tuple(fits)} if fits else {})

    def _looked(
        self,
        found: Finding,
        shots: Sequence[Shot],
        best: Shot,
        question: str,
        *,
        beside: bool = False,
        checks: bool = True,
    ) -> Finding:
        """A capable model's check counts in full, so it can overrule the search."""
        inquiry, pictures = self._inquiry, Frames((shot.picture for shot in shots), best.picture)
        self._count(len(shots), shots)
        if checks and not beside and (named := subjects(inquiry.topic)):
            yes, no = self._looker.weigh(pictures, prompt("look_check", thing=named[0]), ["Yes", "No"])
            found = replace(found, chance=self._verifier.chance("picture", found.support + yes - no))
        asked = prompt("look_beside") if beside else inquiry.question
        if self._choices:
            found = self._with_lean(found, shots, best, asked)
        if self._choices and not question:
            return replace(found, text=f"Looks like: {self._choices[int(np.argmax(found.votes[LOOKED]))]}.")
        reply = to_the_wearer(self._looker.look(pictures, about_the_wearer(question or asked), REPLY_TOKENS))
        # If the home server went away meanwhile, the small model here wrote this.
        draft = Draft(reply, found.chance) if reply and self._sight and found.is_evidence else None
        return replace(found, text=f"Looks like: {reply}.", draft=draft)

    def _with_lean(self, found: Finding, shots: Sequence[Shot], best: Shot, question: str) -> Finding:
        lean = weigh_choices(
            self._looker, Frames((shot.picture for shot in shots), best.picture), question, self._choices
        )
        return replace(found, votes={**found.votes, LOOKED: tuple(lean.tolist())})

    def _with_its_time(self, found: Finding) -> Finding:
        """When a thing was seen needs no model to say."""
        if self._inquiry.kind not in ("when", "count") or not found.is_evidence:
            return found
        reply = f"On {spoken(datetime.fromtimestamp(found.hit.at, self._inquiry.now.tzinfo))}"
        return replace(found, draft=Draft(reply, self._verifier.chance("answer", found.support)))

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
            self._count(1, tiles)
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

    def _count(self, looks: int, shots: Sequence[Shot]) -> None:
        self.looks += looks
        self.looked_at += [
            round(shot.at - self._searcher.library.recordings.get(shot.recording_id).start, 2) for shot in shots
        ]


def _only(frames: TimedVectors, kept: Flags) -> TimedVectors:
    return TimedVectors(frames.recording_ids[kept], frames.starts[kept], frames.ends[kept], frames.vectors[kept])
