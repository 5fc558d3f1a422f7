"""Cues as lines of speech: one for each turn, with its speaker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from egoscout.media.subtitles.cues import Cue
from egoscout.media.subtitles.labels import Label, Use, label_of, speakers_among
from egoscout.media.timeline import Line

_DASH = r"[-\u2010\u2013\u2014]"
# A dash before a digit is a minus sign.
_MARK = re.compile(rf"(?:>>+|{_DASH}(?![-\d])) ?")
_BEFORE_MARK = re.compile(rf" (?=>>+ )|(?<=[.!?\u2026]) (?={_DASH} ?[^\W\d])")
# The full stop of a title, such as Dr. or Mrs., ends no sentence.
_SENTENCE_GAP = re.compile(r"(?<=[.!?\u2026])(?<!\b[A-Z]\.)(?<!\b[DM][RrSs]\.)(?<!\bM[Rr][Ss]\.) ")
_RUN_ON_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class _Part:
    """A row, or as much of one as a single person says."""

    text: str
    voice: str | None
    mark: str
    label: Label | None


def spoken_lines(cues: list[Cue]) -> list[Line]:
    parted = [(cue, parts) for cue in cues if (parts := list(_parts(cue)))]
    speakers = _speakers([parts for _, parts in parted])
    lines: list[Line] = []
    holds_floor = False
    for cue, parts in parted:
        for number, (first, *others) in enumerate(_turns(parts, speakers)):
            label = _speakers_label(first, speakers)
            following = [part.text for part in others]
            speaker, text = first.voice, " ".join([first.text, *following])
            if label and (label.rest or following):
                speaker, text = label.name, " ".join([label.rest, *following]).strip()
            if number or speaker or first.mark:
                # Broadcast captions mark every change of speaker with >>, so one lasts until the next.
                holds_floor = first.mark.startswith(">>")
            elif lines and (holds_floor or _runs_on(lines[-1], cue, text)):
                speaker = lines[-1].speaker
            lines.append(Line(cue.start, cue.end, "speech", text, speaker))
    return lines


def _turns(parts: list[_Part], speakers: set[str]) -> list[list[_Part]]:
    turns = [parts[:1]]
    for before, part in pairwise(parts):
        if part.mark or part.voice != before.voice or _speakers_label(part, speakers):
            turns.append([])
        turns[-1].append(part)
    return turns


def _speakers_label(part: _Part, speakers: set[str]) -> Label | None:
    return part.label if part.label and part.label.person in speakers else None


def _parts(cue: Cue) -> Iterator[_Part]:
    # Outside a dialogue, a dash in the middle of a row is punctuation.
    is_dialogue = any(_MARK.match(row.text) or ">> " in row.text for row in cue.rows)
    for row in cue.rows:
        for piece in _BEFORE_MARK.split(row.text) if is_dialogue else [row.text]:
            mark = found[0] if (found := _MARK.match(piece)) else ""
            for text in filter(None, _split_at_labels(piece[len(mark) :])):
                yield _Part(text, row.voice, mark, None if row.voice else label_of(text))
                mark = ""


def _split_at_labels(text: str) -> Iterator[str]:
    """A row that opens with a label may have another after a sentence, as in "ANNA: Ready? BEN: Yes."."""
    begun = 0
    if first := label_of(text):
        for gap in _SENTENCE_GAP.finditer(text, len(text) - len(first.rest)):
            label = label_of(text[gap.end() : gap.end() + 70])
            if label and label.has_colon and label.is_capitalised and gap.start() > begun:
                yield text[begun : gap.start()]
                begun = gap.end()
    yield text[begun:]


def _speakers(cues: list[list[_Part]]) -> set[str]:
    uses, sounds = [], set()
    for number, parts in enumerate(cues):
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            if label := part.label:
                if words := label.rest or (following.text if following and not following.mark else ""):
                    uses.append(Use(label, words, number, part.mark))
                elif not label.has_colon:
                    sounds.add(label.person)  # Such as [Musik], which has a cue to itself.
    return speakers_among([use for use in uses if use.label.person not in sounds], len(cues))


def _runs_on(last: Line, cue: Cue, text: str) -> bool:
    """Whether the cue goes on with a sentence that the line before left open."""
    return cue.start - last.end <= _RUN_ON_SECONDS and last.text[-1] not in ".!?" and text[0].islower()
