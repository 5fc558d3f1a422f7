"""What a large reader is shown of a moment: timed frames, with the speech, captions and writing around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from egoscout.agent.answer.comparison import ITEMS_A_MOMENT, Item
from egoscout.agent.answer.exhibit import LINE_CHARACTERS
from egoscout.agent.findings import Finding
from egoscout.agent.question.inquiry import Side
from egoscout.agent.tools.words import NEIGHBOUR_REACH_SECONDS, Words
from egoscout.models.interfaces import Sight
from egoscout.search.footage import Footage, Shot
from egoscout.search.moment import quoted
from egoscout.search.searcher import TEXT_GAP_SECONDS
from egoscout.store.texts import StoredLine
from egoscout.time import Span

CLOSE_SECONDS, BESIDE_SECONDS = 5, 30
CHARACTERS_A_FRAME = 300
"""A model that has room for more frames has room for more words."""


@dataclass(frozen=True)
class Showing:
    """`sources` holds what each item was made from."""

    lead: Finding
    span: Span
    sources: dict[Item, Shot | StoredLine] = field(default_factory=dict)

    @property
    def shots(self) -> list[Shot]:
        return [source for source in self.sources.values() if isinstance(source, Shot)]

    def holds(self, finding: Finding) -> bool:
        if finding.line:
            return finding.line in (source for source in self.sources.values() if isinstance(source, StoredLine))
        return any(abs(shot.at - finding.hit.at) < 1 for shot in self.shots)


class Showings:
    def __init__(self, footage: Footage, words: Words) -> None:
        self._footage, self._words = footage, words

    def among_others(self, lead: Finding, sight: Sight) -> Showing:
        shots = self._shots(lead, lead.region, sight.frames_each, sight.side // 2)
        return self._showing(lead, lead.region, shots, self._lines_near(lead), sight.frames_each)

    def alone(self, lead: Finding, span: Span, sight: Sight) -> Showing:
        shots = self._shots(lead, span, max(sight.frames // 2, 1), sight.side // 2)
        lines = self._lines_near(lead) if span == lead.region else self._words.lines(span)
        return self._showing(lead, span, shots, lines, sight.frames)

    def closely(self, lead: Finding, sight: Sight) -> Showing:
        span = Span(lead.hit.at, lead.hit.at).widened(CLOSE_SECONDS)
        shots = self._shots(lead, span, max(sight.frames // 3, 1), sight.side)
        return self._showing(lead, span, shots, self._lines_near(lead), sight.frames // 2)

    def beside(self, lead: Finding, side: Side, sight: Sight) -> Showing:
        """The lead itself is shown too. The next thing said or done may be much further off than the next frame."""
        at, way = lead.hit.at, 1 if side == "after" else -1
        span, reach = (Span(*sorted((at, at + way * far))) for far in (BESIDE_SECONDS, NEIGHBOUR_REACH_SECONDS))
        shots = self._shots(lead, span, max(sight.frames // 2, 2), sight.side // 2)
        return self._showing(lead, span, shots, self._words.lines(reach.widened(1e-3)), sight.frames)

    def _shots(self, lead: Finding, span: Span, count: int, side: int) -> list[Shot]:
        """Even over the span, with the frame that was found in place of the nearest."""
        instants = self._footage.spread(span, count)
        if lead.is_seen and instants and span.start <= lead.hit.at <= span.end:
            instants.remove(min(instants, key=lambda instant: abs(instant[1] - lead.hit.at)))
            # A time that was rounded down would bring the frame before.
            instants.append((lead.hit.recording_id, lead.hit.at + 1e-3))
        return self._footage.shots(instants, side)

    def _lines_near(self, lead: Finding) -> list[StoredLine]:
        return self._words.lines(Span(lead.hit.at, lead.hit.at).widened(TEXT_GAP_SECONDS) if lead.line else lead.region)

    def _showing(
        self, lead: Finding, span: Span, shots: Sequence[Shot], lines: Sequence[StoredLine], room: int
    ) -> Showing:
        """The lines nearest to the lead are kept, as far as there is `room`, which is counted in frames."""
        showing = Showing(lead, span, {Item(shot.at, shot.picture): shot for shot in shots[: ITEMS_A_MOMENT // 2]})
        left = max(room, 1) * CHARACTERS_A_FRAME
        for line in sorted(lines, key=lambda line: (line != lead.line, abs(line.start - lead.hit.at))):
            if left <= 0 or len(showing.sources) == ITEMS_A_MOMENT:
                break
            showing.sources[Item(line.start, text := quoted(line)[:LINE_CHARACTERS])] = line
            left -= len(text)
        return showing
