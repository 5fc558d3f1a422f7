"""Commands that serve the library: to a browser, or to another assistant."""

import logging
import os
import ssl
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import current_settings, open_memory, shared_options
from egoscout.cli.findings import COMMANDS
from egoscout.cli.output import say, say_qr_code
from egoscout.cli.unattended import folders_to_watch, stop_on_signal
from egoscout.errors import InputError, ScoutError
from egoscout.web import address

if TYPE_CHECKING:
    from egoscout.memory import Memory

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("folders", nargs=-1)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--no-watch", is_flag=True, help="Leave watch.folders to another watcher.")
@click.option("--port", type=click.IntRange(0, 65535), help=f"The default is {address.USUAL_PORT}, or any free one.")
@click.option("--host", default=address.LOOPBACK, metavar="ADDRESS", help="Listen here, so that a phone can reach it.")
@click.option("--name", "names", multiple=True, metavar="NAME", help="A host name that browsers may use. Repeatable.")
@click.option("--certificate", type=_FILE, help="Serve HTTPS with this PEM file, which holds its private key too.")
@click.option("--key-file", type=_FILE, help="Keep the link's key here, so that a bookmark lasts.")
@shared_options
def ui(
    folders: tuple[str, ...],
    no_browser: bool,
    no_watch: bool,
    port: int | None,
    host: str,
    names: tuple[str, ...],
    certificate: Path | None,
    key_file: Path | None,
) -> None:
    """Serve the page and print its link. It also indexes FOLDERS, by default watch.folders, as files arrive."""
    from egoscout.store.library import Library

    if no_watch and folders:
        raise InputError("FOLDERS are named only to be watched. Leave out them or --no-watch.")
    should_stop, settings = stop_on_signal(), current_settings()
    watched = [] if no_watch else folders_to_watch(folders, settings)
    certificate = certificate and _checked_certificate(certificate.expanduser())
    Library(settings.library_path.absolute()).close()
    with address.listen(host, port) as listener:
        key, known = address.page_key(key_file and key_file.expanduser()), tuple(map(address.host_name, names))
        bound = listener.getsockname()
        place = address.Address(bound[0], bound[1], key, known, bool(certificate))
        say(place.link)
        if phone_link := place.phone_link(names):
            say_qr_code(
                phone_link, f"Scan this with a phone to open {phone_link.partition('/?')[0]}. It holds the key."
            )
        if not (place.is_loopback or certificate):
            say("Others on this network can read the key and the footage in transit. Add --certificate.", err=True)
        if not no_browser:
            _open_in_browser(place.link)

        from egoscout.resident.server import Resident, listening
        from egoscout.web.serving import serving

        watching = settings.watch.model_copy(update={"folders": tuple(watched)})  # The page names them.
        memory = open_memory(settings.model_copy(update={"watch": watching}))
        with ExitStack() as running:
            questions = running.enter_context(serving(memory.reopened, listener, place, certificate))
            resident = Resident(memory.settings, memory.models, COMMANDS, questions.in_turn)
            running.enter_context(listening(resident, memory.library.folder, "page"))
            _watch(watched, memory, should_stop)
            while not should_stop():
                time.sleep(0.1)
    _leave_busy_threads()


@click.command()
@shared_options
def mcp() -> None:
    """Offer search, ask, a day's summary and a frame to another assistant, over standard input and output."""
    from egoscout.mcp.tools import make_server

    make_server(open_memory().reopened).run()


def _checked_certificate(file: Path) -> Path:
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(file, password="")
    except OSError as error:
        raise InputError(f"Cannot use {file}. Put a certificate and its unencrypted key in one PEM file.") from error
    return file


def _open_in_browser(link: str) -> None:
    # With no screen, a text browser would take over the terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _watch(folders: list[str], memory: "Memory", should_stop: Callable[[], bool]) -> None:
    """The page goes on without a watcher that cannot run, as when another has the library."""
    from egoscout.watch import supervisor

    if folders and memory.outline().is_read_only:
        say("The page runs without watching, since the library can only be read. Check its permissions.", err=True)
    elif folders:
        logging.getLogger("egoscout").setLevel(logging.INFO)
        try:
            supervisor.watch(folders, memory.settings, should_stop, type(memory.models))
        except ScoutError as error:
            say(f"The page runs without watching. {error}", err=True)


def _leave_busy_threads() -> None:
    """A model's call cannot be interrupted, and Python would wait for it. Every write is atomic, so none is cut."""
    busy = [each for each in threading.enumerate() if not each.daemon and each is not threading.current_thread()]
    for thread in busy:
        thread.join(0.5)
    if any(thread.is_alive() for thread in busy):
        os._exit(0)
