"""Timelines: .jsonl files of timed text."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

from egoscout.errors import InputError, UnreadableFileError
from egoscout.text import one_line
from egoscout.time import offset_of, parse_time

MAX_LINE_CHARACTERS = 100_000
KINDS = ("caption", "speech")
ORIGINS = ("scene", "sign")
"""An exported caption names one of these if a model made it, so that a guess does not come back as proof."""


@dataclass(frozen=True)
class Line:
    """Something said or described. Times count from the epoch in a timeline, else from the recording's start."""

    start: float
    end: float
    kind: str
    text: str
    speaker: str | None = None
    utc_offset: int = 0
    """Of the clock that a timeline's line was written by."""


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UnreadableFileError(f"line {number} is over {MAX_LINE_CHARACTERS:,} characters. Split it")
                yield number, line.strip()
    except UnicodeDecodeError as error:
        raise UnreadableFileError("it is not UTF-8 text. Save it as UTF-8") from error
    except OSError as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror}). Check the path") from error


def json_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object, with its keys in lower case."""
    for number, line in numbered_lines(path):
        if not line:
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UnreadableFileError(f"line {number} is not a JSON object. Write one whole object on each line")
        yield number, {key.strip().lower(): value for key, value in record.items()}


def read_timeline(path: Path, zone: tzinfo) -> tuple[list[Line], int]:
    """The lines in order of time, and the first one's offset from UTC."""
    lines = []
    for number, record in json_records(path):
        try:
            if missing := [key for key in ("start", "text") if key not in record]:
                raise InputError(f"It has no '{missing[0]}'. Each line needs start, end, kind and text.")
            start = parse_time(str(record["start"]).strip(), zone)
            end = parse_time(str(record["end"]).strip(), zone) if record.get("end") else start
            if end.timestamp() < start.timestamp():
                raise InputError("It ends before it starts. Correct one of its times.")
            if (kind := str(record.get("kind") or "caption").strip().lower()) not in KINDS:
                raise InputError(f"Its kind is '{kind[:40]}'. Use 'caption' or 'speech'.")
        except InputError as error:
            raise UnreadableFileError(f"line {number}: {str(error).rstrip('.')}") from error
        if kind == "caption" and record.get("origin") in ORIGINS:
            kind = record["origin"]
        if text := one_line(record["text"]):
            speaker = one_line(record.get("speaker")) or None
            lines.append(Line(start.timestamp(), end.timestamp(), kind, text, speaker, offset_of(start)))
    if not lines:
        raise UnreadableFileError("it holds no text. Add lines with start, end, kind and text")
    lines.sort(key=lambda line: line.start)
    return lines, lines[0].utc_offset
