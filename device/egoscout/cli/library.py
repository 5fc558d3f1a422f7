"""Commands that fill and describe the library."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import SOME_FILES_FAILED, current_settings, json_option, open_memory, shared_options
from egoscout.cli.output import length, say, say_counts, say_json, say_recordings
from egoscout.errors import LIFTING_ADVICE

if TYPE_CHECKING:
    from egoscout.ingest.indexer import IndexReport


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="Stop after the first pass, which makes footage searchable.")
@json_option
@shared_options
def index(paths: tuple[str, ...], quick: bool, as_json: bool) -> None:
    """Index files and folders: video, audio, photos, subtitles and .jsonl timelines.

    Exits with status 3 if a file could not be read; the rest is indexed. A file that crashes or hangs its decoder is
    set aside until it changes, or is named alone.
    """
    from egoscout.arguments import listed
    from egoscout.watch.one_run import index_in_worker

    # A program that calls `main` may have given the API other models. Importing it to see would slow every start.
    make_models = getattr(sys.modules.get("egoscout.memory"), "Models", None)
    report = index_in_worker(listed(paths), current_settings(), make_models, quick=quick, progress=True)
    _say_report(report, as_json=as_json)


def _say_report(report: "IndexReport", *, as_json: bool) -> None:
    if as_json:
        say_json(report)
    else:
        say_counts(report)
    if report.failed:
        click.get_current_context().exit(SOME_FILES_FAILED)


@click.command()
@click.option("--since", metavar="TIME", help="Only what was recorded from this time on.")
@click.option("--before", metavar="TIME", help="Only what was recorded before this time.")
@click.option("--only", type=click.Choice(["captions", "speech"], case_sensitive=False), help="One of the two.")
@json_option
@shared_options
def redescribe(since: str | None, before: str | None, only: str | None, as_json: bool) -> None:
    """Have the home server's models write captions and speech again, where other models wrote them.

    Each old line stays until its new one is stored, and a stopped run goes on where it was.
    """
    passes = [only] if only else ["captions", "speech"]
    _say_report(
        open_memory(needs_content=True).redescribe(since, before, passes=passes, progress=True), as_json=as_json
    )


@click.command()
@json_option
@shared_options
def recordings(as_json: bool) -> None:
    """List the recordings in the library."""
    found = open_memory().recordings()
    if as_json:
        say_json(found)
    elif not found:
        say("The library is empty. Run 'scout index FOLDER' to fill it.")
    else:
        say_recordings(found)


@click.command()
@json_option
@shared_options
def status(as_json: bool) -> None:
    """Show what the library covers, what is left to index, and files set aside."""
    state = open_memory().status()
    if as_json:
        say_json(state)
        return
    say(f"Library: {state.library} ({state.bytes / 1e6:.1f} MB, with {state.free_bytes / 1e9:.1f} GB free)")
    say(f"Watcher: {state.watcher or 'not running'}.")
    counts = state.recordings | {"offline": state.offline, "with an uncertain time": state.uncertain}
    listed = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    say("Recordings: " + (listed or "none yet. Run 'scout index FOLDER'."))
    for day, hours in state.hours_by_day.items():
        say(f"  {day}  {hours:.2f} h")
    timed = [each.work_seconds for each in state.backlog if each.work_seconds is not None]
    estimate = f"{'about' if len(timed) == len(state.backlog) else 'at least'} {length(sum(timed))} of work"
    say(f"Backlog: {estimate if timed else 'not timed yet' if state.backlog else 'none'}.")
    for each in state.backlog:
        work = "not timed yet" if each.work_seconds is None else f"about {length(each.work_seconds)}"
        say(f"  {each.name}: {length(each.footage_seconds)} of footage in {each.recordings} recordings, {work}")
    for path, problem in state.set_aside.items():
        say(f"Set aside: {path}: {problem}.")
    for path, remarks in state.remarks.items():
        say(f"Note on {path}: {'; '.join(remarks)}.")
    for path, extent in state.skipped.items():
        say(f"Skipped for a forgotten range: {path}: {extent}.")
    for start, end in state.forgotten_ahead:
        say(
            f"Nothing recorded from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M %Z} will be indexed: it is forgotten."
        )
    if state.skipped or state.forgotten_ahead:
        say(LIFTING_ADVICE)
    if state.expiring:
        say(f"Retention: the watcher erases {state.expiring} recordings within a week, by index.keep_days.")
    if state.needs_scrubbing:
        say("Traces of something forgotten are still in the file. Run 'scout forget --finish'.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def sample(folder: Path) -> None:
    """Make two short videos with speech in FOLDER, to try the product on."""
    from egoscout.media.sample import QUESTION, build_sample

    say(f"Made a sample in {build_sample(folder)}. Index it, then ask '{QUESTION}'")
