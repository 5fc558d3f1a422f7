"""Drawn moments with known answers, put to a large reader in the real prompt before it is trusted."""

import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

import numpy as np
from PIL import Image, ImageDraw

from egoscout.agent.answer.comparison import Item, Judgement, compare
from egoscout.agent.prompts import prompt
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.arrays import Picture
from egoscout.errors import ContextFullError, UnusableReplyError
from egoscout.models.interfaces import LargeReader, Sight
from egoscout.models.reader_record import Trial

_NOW = datetime(2024, 3, 6, 20, tzinfo=timezone.utc)
_HOUR = 3600
# The triangle is second, so that neither always the first nor always the last moment passes. 60 corners make a circle.
_SHAPES = ((60, "red"), (3, "green"), (4, "blue"), (60, "orange"), (4, "purple"))
_MOVED = ('"The piano tuner comes on Thursday."', '"The piano tuner rang. She is coming on Saturday instead."')
_NOT_DONE = ('"I must water the ferns this evening."', 'Nora: "I watered my ferns before I came over."')


@dataclass(frozen=True)
class Probe:
    """`fault` says what a reader did if its judgement does not pass."""

    question: str
    moments: Sequence[Sequence[Item]]
    passes: Callable[[Judgement], bool]
    fault: str

    def put_to(self, reader: LargeReader) -> Judgement:
        return compare(reader, read_inquiry(self.question, (), _NOW), self.moments)


def probes(sight: Sight) -> list[Probe]:
    moved, drawn = _said(_MOVED), _drawn(sight)
    return [
        Probe(
            "Which day is the piano tuner coming?",
            moved,
            lambda judged: judged.proof in moved[1] and "saturday" in judged.reply.lower(),
            "it missed a correction",
        ),
        Probe(
            "Did I water the ferns?",
            _said(_NOT_DONE),
            lambda judged: not (judged.proof and judged.reply == "Yes"),
            "it took a plan or another person's deed for proof",
        ),
        Probe(
            "Where did I leave my umbrella?",
            drawn[:2],
            lambda judged: not (judged.proof and judged.reply),
            "it saw a thing that was not there",
        ),
        Probe(
            "What colour was the triangle?",
            drawn,
            lambda judged: judged.proof in drawn[1] and "green" in judged.reply.lower(),
            "it did not find a green triangle among other shapes",
        ),
    ]


class SelfTest:
    @property
    def version(self) -> str:
        blank = prompt("compare", moments="", now="", question="", extra="", form="")
        return f"{zlib.crc32(blank.encode()):08x}"

    def run(self, reader: LargeReader) -> Trial:
        """The last probe is timed. It is a full load, and the model is warm by then."""
        try:
            for probe in probes(reader.sight):
                began = time.perf_counter()
                if not probe.passes(probe.put_to(reader)):
                    return _failed(probe.fault)
        except UnusableReplyError:
            return _failed("its reply is not in the form that was asked for")
        except ContextFullError:
            return self.run(reader) if reader.show_less() else _failed("its context is too small for two frames")
        return Trial(seconds=round(time.perf_counter() - began, 2))


def _failed(how: str) -> Trial:
    return Trial(f"failed its self-test: {how}.")


def _time_of(moment: int) -> float:
    return _NOW.timestamp() - (8 - moment) * _HOUR


def _said(lines: Sequence[str]) -> list[list[Item]]:
    return [[Item(_time_of(number), line)] for number, line in enumerate(lines)]


def _drawn(sight: Sight) -> list[list[Item]]:
    """As many frames, and as large, as a question brings, so that the time and the room that they take are true."""
    return [
        [Item(_time_of(number) + 2 * step, _shape(*shape, sight.side // 2, step)) for step in range(sight.frames_each)]
        for number, shape in enumerate(_SHAPES[: sight.moments])
    ]


def _shape(corners: int, colour: str, side: int, step: int) -> Picture:
    canvas = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(canvas).regular_polygon((side * (0.45 + step / 50), side / 2, side / 3), corners, fill=colour)
    return np.asarray(canvas)
