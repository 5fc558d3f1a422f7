"""Commands for the owner's control of the library."""

import sys
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import json_option, open_memory, range_options, shared_options
from egoscout.cli.output import length, say, say_json, say_recordings
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.control.forgetting import Loss, Preview

LOSSES_LISTED = 20
WHAT_REMAINS = "The original files remain, as do any backups, exports and clips. Delete those yourself."

_camera_option = click.option("--camera", metavar="NAME", help="Only this camera, as 'scout recordings' names it.")


@click.command()
@click.argument("recordings", nargs=-1)
@range_options
@click.option("--yes", "-y", is_flag=True, help="Erase without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@click.option("--finish", is_flag=True, help="Only remove the traces that an interrupted run left.")
@click.option("--lift", is_flag=True, help="Erase nothing, but let in footage of this range that was never indexed.")
@json_option
@shared_options
def forget(
    recordings: tuple[str, ...],
    since: str | None,
    before: str | None,
    yes: bool,
    dry_run: bool,
    finish: bool,
    lift: bool,
    as_json: bool,
) -> None:
    """Erase a range of time, or RECORDINGS (files or folders), from the library for good. It shows what first.

    A time without an offset is on each recording's own clock, as 'scout recordings' shows it.
    """
    from egoscout.period import read_edges

    memory = open_memory(create=False)
    if finish:
        memory.finish_forgetting()
        say("No trace of what was forgotten is left in the library.")
        return
    if lift:
        if since is None or recordings or dry_run:
            raise InputError("--lift takes only a range. Give --since, and --before if it is to end.")
        memory.lift(since, before)
        say("Lifted. What was erased stays forgotten. Index your folders again to add the files that were skipped.")
        return
    # Read once, so that "10 minutes ago" is the same time in the preview and afterwards.
    start, end = read_edges(since, "now" if since is not None and before is None else before, memory.settings.zone)
    report = memory.forget_and_report(start, end, recordings, dry_run=True)
    _say_preview(report, is_range=not recordings, err=as_json)
    if not (dry_run or yes):
        if not sys.stdin.isatty():
            raise InputError("Nothing has been erased. Add --yes to erase this.")
        dry_run = not click.confirm("Erase this for good?", err=True)
    if not dry_run:
        report = memory.forget_and_report(start, end, recordings)
    say("Nothing has been erased." if dry_run else f"Forgotten. {WHAT_REMAINS}", err=as_json)
    if as_json:
        rest = {name: value for name, value in vars(report).items() if name != "losses"}
        say_json({"erased": not dry_run, "recordings": report.losses, **rest})


def _say_preview(preview: "Preview", *, is_range: bool, err: bool) -> None:
    losses = preview.losses
    if preview.range:
        say(f"{preview.range}:", err=err)
    listed = [f"{'all' if loss.whole else length(loss.seconds)} of {loss.path}{_when(loss)}" for loss in losses]
    listed += [f"{path}, as it is now, will not be indexed" for path in preview.unindexed]
    for line in listed[:LOSSES_LISTED]:
        say(f"  {line}", err=err)
    if len(listed) > LOSSES_LISTED:
        say(f"  and {len(listed) - LOSSES_LISTED} more", err=err)
    lines, thumbnails = sum(loss.lines for loss in losses), sum(loss.thumbnails for loss in losses)
    total = f"Recordings: {len(losses)}. Lines of text: {lines}. Thumbnails: {thumbnails}. Their vectors go too."
    say(f"{total if losses else 'No recording is from then.'} Saved answers: {preview.answers}.", err=err)
    if is_range:
        say("Files that arrive later lose that time too.", err=err)
    for warning in preview.warnings:
        say(f"Warning: {warning}", err=err)


def _when(loss: "Loss") -> str:
    return f", from {loss.start:%Y-%m-%d %H:%M:%S %Z}" if loss.start else ""


@click.command()
@click.argument("recordings", nargs=-1)
@_camera_option
@range_options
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
