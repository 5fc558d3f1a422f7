"""What the reader is shown of a moment: a line, with the lines before and after it and their speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

from egoscout.agent.question.values import figures_in
from egoscout.search.moment import quoted
from egoscout.search.words import stems
from egoscout.store.texts import StoredLine, lead_in, with_a_speaker

PAUSE_SECONDS = 20
"""A longer silence ends an exchange."""
NEIGHBOURS_A_SIDE = 3
# A small reader does best with little. Past this, only the nearest line on each side is added.
ENOUGH_CHARACTERS = 220
LINE_CHARACTERS = 450


@dataclass(frozen=True)
class Exhibit:
    line: StoredLine
    lines: tuple[StoredLine, ...]
    """In order, `line` among them."""

    @property
    def text(self) -> str:
        """Beside a line that has a name, one without would read as the same person's."""
        has_names = any(line.speaker for line in self.lines)
        lines = (with_a_speaker(line) if has_names else line for line in self.lines)
        return " ".join(line.said[:LINE_CHARACTERS] for line in lines)

    @property
    def quotation(self) -> str:
        return " ".join(map(quoted, self.lines))

    def lead_in_to(self, line: StoredLine) -> str:
        spoken = [other for other in self.lines[: self.lines.index(line)] if other.kind == "speech"]
        return lead_in(spoken[-1] if spoken else None, line)

    def source_of(self, reply: str) -> StoredLine:
        """The line from which a reply was taken."""
        words, figures = stems(reply), set(figures_in(reply.lower()))

        def fit(line: StoredLine) -> tuple[bool, bool, int, bool]:
            said = line.said.lower()
            return reply.lower() in said, figures <= set(figures_in(said)), len(words & stems(said)), line == self.line

        return max(self.lines, key=fit)


def exhibit_of(lines: Sequence[StoredLine], index: int) -> Exhibit:
    """`lines` are in order, and hold the moment's surroundings."""
    first = last = index
    for reach in range(NEIGHBOURS_A_SIDE):
        if reach and sum(len(line.text) for line in lines[first : last + 1]) >= ENOUGH_CHARACTERS:
            break
        after = lines[last + 1] if last + 1 < len(lines) else None
        # A further question opens another matter.
        if after and after.start - lines[last].end <= PAUSE_SECONDS and not (reach and after.text.endswith("?")):
            last += 1
        if first > 0 and lines[first].start - lines[first - 1].end <= PAUSE_SECONDS:
            first -= 1
    return Exhibit(lines[index], tuple(lines[first : last + 1]))
