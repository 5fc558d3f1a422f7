"""Commands that fill and describe the library."""

from collections import Counter
from pathlib import Path

import click

from egoscout.cli.common import json_option, open_memory, shared_options
from egoscout.cli.output import say, say_json, say_table, stamp

SOME_FILES_FAILED = 3


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="Stop after the first pass, which makes footage searchable.")
@json_option
@shared_options
def index(paths: tuple[str, ...], quick: bool, as_json: bool) -> None:
    """Index files and folders: video, audio, photos, subtitles and .jsonl timelines.

    Exits with status 3 if a file could not be read; the rest is indexed.
    """
    report = open_memory().index(paths, quick=quick, progress=True)
    if as_json:
        say_json(report)
    else:
        counts = [f"{len(files)} {name}" for name, files in vars(report).items() if files or name == "indexed"]
        say(f"Files: {', '.join(counts)}.")
    if report.failed:
        click.get_current_context().exit(SOME_FILES_FAILED)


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
        rows = [
            [
                stamp(each.start, each.time_source),
                str(each.end - each.start).split(".")[0],
                each.time_source,
                each.state,
                each.path,
            ]
            for each in found
        ]
        say_table([["start", "length", "time from", "state", "path"], *rows])


@click.command()
@json_option
@shared_options
def status(as_json: bool) -> None:
    """Show what the library covers, what is left to index, and files set aside."""
    memory = open_memory()
    found = memory.recordings()
    days: dict[str, float] = {}
    for each in found:
        if each.kind != "subtitles":
            day = each.start.date().isoformat()
            days[day] = days.get(day, 0) + (each.end - each.start).total_seconds() / 3600
    states = Counter(each.state for each in found)
    with memory.library.guarded():
        problems = dict(memory.library.recordings.problems())
    folder, size = str(memory.library.folder), memory.library.size()
    if as_json:
        say_json({"library": folder, "bytes": size, "recordings": states, "hours_by_day": days, "set_aside": problems})
        return
    say(f"Library: {folder} ({size / 1e6:.1f} MB)")
    say(
        "Recordings: "
        + (", ".join(f"{count} {state}" for state, count in states.items()) or "none yet. Run 'scout index FOLDER'.")
    )
    for day, hours in days.items():
        say(f"  {day}  {hours:.2f} h")
    for path, problem in problems.items():
        say(f"Set aside: {path}: {problem}.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def sample(folder: Path) -> None:
    """Draw two short videos into FOLDER, to try the product on."""
    from egoscout.media.sample import QUESTION, build_sample

    say(f"Drew a sample in {build_sample(folder)}. Index it, then ask '{QUESTION}'")
