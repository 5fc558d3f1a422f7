"""Commands that bring footage in while nobody looks."""

import logging
import math
import os
import signal
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import SOME_FILES_FAILED, current_settings, json_option, named_config, shared_options
from egoscout.cli.findings import COMMANDS
from egoscout.cli.output import say, say_counts, say_json
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.config import Settings

_FOLDER = click.Path(file_okay=False, path_type=Path)


def stop_on_signal() -> Callable[[], bool]:
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores it.
            signal.signal(number, lambda caught, _: received.append(caught))
    return lambda: bool(received)


def _is_pattern(folder: str) -> bool:
    return bool(set(folder) & set("*?["))


def folders_to_watch(named: tuple[str, ...], settings: "Settings") -> list[str]:
    watched = [folder for folder in named or settings.watch.folders if folder]
    for folder in watched:
        if Path(folder).expanduser().is_file():
            raise InputError(f"{folder} is a file. Name its folder, or use 'scout index'.")
        if not _is_pattern(folder) and not Path(folder).expanduser().exists():
            say(f"{folder} is not there now. It will be watched when it appears.", err=True)
    return watched


def _destination(named: Path | None, settings: "Settings") -> Path:
    watched = (Path(folder) for folder in settings.watch.folders if not _is_pattern(folder))
    if not (folder := named or next(watched, None)):
        raise InputError("There is no folder to write into. Name one, or set watch.folders.")
    if not _is_writable(folder := folder.expanduser().absolute()):
        raise InputError(f"{folder} cannot be written. Check its permissions, or name another folder.")
    if not _is_writable(library := settings.library_path.absolute()):
        say(f"The library in {library} can only be read, so these files will not be indexed there.", err=True)
    return folder


def _is_writable(folder: Path) -> bool:
    """One that does not exist yet is judged by the folder in which it would be made."""
    return os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK)


@click.command()
@click.argument("folders", nargs=-1)
@click.option("--install", is_flag=True, help="Have systemd or launchd run this command, now and at each login.")
@click.option("--uninstall", is_flag=True, help="Undo --install.")
@shared_options
def watch(folders: tuple[str, ...], install: bool, uninstall: bool) -> None:
    """Index FOLDERS, by default watch.folders, as files arrive. A quoted pattern catches cards as they are mounted."""
    from egoscout.config import find_config
    from egoscout.resident.beside_watcher import resident_process
    from egoscout.watch import service, supervisor

    if uninstall:
        say(f"Stopped the watcher and removed {service.uninstall()}.")
        return
    should_stop, settings = stop_on_signal(), current_settings()
    if not (watched := folders_to_watch(folders, settings)):
        raise InputError("There is no folder to watch. Name one, or set watch.folders.")
    if install:
        config = find_config(named_config())
        options = [
            "--library",
            str(settings.library_path.absolute()),
            *(["--config", str(config.absolute())] if config else []),
        ]
        say(f"Installed {service.install(['watch', *options, '--', *folders])} and started the watcher.")
        return
    logging.getLogger("egoscout").setLevel(logging.INFO)
    with resident_process(settings, COMMANDS) if settings.watch.keep_models else nullcontext():
        supervisor.watch(watched, settings, should_stop)


@click.command("import")
@click.argument("card", type=_FOLDER)
@click.argument("folder", type=_FOLDER, required=False)
@json_option
@shared_options
def import_files(card: Path, folder: Path | None, as_json: bool) -> None:
    """Copy CARD into FOLDER, by default the first watched one, and verify each file. The card is left as it is.

    Exits with status 3 if a file could not be copied.
    """
    from egoscout.ingest.cards import import_card

    report = import_card(card.expanduser().absolute(), _destination(folder, current_settings()), progress=True)
    if as_json:
        say_json(report)
    else:
        say_counts(report)
    if report.failed:
        click.get_current_context().exit(SOME_FILES_FAILED)


@click.command()
@click.argument("source")
@click.argument("folder", type=_FOLDER, required=False)
@click.option("--name", default="camera", show_default=True, help="The camera's name, which starts each file's.")
@click.option("--segment", type=click.IntRange(1, 3600), default=30, show_default=True, help="Seconds in each file.")
@click.option("--seconds", type=click.IntRange(1), help="Stop after this long. The default is to go on until stopped.")
@shared_options
def record(source: str, folder: Path | None, name: str, segment: int, seconds: int | None) -> None:
    """Record SOURCE, a USB camera's number or an rtsp:// address, into FOLDER, by default the first watched one."""
    from egoscout.ingest.recorder import Recorder, Source

    settings, written = current_settings(), 0
    recorder = Recorder(
        Source.named(source), _destination(folder, settings), settings.zone, name, segment, stop_on_signal()
    )
    for path in recorder.segments(seconds or math.inf):
        written += 1
        say(str(path))
    if not written:
        raise InputError(f"Nothing was recorded from {recorder.source.label}. Check that the camera is on.")
