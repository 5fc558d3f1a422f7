"""Commands that copy out of the library, or back into it."""

import sys
from pathlib import Path

import click

from egoscout.cli.common import current_settings, json_option, open_memory, range_options, shared_options
from egoscout.cli.output import say, say_json


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace an earlier backup of this library.")
@click.option("--force", is_flag=True, help="Replace whatever library FOLDER holds, even another one's backup.")
@shared_options
def backup(folder: Path, replace: bool, force: bool) -> None:
    """Copy the library and its saved answers into FOLDER, even while it is being indexed."""
    made = open_memory(needs_content=True).backup(folder, replace=replace, force=force)
    say(f"Backed up to {made}. It holds no original files. 'scout restore' brings it back.")


@click.command()
@click.argument("backup", type=click.Path(path_type=Path))
@json_option
@shared_options
def restore(backup: Path, as_json: bool) -> None:
    """Put the folder BACKUP in the library's place, less what has been forgotten since it was made."""
    from egoscout import memory

    restored = memory.restore(backup, settings=current_settings())
    if as_json:
        say_json(restored)
        return
    say(f"Restored {restored.library}. Recordings: {restored.recordings}. Saved answers: {restored.answers}.")
    if restored.forgotten_since:
        say("What has been forgotten since the backup stays forgotten. The backup itself still holds it.")
    if restored.replaced:
        say(f"The library that was there is in {restored.replaced}, until the next restore or forgetting.")
    say("Index your folders again to add what was recorded since.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@range_options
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
