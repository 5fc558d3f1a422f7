"""Commands for the owner's control of the library."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import Command, json_option, open_memory, shared_options
from egoscout.cli.output import length, say, say_json, say_recordings
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.keeping.forgetting import Loss

LOSSES_LISTED = 20
WHAT_REMAINS = "The original files remain, as do any backups, exports and clips. Delete those yourself."

_camera_option = click.option("--camera", metavar="NAME", help="Only this camera, as 'scout recordings' names it.")


def _range_options(command: Command) -> Command:
    for name, text in (("--before", "Up to this time."), ("--since", "From this time on.")):
        command = click.option(name, metavar="TIME", help=text)(command)
    return command


@click.command()
@click.argument("recordings", nargs=-1)
@_range_options
@click.option("--yes", "-y", is_flag=True, help="Erase without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@click.option("--finish", is_flag=True, help="Only remove the traces that an interrupted run left.")
@json_option
@shared_options
def forget(
    recordings: tuple[str, ...],
    since: str | None,
    before: str | None,
    yes: bool,
    dry_run: bool,
    finish: bool,
    as_json: bool,
) -> None:
    """Erase a range of time, or RECORDINGS (files or folders), from the library for good. It shows what first."""
    from egoscout.time import to_time

    memory = open_memory()
    if finish:
        with memory.library.guarded():
            memory.library.scrub()
        say("No trace of what was forgotten is left in the library.")
        return
    # Read once, so that "10 minutes ago" is the same time in the preview and afterwards.
    zone = memory.settings.zone
    start, end = (None if text is None else to_time(text, zone) for text in (since, before))
    end = end or (datetime.now(zone) if start else None)
    losses = memory.forget(start, end, recordings, dry_run=True)
    if end:
        first, last = (f"{edge:%a %Y-%m-%d %H:%M:%S %z}" if edge else "the beginning" for edge in (start, end))
        say(f"From {first} to {last}:", err=as_json)
    _say_losses(losses, err=as_json)
    if not (dry_run or yes):
        if not sys.stdin.isatty():
            raise InputError("Nothing has been erased. Add --yes to erase this.")
        dry_run = not click.confirm("Erase this for good?", err=True)
    if not dry_run:
        losses = memory.forget(start, end, recordings)
    say("Nothing has been erased." if dry_run else f"Forgotten. {WHAT_REMAINS}", err=as_json)
    if as_json:
        say_json({"erased": not dry_run, "recordings": losses})


def _say_losses(losses: "list[Loss]", *, err: bool) -> None:
    for loss in losses[:LOSSES_LISTED]:
        say(f"  {'all' if loss.whole else length(loss.seconds)} of {loss.path}", err=err)
    if len(losses) > LOSSES_LISTED:
        say(f"  and {len(losses) - LOSSES_LISTED} more", err=err)
    lines, thumbnails = sum(loss.lines for loss in losses), sum(loss.thumbnails for loss in losses)
    total = f"Recordings: {len(losses)}. Lines of text: {lines}. Thumbnails: {thumbnails}. Their vectors go too."
    say(
        total if losses else "The library holds nothing from then. Files that arrive later lose that time too.", err=err
    )


@click.command()
@click.argument("recordings", nargs=-1)
@_camera_option
@_range_options
@click.option("--by", metavar="SHIFT", help="Move them by this much, such as +1h, -2m30s or 1d.")
@click.option("--to", metavar="TIME", help="Move the earliest to this time, and the others by as much.")
@click.option("--erase-overlap", is_flag=True, help="Go ahead even if footage lands in a forgotten time and is erased.")
@json_option
@shared_options
def retime(
    recordings: tuple[str, ...],
    camera: str | None,
    since: str | None,
    before: str | None,
    by: str | None,
    to: str | None,
    erase_overlap: bool,
    as_json: bool,
) -> None:
    """Correct the clock of RECORDINGS (files or folders) or of a camera. Nothing is indexed again."""
    moved = open_memory(needs_content=True).retime(
        recordings, by=by, to=to, camera=camera, since=since, before=before, erase_overlap=erase_overlap
    )
    if as_json:
        say_json(moved)
    else:
        say_recordings(moved)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the library that FOLDER holds.")
@shared_options
def backup(folder: Path, replace: bool) -> None:
    """Copy the library into FOLDER, even while it is being indexed. The copy opens with --library FOLDER."""
    say(f"Backed up to {open_memory(needs_content=True).backup(folder, replace=replace)}. It holds no original files.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@_range_options
@shared_options
def export(file: Path | None, since: str | None, before: str | None) -> None:
    """Write the library's text as a .jsonl timeline, which 'scout index' reads back. Without FILE, print it."""
    memory = open_memory(needs_content=True)
    if file is None or str(file) == "-":
        sys.stdout.buffer.writelines(line.encode() for line in memory.timeline(since, before))
    else:
        say(f"Wrote {memory.export(file, since, before)} lines to {file}.")


@click.command()
@click.argument("time")
@click.option("--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The default is named after TIME.")
@click.option("--seconds", type=int, default=30, show_default=True, help="The clip's length.")
@click.option("--recording", metavar="FILE", help="Only this recording, where two cameras ran at once.")
@shared_options
def clip(time: str, out: Path | None, seconds: int, recording: str | None) -> None:
    """Cut the footage around TIME, as an answer gives it, into an MP4 file."""
    say(str(open_memory(needs_content=True).clip(time, out, seconds=seconds, recording=recording)))
