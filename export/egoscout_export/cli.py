"""The `scout-export` command."""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from egoscout.errors import InputError, ModelError, ScoutError, first_line
from egoscout.models.files import MANIFEST, ROLES, Role
from egoscout.stopping import orderly_exit

_base_option = click.option("--base", help="For an adapter: its base model, if not the one that it names.")
_trajectories_option = click.option(
    "--trajectories", type=click.Path(path_type=Path), help="A run's trajectories.jsonl, on which to compare them."
)


def _example_options(function: Callable[..., None]) -> Callable[..., None]:
    paths: dict[str, Any] = {"type": click.Path(path_type=Path), "multiple": True}
    for option in (
        click.option("--count", type=click.IntRange(1), default=20, show_default=True, help="Trajectories to use."),
        _trajectories_option,
        click.option("--texts", help="Lines of text, a timeline or questions, for an embedder.", **paths),
        click.option("--frames", help="Your own videos or photos, for an image model.", **paths),
    ):
        function = option(function)
    return function


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--stop-with-stdin", is_flag=True, hidden=True)
def command(stop_with_stdin: bool) -> None:
    """Convert models for egoscout, and check each against its original."""
    if stop_with_stdin:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()


def _stop_when_stdin_closes() -> None:
    """The `scout` that started this process has then been stopped or killed."""
    with suppress(OSError):
        os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


@command.command("prepare")
@click.argument("role", type=click.Choice(ROLES))
@click.argument("model")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to create.")
@click.option("--reason-on-stdout", is_flag=True, hidden=True, expose_value=False)
@click.option("--replace", is_flag=True, hidden=True)
def prepare_role(role: Role, model: str, out: Path, replace: bool) -> None:
    """Make MODEL, a folder or a Hub id, ready to serve in ROLE.

    For the vision and policy roles, a GGUF repository may be followed by a quantisation, as in NAME-GGUF:Q4_K_M.
    """
    from egoscout.models.cache import resolved
    from egoscout_export.prepare import prepare

    prepare(role, resolved(role, model) if model.lower() == "auto" else model, out.absolute(), replace=replace)


@command.command("gguf")
@click.argument("model")
@click.option("--quant", type=click.Choice(["f16", "q8_0", "q5_k_m", "q4_k_m"], case_sensitive=False), default="q8_0")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file to write.")
@click.option("--reason-on-stdout", is_flag=True, hidden=True, expose_value=False)
@_base_option
@_trajectories_option
def write_gguf(model: str, quant: str, out: Path, base: str | None, trajectories: Path | None) -> None:
    """Write MODEL as GGUF, and print how well it agrees.

    MODEL is the folder or Hub id of a Llama or Qwen checkpoint, or of a LoRA adapter for one.
    """
    from egoscout_export.prepare import export_gguf

    click.echo(json.dumps(export_gguf(model, quant, out.absolute(), base, trajectories)))


@command.command("onnx")
@click.argument("model")
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8", "int8-calibrated"], case_sensitive=False),
    default="fp16",
    show_default=True,
    help="int8 is for a CPU, and int8-calibrated for TensorRT.",
)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder to create.")
@_base_option
@_example_options
def write_onnx(model: str, precision: str, out: Path, base: str | None, **examples: Any) -> None:
    """Write MODEL as ONNX graphs, and print how well they agree.

    MODEL is the folder or Hub id of an embedder, a reranker, or a policy or its LoRA adapter.
    """
    from egoscout_export.onnx_export import export_onnx
    from egoscout_export.samples import Examples

    click.echo(json.dumps(export_onnx(model, precision, out.absolute(), base=base, examples=Examples(**examples))))


