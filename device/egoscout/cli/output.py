"""Printing results."""

import dataclasses
import json
import os
import shutil
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from egoscout.text import printable

if TYPE_CHECKING:
    from egoscout.memory import Recording
    from egoscout.search.moment import Moment


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def say_json(value: Any) -> None:
    click.echo(json_text(value))


def json_text(value: Any) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, Path):
            return str(item)
        return item.isoformat() if isinstance(item, datetime) else dataclasses.asdict(item)

    return json.dumps(value, default=plain, indent=2, allow_nan=False)


def say_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_qr_code(link: str, caption: str) -> None:
    """Says nothing unless the output is a terminal that can draw it."""
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb" or "utf" not in sys.stdout.encoding.lower():
        return
    import segno

    try:
        rows = [list(row) for row in segno.make_qr(link, error="L").matrix_iter()]
    except segno.DataOverflowError:
        return
    if len(rows) > shutil.get_terminal_size().columns:
        say(f"For a QR code of the link, widen the terminal to {len(rows)} columns and start again.")
        return
    say(caption)
    rows.append(rows[-1])  # Two rows go on a line, and their number is odd.
    for upper, lower in zip(rows[::2], rows[1::2], strict=True):
        click.echo("".join(map(_two_modules, upper, lower)) + "\x1b[0m")


def _two_modules(upper: int, lower: int) -> str:
    """Themes change the first 16 colours, but not this white and black. A background fills the gaps between lines."""
    colours = (231, 16)
    return f"\x1b[48;5;{colours[upper]};38;5;{colours[lower]}m" + (" " if upper == lower else "\N{LOWER HALF BLOCK}")


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def stamp(moment: datetime, time_source: str) -> str:
    from egoscout.time import is_uncertain

    return f"{moment:%a %Y-%m-%d %H:%M:%S}" + (" (uncertain)" if is_uncertain(time_source) else "")


def say_moment(moment: "Moment", indent: str = "") -> None:
    for line in moment_lines(moment, indent):
        say(line)


def moment_lines(moment: "Moment", indent: str = "") -> list[str]:
    minutes, seconds = divmod(int(moment.offset), 60)
    place = f" at {minutes}:{seconds:02}" if moment.is_playable else ""
    heading = f"{indent}{stamp(moment.start, moment.time_source)}  {moment.path}{place}"
    return [heading, f"{indent}    {clipped(moment.text, 300)}"] if moment.text else [heading]


def length(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )


def say_counts(report: Any) -> None:
    """The first of a report's lists is always counted, and the others where they hold anything."""
    counts = [f"{len(files)} {name}" for index, (name, files) in enumerate(vars(report).items()) if files or not index]
    say(f"Files: {', '.join(counts)}.")


def say_recordings(recordings: "list[Recording]") -> None:
    rows = [
        [
            stamp(each.start, each.time_source),
            str(each.end - each.start).split(".")[0],
            each.time_source,
            each.state + ", offline" * each.offline,
            each.camera,
            each.path,
        ]
        for each in recordings
    ]
    say_table([["start", "length", "time from", "state", "camera", "path"], *rows])
