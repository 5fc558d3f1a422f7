"""The `scout-export` command."""

import json
import logging
import sys
from pathlib import Path

import click

from egoscout.errors import ScoutError, first_line
from egoscout.models.files import ROLES, Role


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def command() -> None:
    """Convert models for egoscout, and check each against its original."""


@command.command("prepare")
@click.argument("role", type=click.Choice(ROLES))
@click.argument("model")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to create.")
@click.option("--reason-on-stdout", is_flag=True, hidden=True, expose_value=False)
def prepare_role(role: Role, model: str, out: Path) -> None:
    """Make MODEL, a folder or a Hub id, ready to serve in ROLE."""
    from egoscout_export.prepare import prepare

    prepare(role, model, out.absolute())


@command.command("gguf")
@click.argument("model")
@click.option("--quant", type=click.Choice(["f16", "q8_0", "q5_k_m", "q4_k_m"], case_sensitive=False), default="q8_0")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file to write.")
@click.option("--reason-on-stdout", is_flag=True, hidden=True, expose_value=False)
@click.option("--base", help="For an adapter: its base model, if not the one that it names.")
def write_gguf(model: str, quant: str, out: Path, base: str | None) -> None:
    """Write MODEL as GGUF, and print how well it agrees.

    MODEL is the folder or Hub id of a Llama or Qwen2 checkpoint, or of a LoRA adapter for one.
    """
    from egoscout_export.prepare import export_gguf

    click.echo(json.dumps(export_gguf(model, quant, out.absolute(), base)))


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egoscout_export").setLevel(logging.INFO)
    try:
        command()
    except Exception as error:
        # Converters raise all kinds of error for a damaged or unusual checkpoint, or a full disk.
        unforeseen = f"The export failed: {first_line(error)}. Check the model's files and the free disk space."
        reason = str(error) if isinstance(error, ScoutError) else unforeseen
        if "--reason-on-stdout" not in sys.argv:
            sys.exit(f"Error: {reason}")
        # `scout` leaves standard error to the progress bars, and raises this line as its own error.
        click.echo(reason)
        sys.exit(1)
