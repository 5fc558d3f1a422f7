"""Timelines: .jsonl files of timed text."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.text_file import numbered_lines
from egoscout.media.timeline_times import TimeReader
from egoscout.text import one_line
from egoscout.time import offset_of

MAX_TEXT_CHARACTERS = 100_000
"""Of a line's text once it is read, so that whatever was indexed can be exported with escapes and read back."""
MAX_LINE_CHARACTERS = 2_000_000
KINDS = ("caption", "speech")
ORIGINS = ("scene", "sign")
"""An exported caption names one of these if a model made it, so that a guess does not come back as proof."""


@dataclass(frozen=True, slots=True)
class Line:
    """Something said or described. Times count from the epoch in a timeline, else from the recording's start."""

    start: float
    end: float
    kind: str
    text: str
    speaker: str | None = None
    utc_offset: int = 0
    """Of the clock that a timeline's line was written by."""


def json_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object, with its keys in lower case."""
    for number, line in numbered_lines(path):
        if not line:
            continue
        if len(line) > MAX_LINE_CHARACTERS:
            raise UnreadableFileError(f"line {number} is over {MAX_LINE_CHARACTERS:,} characters. Split it")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UnreadableFileError(f"line {number} is not a JSON object. Write one whole object on each line")
        yield number, {key.strip().lower(): value for key, value in record.items()}


def read_timeline(path: Path, zone: tzinfo) -> tuple[list[Line], int]:
    """The lines in order of time, and the first one's offset from UTC."""
    lines, times = [], TimeReader(zone, _all_times(path))
    for number, record in json_records(path):
        try:
            line = _line(record, times)
        except InputError as error:
            raise UnreadableFileError(f"line {number}: {str(error).rstrip('.')}") from error
        if line.text:
            lines.append(line)
    if not lines:
        raise UnreadableFileError("it holds no text. Add lines with start, end, kind and text")
    lines.sort(key=lambda line: line.start)
    return lines, lines[0].utc_offset


def _all_times(path: Path) -> Iterator[str]:
    for _, record in json_records(path):
        yield from (one_line(record.get(key)) for key in ("start", "end"))


def _line(record: dict[str, Any], times: TimeReader) -> Line:
    if missing := [key for key in ("start", "text") if key not in record]:
        raise InputError(f"It has no '{missing[0]}'. Each line needs start, end, kind and text.")
    start = times.read(one_line(record["start"]))
    end = times.read(one_line(record["end"])) if record.get("end") else start
    if end.timestamp() < start.timestamp():
        end = end.replace(fold=1)  # The clocks may have gone back while it lasted.
    if end.timestamp() < start.timestamp():
        raise InputError("It ends before it starts. Correct one of its times.")
    if (kind := str(record.get("kind") or "caption").strip().lower()) not in KINDS:
        raise InputError(f"Its kind is '{kind[:40]}'. Use 'caption' or 'speech'.")
    if kind == "caption" and record.get("origin") in ORIGINS:
        kind = record["origin"]
    text, speaker = one_line(record["text"]), one_line(record.get("speaker"))
    if max(len(text), len(speaker)) > MAX_TEXT_CHARACTERS:
        raise InputError(f"Its text is over {MAX_TEXT_CHARACTERS:,} characters. Split it.")
    return Line(start.timestamp(), end.timestamp(), kind, text, speaker or None, offset_of(start))
