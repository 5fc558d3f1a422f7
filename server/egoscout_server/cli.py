"""The `scout-server` command."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from egoscout.cli import run_program
from egoscout.cli.common import Command, json_option
from egoscout.cli.output import say, say_json, say_table
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout_server.state import State

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEEDED = ("cryptography", "fastapi", "prometheus_client")


def _state_option(command: Command) -> Command:
    def remember(context: click.Context, _: click.Parameter, folder: Path | None) -> None:
        if folder:
            context.meta["egoscout.state"] = folder

    about = "Where the certificate and tokens are kept. [default: 'server' in your egoscout data folder]"
    kind = click.Path(file_okay=False, path_type=Path)
    return click.option("--state", type=kind, metavar="FOLDER", help=about, expose_value=False, callback=remember)(
        command
    )


def _count_option(name: str, default: int | None, most: int, about: str) -> Callable[[Command], Command]:
    return click.option(name, type=click.IntRange(1, most), default=default, show_default=True, help=about)


_address_option = click.option("--url", metavar="URL", help="The address that devices are told, if it is another.")


def _state() -> "State":
    from egoscout_server.state import State

    return State(click.get_current_context().meta.get("egoscout.state"))


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="egoscout")
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 opens it to your network.")
@click.option("--port", type=click.IntRange(0, 65535), default=8737, show_default=True, help="0 takes a free one.")
@_address_option
@click.option("--vision", metavar="MODEL", help="A Hub id, folder, .gguf file, an engine's URL, or none.")
@click.option("--policy", metavar="MODEL", help="The same, for the model that writes turns.")
@click.option("--speech", metavar="MODEL", help="A Whisper model's Hub id or folder, or none.")
@click.option("--no-embedding", is_flag=True, help="Leave the embedders out.")
@_count_option("--frames", None, 64, "How many frames the vision model is shown in one call. [default: by hardware]")
@_count_option("--queue", 16, 1024, "How many calls may wait.")
@_count_option("--rate", 100, 100_000, "Requests a second for each device.")
@_count_option("--engine-calls", 8, 256, "How many calls an engine is given at once.")
@click.option("--cert", type=_FILE, help="Your own certificate, in place of the one that it makes.")
@click.option("--key", type=_FILE, help="That certificate's key.")
@click.option("--config", metavar="FILE", help="The settings file, of which it reads [models].")
@click.option("--print-unit", is_flag=True, help="Print a systemd user unit that runs it with these options.")
@_state_option
@click.pass_context
def scout_server(context: click.Context, /, **flags: Any) -> None:
    """Serve egoscout's models to paired devices, over TLS. With no command, it starts the server."""
    from importlib.util import find_spec

    if not all(map(find_spec, _NEEDED)):
        raise InputError("The server's packages are missing. In egoscout's folder, run: pip install '.[server]'")
    if command := context.invoked_subcommand:
        if flags["url"] or context.get_parameter_source("port") is not ParameterSource.DEFAULT:
            raise InputError(f"--url and --port before '{command}' would be ignored. Write: pair NAME --url HOST:PORT")
        return
    if flags["print_unit"]:
        from egoscout_server.unit import systemd_unit

        click.echo(systemd_unit([word for word in sys.argv[1:] if word != "--print-unit"]), nl=False)
        return
    _start(flags)


def _start(flags: dict[str, Any]) -> None:
    from egoscout.config import load_settings
    from egoscout_server import serving
    from egoscout_server.app import Limits
    from egoscout_server.certificate import Certificate
    from egoscout_server.lineup import NONE, ROLES, Wishes

    if flags["key"] and not flags["cert"]:
        raise InputError("--key is given without its certificate. Add --cert.")
    if not (host := flags["host"].strip("[] \t")):  # As from a shell variable that is not set. It would mean all.
        raise InputError("--host is empty. Give an address, such as 0.0.0.0 for every network.")
    named = flags | (dict.fromkeys(("image", "text"), NONE) if flags["no_embedding"] else {})
    options = serving.Options(
        host,
        flags["port"],
        flags["url"],
        Certificate(flags["cert"], flags["key"] or flags["cert"]) if flags["cert"] else None,
        Wishes({role: named[role].strip() for role in ROLES if named.get(role)}, flags["frames"]),
        Limits(flags["queue"], flags["rate"], flags["engine_calls"]),
    )
    serving.serve(_state(), load_settings(flags["config"]), options)


@scout_server.command()
@click.argument("name")
@_address_option
@_state_option
def pair(name: str, url: str | None) -> None:
    """Make a token for the device NAME, and print its pairing string."""
    pairing = _state().pair(name, url)
    say("On the device, run 'scout pair' with this. It holds a secret, and is shown only once:", err=True)
    say(pairing.string)


@scout_server.command()
@json_option
@_state_option
def devices(as_json: bool) -> None:
    """List the devices that have a token."""
    listed = _state().devices.all()
    if as_json:
        say_json([{"name": name, "added": device.added} for name, device in listed.items()])
    elif listed:
        say_table([[name, f"added {device.added:%Y-%m-%d %H:%M}"] for name, device in listed.items()])
    else:
        say("No device has a token. 'scout-server pair NAME' makes one.")


@scout_server.command()
@click.argument("name")
@_state_option
def revoke(name: str) -> None:
    """Withdraw the token of the device NAME. A running server refuses it from its next request on."""
    _state().devices.revoke(name)
    say("Revoked.")


def main() -> None:
    run_program(scout_server, "scout-server")
