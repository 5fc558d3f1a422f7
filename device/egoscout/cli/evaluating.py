"""The commands that measure the product."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.asking import method_options
from egoscout.cli.common import SOME_FILES_FAILED, current_settings, json_option, open_memory, shared_options
from egoscout.cli.output import say, say_json, say_table
from egoscout.errors import InputError, ScoutError

if TYPE_CHECKING:
    from egoscout.evaluation.mistakes import Mistake

DEFAULT_TRIALS = ("search", "choices", "free-text")
COMPARED_TRIALS = (
    "no-evidence",
    "one-search",
    "rerank",
    "zoom-only",
    "recovery",
    "zoom-only-misled",
    "recovery-misled",
)
OTHER_TRIALS = ("too-early", "video", "even-frames")


@click.command("eval")
@click.argument("questions", type=click.Path(path_type=Path))
@click.option(
    "--trial",
    "trials",
    multiple=True,
    type=click.Choice(DEFAULT_TRIALS + COMPARED_TRIALS + OTHER_TRIALS, case_sensitive=False),
    help="What to run. Repeat it for each. The default is search, choices and free-text.",
)
@click.option("--compare", is_flag=True, help="Also compare the search strategies, from no evidence to recovery.")
@click.option("--sample", type=click.IntRange(1), help="Use only this many questions, drawn with --seed.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--fresh", is_flag=True, help="Ignore results kept from an earlier run.")
@click.option("--all-passes", is_flag=True, help="Index a folder's recordings with every pass, not only the first.")
@click.option("--wrong", is_flag=True, help="List each wrong free-text reply, in place of the figures.")
@method_options
@json_option
@shared_options
def evaluate(
    questions: Path,
    trials: tuple[str, ...],
    compare: bool,
    sample: int | None,
    seed: int,
    fresh: bool,
    all_passes: bool,
    wrong: bool,
    as_json: bool,
    **flags: str | int | None,
) -> None:
    """Score the library on QUESTIONS, a .jsonl file. A stopped run goes on where it was.

    QUESTIONS may instead be one wearer's folder, or a folder of them. Each is then scored on a library of its own,
    and the results are pooled. Exits with status 3 if one of their files could not be indexed.
    """
    from egoscout.evaluation import report, runner, wearers
    from egoscout.evaluation.mistakes import mistakes
    from egoscout.evaluation.questions import read_questions, sampled

    settings, questions = current_settings(**flags), questions.expanduser()
    names = (trials or (("free-text",) if wrong else DEFAULT_TRIALS)) + (COMPARED_TRIALS if compare else ())
    if wrong and set(names) != {"free-text"}:
        raise click.UsageError("--wrong lists the replies of the free-text trial. Leave out --trial and --compare.")
    if questions.is_dir():
        chosen = wearers.sampled_wearers(wearers.find_wearers(questions, settings.zone), sample, seed)
        results, failed = runner.evaluate_wearers(chosen, settings, names, all_passes=all_passes, fresh=fresh)
    else:
        asked = sampled(read_questions(questions, settings.zone), sample, seed)
        if all_passes:
            raise click.UsageError("--all-passes is for a folder of wearers. Run 'scout index' to finish a library.")
        results, failed = runner.evaluate(open_memory(settings, needs_content=True), asked, names, fresh=fresh), []
    if not results:
        raise InputError(
            f"No question in {questions} suits {', '.join(names)}. Give them choices, answers and evidence."
        )
    if as_json:
        say_json(mistakes(results) if wrong else report.summarise(results))
    elif wrong:
        _say_mistakes(mistakes(results), len(results))
    else:
        for table in report.tables(report.summarise(results)):
            say_table(table)
            say("")
    if failed:
        click.get_current_context().exit(SOME_FILES_FAILED)


def _say_mistakes(mistakes: "list[Mistake]", asked: int) -> None:
    for each in mistakes:
        say(f"{each.wearer} {each.id} ({each.kind}), asked {each.asked_at:%a %Y-%m-%d %H:%M}".lstrip())
        say(f"  question: {each.question}")
        say(f"  reply:    {each.reply} (confidence {each.confidence:.0%})")
        say(f"  accepted: {' | '.join(each.answers) or 'no reply'}")
        if each.wrong:
            say(f"  but not:  {' | '.join(each.wrong)}")
        say(f"  in full:  {each.text}")
        say("")
    say(f"Wrong replies: {len(mistakes)}. Questions asked: {asked}.")


@click.command()
@json_option
@shared_options
def verify(as_json: bool) -> None:
    """Try each prepared model on known inputs, and time it. Exits with status 1 if a result is wrong."""
    from egoscout.evaluation import hardware

    verdicts = list(hardware.verify(current_settings()))
    if as_json:
        say_json(verdicts)
    else:
        times = [f"{each.milliseconds:.0f} ms for {each.work}" if each.work else "" for each in verdicts]
        say_table([[each.role, each.result, time, each.detail] for each, time in zip(verdicts, times, strict=True)])
    if failed := [each.role for each in verdicts if each.result in ("wrong", "broken")]:
        raise ScoutError(f"Not working: {', '.join(failed)}. Try models.provider = 'cpu' and models.gpu_layers = 0.")
