"""`scout things`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import json_option, open_memory, shared_options
from egoscout.cli.output import length, say, say_json, say_table, stamp
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.memory import Memory
    from egoscout.search.moment import Moment
    from egoscout.things.catalogue import Thing

_wait_option = click.option("--no-wait", is_flag=True, help="Leave the search of the footage to a watcher.")


@click.group(invoke_without_command=True)
@json_option
@shared_options
def things(as_json: bool) -> None:
    """Register your things, and see where each was last seen."""
    context = click.get_current_context()
    context.meta["egoscout.things_as_json"] = as_json
    if context.invoked_subcommand is None:
        _list(as_json)


def _subcommand(name: str) -> Callable[[Callable[..., None]], None]:
    """Leaves no command in this module, where `scout` would take it for one of its own."""

    def attach(function: Callable[..., None]) -> None:
        things.command(name)(shared_options(function))

    return attach


def _wants_json(as_json: bool) -> bool:
    return as_json or bool(click.get_current_context().meta["egoscout.things_as_json"])


def _list(as_json: bool) -> None:
    listed = open_memory(create=False).things.list()
    if _wants_json(as_json):
        say_json(listed)
    elif listed:
        rows = [[each.name, *_last_seen(each), length(each.unsearched_seconds)] for each in listed]
        say_table([["thing", "last seen", "in", "still to search"], *rows])
    else:
        say("No thing is registered. Run 'scout things add NAME PHOTO'.")


@_subcommand("list")
@json_option
def _list_command(as_json: bool) -> None:
    """List each thing with its last sighting."""
    _list(as_json)


@_subcommand("add")
@click.argument("name")
@click.argument("photos", nargs=-1)
@click.option("--recording", metavar="FILE", help="The indexed video or photo that has the frame.")
@click.option("--offset", type=float, metavar="SECONDS", help="Where the frame is in that file.")
@click.option("--box", metavar="L,T,R,B", help="Left, top, right and bottom, in fractions of the frame.")
@_wait_option
@json_option
def _add(
    name: str,
    photos: tuple[str, ...],
    recording: str | None,
    offset: float | None,
    box: str | None,
    no_wait: bool,
    as_json: bool,
) -> None:
    """Register a thing from PHOTOS or from a box on a frame, and seek it in all footage."""
    if bool(photos) == bool(recording) or bool(box) != bool(recording) or (photos and offset is not None):
        raise click.UsageError("Give either PHOTOS, or --recording with --offset and --box.")
    memory = open_memory(create=bool(photos))
    if recording and box:
        edges = box.replace(",", " ").split()
        key = _recording_id(memory, recording)
        added = memory.things.add_from_frame(name, key, offset or 0, edges, wait=not no_wait, progress=True)
    else:
        added = memory.things.add(name, photos, wait=not no_wait, progress=True)
    _say_thing(added, as_json)


@_subcommand("where")
@click.argument("name")
@click.option("--before", metavar="TIME", help="Only sightings up to this time.")
@click.option("--limit", type=int, default=10, show_default=True, help="How many sightings.")
@json_option
def _where(name: str, before: str | None, limit: int, as_json: bool) -> None:
    """List a thing's sightings, latest first."""
    memory = open_memory(create=False)
    moments, thing = memory.things.where(name, before, limit), memory.things.get(name)
    if _wants_json(as_json):
        say_json(moments)
    elif moments:
        say_table([["seen", "in", "box", "chance"], *map(_row, moments)])
        say("It may have been moved since.")
    else:
        say(f"'{thing.name}' has not been seen{' before then' if before else ''}.")
    _say_what_is_left(thing)


@_subcommand("not-this")
@click.argument("name")
@click.option("--recording", metavar="FILE", help="The indexed video or photo that has the frame.")
@click.option("--offset", type=float, metavar="SECONDS", help="Where the frame is in that file.")
@_wait_option
@json_option
def _not_this(name: str, recording: str | None, offset: float | None, no_wait: bool, as_json: bool) -> None:
    """Say that a sighting, by default the last, is of something else. The match learns from it."""
    memory = open_memory(create=False)
    if recording:
        key, offset = _recording_id(memory, recording), offset or 0
    elif offset is not None:
        raise click.UsageError("Give --recording with --offset.")
    elif last := memory.things.get(name).last_seen:
        key, offset = last.recording_id, last.offset
    else:
        raise InputError("That thing has no sighting to remove. 'scout things' lists the others.")
    _say_thing(memory.things.not_this(name, key, offset, wait=not no_wait), as_json)


@_subcommand("search")
@json_option
def _search(as_json: bool) -> None:
    """Seek every thing in the footage that is still to search, newest first."""
    open_memory(create=False).things.search(progress=True)
    _list(as_json)


@_subcommand("forget")
@click.argument("name")
def _forget(name: str) -> None:
    """Erase a thing's name, pictures, sightings and saved answers for good. The footage remains."""
    memory = open_memory(create=False)
    known_as = memory.things.get(name).name
    memory.things.forget(name)
    say(f"Forgot '{known_as}'.")


def _recording_id(memory: "Memory", file: str) -> int:
    path = Path(os.path.abspath(Path(file).expanduser()))  # noqa: PTH100 (keeps links)
    if path.is_dir() or not (found := memory.library.recordings.under(path)):
        raise InputError(f"{file} is not a video or photo in the library. 'scout recordings' lists them.")
    return max(each.id for each in found)


def _place(moment: "Moment") -> str:
    return moment.path + (f" at {moment.offset:.1f} s" if moment.is_playable else "")


def _row(moment: "Moment") -> list[str]:
    box = ",".join(f"{edge:.2f}" for edge in moment.box or ())
    return [stamp(moment.at or moment.start, moment.time_source), _place(moment), box, f"{moment.score:.0%}"]


def _last_seen(thing: "Thing") -> list[str]:
    return _row(thing.last_seen)[:2] if thing.last_seen else ["not seen", ""]


def _say_thing(thing: "Thing", as_json: bool) -> None:
    if _wants_json(as_json):
        say_json(thing)
    elif thing.last_seen:
        say("'{}' was last seen on {}, in {}.".format(thing.name, *_last_seen(thing)))
    else:
        say(f"'{thing.name}' is registered, and has not been seen.")
    _say_what_is_left(thing)


def _say_what_is_left(thing: "Thing") -> None:
    if not thing.examples:
        say("It has no picture left, so it is not sought. Add a photo of it.", err=True)
    elif thing.unsearched_seconds:
        left = length(max(thing.unsearched_seconds, 1))
        say(f"{left} of footage is still to search. Run 'scout things search', with the originals connected.", err=True)
