"""Having a large reader examine moments. Its judgement replaces the search's: it may pick any moment, or refuse all."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from string import ascii_uppercase

from egoscout.agent.answer.choices import LOOKED, choice_times
from egoscout.agent.answer.comparison import Judgement, compare
from egoscout.agent.answer.proof import is_by_a_known_voice, objection_to
from egoscout.agent.answer.self_test import SelfTest
from egoscout.agent.answer.verifier import Verifier, odds_of
from egoscout.agent.findings import Draft, Finding, Objection
from egoscout.agent.question.inquiry import Inquiry, Side
from egoscout.agent.tools.pictures import Pictures
from egoscout.agent.tools.showings import Showing, Showings
from egoscout.agent.tools.words import Words
from egoscout.errors import ContextFullError, ModelError, ServerError
from egoscout.models.interfaces import LargeReader, Sight
from egoscout.search.footage import Shot
from egoscout.search.searcher import Searcher
from egoscout.store.texts import StoredLine
from egoscout.time import Span, spoken


class Examiner:
    """Each way of looking gives None if no large reader is left, and the small ones must do it."""

    def __init__(
        self, searcher: Searcher, inquiry: Inquiry, verifier: Verifier, words: Words, pictures: Pictures
    ) -> None:
        self._searcher, self._inquiry, self._verifier = searcher, inquiry, verifier
        self._words, self._pictures = words, pictures
        self._showings = Showings(pictures.footage, words)
        self._shown: list[Showing] = []
        self._complaints: list[str] = []
        self._readers = searcher.models.large_readers.trusted(SelfTest(), self._complaints.append)
        self.judgement: Judgement | None = None
        """The latest."""

    @cached_property
    def reader(self) -> LargeReader | None:
        """Lists and counts need a proof for each item, and a comparison gives one in all."""
        inquiry = self._inquiry
        is_about_many = inquiry.is_a_list or inquiry.kind == "count" or (inquiry.kind == "when" and inquiry.is_habit)
        is_wanted = inquiry.kind != "request" and (inquiry.choices or not is_about_many)
        return next(self._readers, None) if is_wanted else None

    def get_ready(self) -> None:
        """Fetches and tests the reader now, so that this counts towards no step."""
        _ = self.reader

    @property
    def notes(self) -> list[str]:
        if not self._complaints:
            return []
        return [f"{self._complaints[0]} {self.reader.name if self.reader else 'The small models'} took over."]

    def has_shown(self, finding: Finding) -> bool:
        return any(showing.holds(finding) for showing in self._shown)

    def compare(self, leads: Sequence[Finding], hint: str = "") -> list[Finding] | None:
        """As many of the leads as the reader takes at once."""
        return self._examine(
            lambda sight: [self._showings.among_others(lead, sight) for lead in leads[: sight.moments]], hint
        )

    def watch(self, lead: Finding, span: Span, hint: str) -> list[Finding] | None:
        return self._examine(lambda sight: [self._showings.alone(lead, span, sight)], hint)

    def look_beside(self, lead: Finding, side: Side, hint: str) -> list[Finding] | None:
        return self._examine(lambda sight: [self._showings.beside(lead, side, sight)], hint)

    def look_closely(self, lead: Finding, hint: str) -> list[Finding] | None:
        return self._examine(lambda sight: [self._showings.closely(lead, sight)], hint, closely=True)

    def _examine(
        self, gather: Callable[[Sight], list[Showing]], hint: str, *, closely: bool = False
    ) -> list[Finding] | None:
        inquiry = replace(self._inquiry, choices=()) if choice_times(self._inquiry) else self._inquiry
        while reader := self.reader:
            gathered = gather(reader.sight)
            if not (showings := [showing for showing in gathered if showing.sources]):
                return [_refused(showing.lead) for showing in gathered]
            try:
                judgement = compare(
                    reader, inquiry, [list(each.sources) for each in showings], closely=closely, hint=hint
                )
            except ServerError:
                raise  # The settings let this work run nowhere else.
            except ModelError as error:
                if not (isinstance(error, ContextFullError) and reader.show_less()):
                    self._complaints.append(f"The reader {reader.name} failed. {error}")
                    self.reader = next(self._readers, None)
                continue
            self.judgement = judgement
            self._shown += showings
            for showing in showings:
                self._pictures.count_look(len(showing.shots) if closely else bool(showing.shots), showing.shots)
            votes = _votes(judgement, inquiry.choices)
            return [replace(self._finding(showing, judgement), votes=votes) for showing in gathered]
        return None

    def _finding(self, showing: Showing, judgement: Judgement) -> Finding:
        if not (judgement.proof and (source := showing.sources.get(judgement.proof))):
            return _refused(showing.lead)
        found = self._of_a_frame(source, judgement) if isinstance(source, Shot) else self._of_a_line(source, judgement)
        found = replace(found, hit=replace(found.hit, score=showing.lead.hit.score), lead=showing.lead.lead)
        return replace(found, depth="watched", is_examined=True)

    def _of_a_frame(self, shot: Shot, judgement: Judgement) -> Finding:
        inquiry, chance = self._inquiry, self._verifier.chance("picture", odds_of(judgement.certainty))
        hit = self._searcher.hit_around(shot.recording_id, Span(shot.at, shot.at), Span(end=inquiry.horizon))
        found = Finding(hit, hit.span, f"Looks like: {judgement.seen}." if judgement.seen else "", chance)
        if not inquiry.scope.start <= shot.at <= inquiry.scope.end:
            return replace(found, objection="wrong_time")
        if inquiry.kind == "when" and judgement.reply:
            judgement = replace(judgement, reply=f"On {spoken(datetime.fromtimestamp(shot.at, inquiry.now.tzinfo))}")
        return replace(found, draft=self._draft(judgement))

    def _of_a_line(self, line: StoredLine, judgement: Judgement) -> Finding:
        """The rules on what proves a deed hold for any reader. Where they forbid a Yes, the line is only shown."""
        inquiry, exhibit, cues = self._inquiry, self._words.exhibit(line), self._words.cues
        hit, chance = self._words.hit_of(line), self._verifier.chance("picture", odds_of(judgement.certainty))
        found, statement = Finding(hit, hit.span, exhibit.quotation, chance, line=line), cues.statement(exhibit, line)
        objection = objection_to(statement, inquiry, cues.speakers)
        if objection == "wrong_time":
            return replace(found, objection=objection)
        is_no_proof = inquiry.kind == "yes_no" and (objection or not is_by_a_known_voice(statement, inquiry))
        return found if is_no_proof else replace(found, draft=self._draft(judgement))

    def _draft(self, judgement: Judgement) -> Draft | None:
        """The reader's certainty is taken at its word, since any model may stand in that role."""
        if not judgement.reply or self._inquiry.choices:
            return None
        chance = self._verifier.chance("yes" if judgement.reply == "Yes" else "answer", odds_of(judgement.certainty))
        return Draft(judgement.reply, chance, judgement.replaced)


def _refused(lead: Finding) -> Finding:
    objection: Objection = "wrong_time" if lead.objection == "wrong_time" else "refused"
    return replace(lead, depth="watched", is_examined=True, draft=None, objection=objection)


def _votes(judgement: Judgement, choices: Sequence[str]) -> dict[str, tuple[float, ...]]:
    letter = re.match(r"\(?([A-Z])(?:[.:)]|$)", judgement.reply)
    picked = [
        letter[1] == own if letter else text.lower().strip(" .") == judgement.reply.lower()
        for own, text in zip(ascii_uppercase, choices, strict=False)
    ]
    if not any(picked):
        return {}
    # However unsure, a pick is no less likely than the other choices.
    lead = max(odds_of(judgement.certainty) + math.log(max(len(choices) - 1, 1)), 0.1)
    return {LOOKED: tuple(lead * is_picked for is_picked in picked)}
