"""The `scout-train` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from egoscout.cli import run_program
from egoscout.cli.common import current_settings, json_option, named_config, shared_options
from egoscout.cli.output import say, say_json, say_table
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.evaluation.report import Figure
    from egoscout_training.environment import Environment
    from egoscout_training.pipeline import Run

ABLATIONS = ("no-ups", "no-turn-reward", "additive", "sft-only", "rl-only")
BENCHMARKS = ("egolifeqa", "ego-r1", "cg-bench", "video-mme", "hourvideo", "lvbench", "longvideobench", "video-holmes")

_path = click.Path(path_type=Path)
_benchmark = click.argument("name", type=click.Choice(BENCHMARKS, case_sensitive=False))
_all_option = click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Keep the shorter videos of CG-Bench and Video-MME, which the paper drops.",
)
_policy_option = click.option(
    "--policy", "policies", multiple=True, help="planner, model, a .gguf file, an exported folder or a URL."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="egoscout")
@shared_options
def command() -> None:
    """Train egoscout's policy, and score policies on benchmarks."""


def _require(*packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise InputError(f"This needs {missing[0]}, on Python 3.11 or newer. Run: pip install 'egoscout[training]'")


@contextmanager
def _environment() -> Iterator["Environment"]:
    """An error names the first wrong record, and the others are listed above it."""
    from egoscout_training.environment import Environment
    from egoscout_training.questions.tasks import RecordsError

    if config := named_config():
        os.environ["SCOUT_CONFIG"] = str(Path(config).absolute())  # For the processes of a distributed stage.
    with closing(Environment(current_settings())) as environment:
        try:
            yield environment
        except RecordsError as error:
            for fault in error.faults[1:]:
                say(fault, err=True)
            raise


def _stage(body: Callable[..., None]) -> Callable[..., None]:
    @click.option("--recipe", "name", help="smoke, laptop, home-gpu, paper or a .toml file. By default the run's own.")
    @click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run's folder.")
    @click.option("--train", multiple=True, help="A library, question file, timeline or footage to train on.")
    @click.option("--validation", multiple=True, help="The same, to choose the best stage on.")
    @click.option("--test", multiple=True, help="The same, to test on. Repeat any of them for each source.")
    @click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one value of the recipe.")
    @click.option("--ablation", type=click.Choice(ABLATIONS, case_sensitive=False), help="Leave one part out.")
    @shared_options
    @wraps(body)
    def wrapped(
        name: str | None, out: Path, train: Sequence[str], validation: Sequence[str], test: Sequence[str],
        overrides: Sequence[str], ablation: str | None, **own: Any,
    ) -> None:  # fmt: skip
        from egoscout_training.run_folder import opened_run

        named = {"train": train, "validation": validation, "test": test}
        sources = {side: list(paths) for side, paths in named.items() if paths}
        with _environment() as environment, opened_run(out, name, sources, overrides, environment, ablation) as run:
            body(run, **own)

    return wrapped


def _needs_trainers(stage: Callable[..., None]) -> Callable[..., None]:
    """Refuses before the run's folder is made."""

    @wraps(stage)
    def wrapped(**options: Any) -> None:
        _require("trl", "tensorboard")
        stage(**options)

    return wrapped


def _say_figures(figures: "Sequence[Figure]", as_json: bool) -> None:
    from egoscout_training.evaluation import MEASURES

    if as_json:
        say_json(figures)
        return
    for group in dict.fromkeys(figure.kind for figure in figures):
        cells = {(figure.trial, figure.measure): figure for figure in figures if figure.kind == group}
        policies = list(dict.fromkeys(policy for policy, _ in cells))
        rows = [[measure, *(str(cells.get((policy, measure), "")) for policy in policies)] for measure in MEASURES]
        count = max(figure.n for figure in cells.values())
        say_table([[f"{group} ({count})", *policies], *(row for row in rows if any(row[1:]))])
        say("")


@command.command("run")
@json_option
@_needs_trainers
@_stage
def run_all(run: "Run", as_json: bool) -> None:
    """Every stage, from data to a GGUF file and its scores. A stopped run goes on where it was."""
    policy, figures = run.everything()
    _say_figures(figures, as_json)
    say(f"The run's best policy is {policy}. 'scout-train install' checks it and makes it the default.", err=as_json)


@command.command()
@json_option
@_stage
def data(run: "Run", as_json: bool) -> None:
    """Gather the questions, check for leakage, and write the RA-CoTT trajectories."""
    counts = run.data()
    say_json(counts) if as_json else say_table([[name, str(count)] for name, count in counts.items()])


@command.command()
@_needs_trainers
@_stage
def sft(run: "Run") -> None:
    """Fine-tune on the trajectories, and print the GGUF file's path."""
    say(str(run.sft()), err="RANK" in os.environ)


@command.command()
@_needs_trainers
@_stage
def rl(run: "Run") -> None:
    """Train with UPS-GRPO, and print the GGUF file's path."""
    say(str(run.rl()), err="RANK" in os.environ)


@command.command("eval")
@_policy_option
@json_option
@_stage
def evaluate(run: "Run", policies: Sequence[str], as_json: bool) -> None:
    """Score the planner and the run's policies, or the named ones, on the test questions."""
    _say_figures(run.evaluate(policies), as_json)


@command.command()
@click.option("--out", required=True, type=_path, help="The question file to create.")
@click.option("--count", type=click.IntRange(1), default=200, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@shared_options
def generate(out: Path, count: int, seed: int) -> None:
    """Make grounded questions from the library's own text."""
    from egoscout.cli.common import open_memory
    from egoscout_training.questions import generator
    from egoscout_training.questions.tasks import record_of, write_records

    memory = open_memory(needs_content=True)
    with memory.library.guarded():
        questions = generator.generate(memory.library, "question", count, memory.settings.zone, seed)
    if not questions:
        raise InputError("The library has too little text to make questions from. Index it fully, or add more.")
    write_records(out, (record_of(each) | {"library": str(memory.library.folder)} for each in questions), replace=False)
    say(f"Wrote {len(questions)} questions to {out}.")


@command.command()
@_benchmark
@click.argument("file", type=_path)
@click.option("--out", required=True, type=_path, help="The question file to create.")
@click.option("--videos", type=_path, help="Index these beside the question file, so that it can be trained on.")
@_all_option
@shared_options
def questions(name: str, file: Path, out: Path, videos: Path | None, everything: bool) -> None:
    """Turn FILE, in the benchmark NAME's own format, into a question file."""
    from egoscout_training import benchmarking
    from egoscout_training.questions.benchmarks import read_benchmark
    from egoscout_training.questions.tasks import record_of, write_records, write_tasks

    if os.path.lexists(out):
        raise InputError(f"{out} exists, and is left as it is. Name another file.")
    with _environment() as environment:
        entries = read_benchmark(name, file, environment.settings.zone, everything=everything)
        if videos:
            write_tasks(out.absolute(), benchmarking.placed(environment, entries, name, videos, out.absolute().parent))
        else:
            write_records(out, (record_of(entry.question) | {"video": entry.video} for entry in entries))
    say(f"Wrote {len(entries)} questions to {out}.")


@command.command()
@_benchmark
@click.argument("file", type=_path)
@click.option("--videos", type=_path, help="The benchmark's videos. EgoLife's questions can use --library instead.")
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Keeps indexes and scores."
)
@click.option("--sample", type=click.IntRange(1), help="Use only this many questions.")
@_policy_option
@_all_option
@json_option
@shared_options
def bench(
    name: str, file: Path, videos: Path | None, out: Path, sample: int | None, policies: Sequence[str],
    everything: bool, as_json: bool,
) -> None:  # fmt: skip
    """Index the benchmark NAME's videos, and score policies on FILE, its questions. A stopped run goes on."""
    from egoscout_training import benchmarking
    from egoscout_training.questions.benchmarks import read_benchmark

    with _environment() as environment:
        entries = read_benchmark(name, file, environment.settings.zone, everything=everything)
        _say_figures(benchmarking.score(environment, entries, name, videos, out.absolute(), policies, sample), as_json)


@command.command()
@click.argument("policy", type=click.Path(exists=True, path_type=Path))
@shared_options
def install(policy: Path) -> None:
    """Check POLICY, a GGUF file or a run's folder, and make it the default if it is no worse than the present one."""
    _require("tomlkit")
    from egoscout_training import installing

    with _environment() as environment:
        policy = installing.policy_in(policy)
        figures = installing.trial(environment, policy)
        _say_figures(figures, as_json=False)
        installing.require_pass(figures)
        kept, config = installing.install(policy, named_config())
    say(f"The default policy is now {kept}. To go back, set ask.policy to 'planner' in {config}.")


def main() -> None:
    logger = logging.getLogger("egoscout_training")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    run_program(command, "scout-train")