@command.command("tensorrt")
@click.argument("model")
@click.option("--precision", type=click.Choice(["fp16", "int8"], case_sensitive=False), help="The default is fp16.")
@click.option("--out", type=click.Path(path_type=Path), help="For a checkpoint: the folder to create.")
@click.option("--cache", type=click.Path(path_type=Path), help="Where engines are kept, if not in models.cache.")
@click.option("--reason-on-stdout", is_flag=True, hidden=True, expose_value=False)
@_base_option
@_example_options
def write_engines(
    model: str, precision: str | None, out: Path | None, cache: Path | None, base: str | None, **examples: Any
) -> None:
    """Build TensorRT engines of MODEL for this GPU.

    MODEL is a folder that 'onnx' wrote, or anything that 'onnx' takes. Name the folder in your settings or with
    --policy, and its engines are used.
    """
    from egoscout.config import load_settings
    from egoscout.models import cuda, engines

    is_export = ((folder := Path(model).expanduser()) / MANIFEST).is_file()
    if is_export and (out or precision):
        raise InputError(f"{model} is exported already, and keeps its precision. Leave out --out and --precision.")
    if not (is_export or out):
        raise InputError("A checkpoint is exported first. Name a new folder for it with --out.")
    engines.library()
    cuda.gpu_name()
    models = cache or load_settings().models.cache_path
    if out:
        from egoscout_export.onnx_export import CALIBRATED, export_onnx
        from egoscout_export.samples import Examples

        kind, given = CALIBRATED if precision == "int8" else "fp16", Examples(**examples)
        report = export_onnx(model, kind, out.absolute(), base=base, examples=given, engines_in=models)
    else:
        from egoscout_export.tensorrt_engines import build_engines

        report = {"engines": build_engines(folder, models)}
    click.echo(json.dumps(report))


@command.command("check")
@click.argument("export", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--source", required=True, help="The folder or Hub id of the checkpoint or adapter that it was made from."
)
@click.option(
    "--provider",
    type=click.Choice(["auto", "tensorrt", "cuda", "coreml", "cpu"], case_sensitive=False),
    help="Where graphs run, if not as models.provider says.",
)
@_base_option
@_example_options
def check(export: Path, source: str, provider: str | None, base: str | None, **examples: Any) -> None:
    """Compare EXPORT, a GGUF file or a folder, with its source. Exits with status 1 if it misses a threshold."""
    from egoscout.config import load_settings
    from egoscout_export import checking
    from egoscout_export.samples import Examples

    settings = load_settings().models.model_copy(update={"provider": provider} if provider else {})
    figures, faults = checking.check(export, source, base, Examples(**examples), settings)
    click.echo(json.dumps(figures))
    if faults:
        raise ModelError(f"{export.name} disagrees with its source: {'; '.join(faults)}. Export it with more bits.")


@command.command("bundle")
@click.argument("roles", nargs=-1, type=click.Choice(ROLES, case_sensitive=False))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder to create.")
def bundle(roles: tuple[Role, ...], out: Path) -> None:
    """Prepare the models that your settings use, or those of ROLES, and copy them into one folder."""
    from egoscout.config import is_endpoint, load_settings
    from egoscout_export import bundles

    settings = load_settings()
    used = bundles.used_sources(settings)
    sources = {role: used.get(role) or getattr(settings.models, role) for role in roles} or used
    if served := [role for role, source in sources.items() if is_endpoint(source)]:
        raise ModelError(f"The {served[0]} model is a URL, so it has no files to bundle. Leave that role out.")
    large_reader = bundles.named_large_reader(settings) if "reader" in sources else ""
    bundles.write_bundle(sources, settings.models.cache_path, out.absolute(), large_reader)
    click.echo(f"Bundled {', '.join(sources)}. On the other machine, run: scout-export install {out.name}")


@command.command("install")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def install(folder: Path) -> None:
    """Check the bundle in FOLDER, and copy its models into this machine's cache."""
    from egoscout.config import load_settings
    from egoscout.models.cache import folder_name
    from egoscout_export import bundles

    settings = load_settings()
    used = bundles.used_sources(settings)
    for role, place in bundles.install_bundle(folder, settings.models.cache_path).items():
        is_used = role in used and folder_name(used[role]) == place.name
        setting = "ask.policy" if role == "policy" else f"models.{role}"
        click.echo(f"{role}: installed." + ("" if is_used else f" To use it, set {setting} to '{place}'."))


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egoscout_export").setLevel(logging.INFO)
    try:
        with orderly_exit():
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
