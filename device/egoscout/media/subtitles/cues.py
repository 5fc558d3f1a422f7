"""The cues of an SRT or WebVTT file, as they appear on screen."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from egoscout.errors import UnreadableFileError
from egoscout.media.text_file import numbered_lines
from egoscout.media.timeline import MAX_TEXT_CHARACTERS
from egoscout.text import one_line

MAX_MEGABYTES = 100

_CLOCK = r"(-?)(?:(\d{1,3}): ?)?(\d{1,2}): ?(\d{1,2})(?:[.,:] ?(\d{1,9}))?"
_TIMING = re.compile(rf"{_CLOCK}\s*[-\u2013\u2014]+ ?>\s*{_CLOCK}")
_NOT_A_CUE = re.compile(r"(?:NOTE|WEBVTT)(?:\s|$)|(?:STYLE|REGION)$")
_WORD_TIME = r"<\d[\d:]{3,10}[.,]\d{1,3}>"
# Anything else in angle brackets, such as <inaudible> or an address, is text.
_MARKUP = re.compile(
    rf"(?i)</?(?:[bciusp]|em|strong|font|span|lang|ruby|rt)(?:[. ][^<>]*)?>|{_WORD_TIME}|\{{\\[^{{}}]*\}}|\{{/?[biu]\}}"
    r"|\x1b\[[\d;]{0,20}m"  # A terminal's colours.
)
_VOICE = re.compile(r"</?v(?:\.[^\s<>]*)?(\s[^<>]*)?>")


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    voice: str | None = None
    has_word_times: bool = False


@dataclass(slots=True)
class Cue:
    start: float
    end: float
    rows: list[Row]
    markup: int = 0
    """A hash, which tells the same words in another style from an exact repeat."""


def read_cues(path: Path) -> Iterator[Cue]:
    """In the file's order. A cue runs until the next one, since editors leave blank lines within them."""
    is_vtt, is_numbered = path.suffix.lower() == ".vtt", False
    timing: re.Match[str] | None = None
    body: list[str] = []
    for number, line in numbered_lines(path, MAX_MEGABYTES):
        if following := _TIMING.match(line):
            is_numbered = _take_identifier(body, is_vtt, is_numbered or not timing).isdecimal()
            if timing:
                yield _cue(timing, body, is_vtt)
            timing, body = following, []
        elif "-->" in line and line[0].isdecimal() and body and body[-1].isdecimal():
            raise UnreadableFileError(f"line {number} is no time. Write it like 00:01:02,500 --> 00:01:04,000")
        else:
            is_vtt = is_vtt or (not timing and line.startswith("WEBVTT"))
            body.append(line)
    if not timing:
        raise UnreadableFileError("it holds no subtitles. Save it as SRT or WebVTT")
    # A file that is cut short may end with the next cue's number and part of its time.
    last = "\n".join(body).rstrip()
    if is_numbered and (cut := re.search(r"(?<=\S)\n\n+\d+(?:\n\d[\d:,. -]*)?\Z", last)):
        last = last[: cut.start()]
    yield _cue(timing, last.split("\n"), is_vtt)


def _take_identifier(body: list[str], is_vtt: bool, expects_number: bool) -> str:
    """Removes the number or name of the next cue from the end of this one."""
    stands_alone = len(body) > 1 and bool(body[-1]) and not body[-2]
    while body and not body[-1]:
        body.pop()
    if body and ((stands_alone and is_vtt) or (body[-1].isdecimal() and (stands_alone or expects_number))):
        return body.pop()
    return ""


def _cue(timing: re.Match[str], body: list[str], is_vtt: bool) -> Cue:
    start, end = _seconds(timing.groups()[:5]), _seconds(timing.groups()[5:])
    blocks = re.split(r"\n\n+", "\n".join(body))
    marked = "\n".join(blocks[:1] + [block for block in blocks[1:] if not (is_vtt and _NOT_A_CUE.match(block))])
    if len(marked) > MAX_TEXT_CHARACTERS:
        raise UnreadableFileError(f"its cue at {start:.0f} s is over {MAX_TEXT_CHARACTERS:,} characters. Split it")
    return Cue(start, max(start, end), list(_rows(marked)), hash(marked.strip()))


def _seconds(clock: tuple[str | None, ...]) -> float:
    is_negative, hours, minutes, seconds, fraction = clock
    return 0.0 if is_negative else int(hours or 0) * 3600 + int(minutes or 0) * 60 + float(f"{seconds}.{fraction or 0}")


def _rows(marked: str) -> Iterator[Row]:
    parts = [None, *_VOICE.split(marked)]
    for voice, said in zip(parts[::2], parts[1::2], strict=True):
        for row in re.split(r"\n|<br ?/?>", said or ""):
            if text := _plain(_MARKUP.sub("", row)):
                yield Row(text, _plain(voice or "") or None, bool(re.search(_WORD_TIME, row)))


def _plain(text: str) -> str:
    # Left to itself, html.unescape would also find "&not" in "cards&notes".
    return one_line(re.sub(r"&#?\w{1,30};", lambda found: html.unescape(found[0]), text)).strip("\u200e\u200f ")
