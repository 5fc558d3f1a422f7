"""The `scout` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import logging
import sys

import click

from egoscout.cli import (
    asking,
    control,
    copies,
    evaluating,
    library,
    machine,
    pairing,
    people,
    serving,
    things,
    unattended,
)
from egoscout.cli.common import shared_options
from egoscout.errors import ScoutError
from egoscout.stopping import orderly_exit
from egoscout.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="egoscout")
@shared_options
def scout() -> None:
    """A private, searchable memory for people who wear a camera."""
    context = click.get_current_context()
    # It writes no file, and would not exit before its client's next line.
    if context.invoked_subcommand != "mcp":
        context.with_resource(orderly_exit())


for _module in (asking, control, copies, evaluating, library, machine, pairing, people, serving, things, unattended):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            scout.add_command(_command)


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def main() -> None:
    run_program(scout, "scout")


def run_program(program: click.Command, name: str) -> None:
    """Any error that a user can mend becomes one line and a non-zero exit."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.getLogger("egoscout").addHandler(handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(program(prog_name=name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else name
        click.echo(f"Error: {printable(error.format_message())} See '{command} --help'.", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped. Finished work is kept; run the command again to go on.", err=True)
        sys.exit(130)
    except ScoutError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        sys.exit(f"Error: {printable(str(error))}. Check the path, its permissions and the free space.")
