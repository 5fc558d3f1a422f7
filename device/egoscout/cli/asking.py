"""Commands that search and answer."""

import sys
from typing import TYPE_CHECKING, Any

import click

from egoscout.cli.common import Command, current_settings, json_option, open_memory, shared_options
from egoscout.cli.findings import COMMANDS, answer_lines, step_teller
from egoscout.cli.output import say, say_json
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout.config import Settings
    from egoscout.memory import Memory


def method_options(command: Command) -> Command:
    for option in (
        click.option(
            "--alpha", type=click.IntRange(1, 8), help="VideoSeek's frame budget: an overview takes 16 times this."
        ),
        click.option("--max-turns", type=click.IntRange(1, 20), help="The most turns before it answers."),
        click.option(
            "--profile", type=click.Choice(["default", "scout-paper", "videoseek-paper"]), help="Tools and limits."
        ),
        click.option("--policy", metavar="POLICY", help="planner, model, a .gguf file, an exported folder or a URL."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("text")
@click.option("--since", metavar="TIME", help="Only moments that start at or after this time.")
@click.option("--before", metavar="TIME", help="Only moments that have ended by this time.")
@click.option("--limit", type=int, default=10, show_default=True, help="How many moments.")
@json_option
@shared_options
def search(text: str, since: str | None, before: str | None, limit: int, as_json: bool) -> None:
    """List the moments that best match TEXT."""
    _run(
        "search",
        {"text": text, "since": since, "before": before, "limit": limit, "as_json": as_json},
        current_settings(),
    )


@click.command()
@click.argument("question", required=False)
@click.option("--audio", metavar="FILE", help="Hear the question in this recording of up to 60 s; - is standard input.")
@click.option("--at", metavar="TIME", help="Ask as if it were this time. Nothing later is visible.")
@click.option("--choice", "choices", multiple=True, metavar="TEXT", help="A possible answer. Repeat it for each.")
@click.option("--video", metavar="FILE", help="Answer about this video alone, with no library.")
@method_options
@json_option
@shared_options
def ask(
    question: str | None,
    audio: str | None,
    at: str | None,
    choices: tuple[str, ...],
    video: str | None,
    as_json: bool,
    **flags: str | int | None,
) -> None:
    """Answer QUESTION with the moment that proves it, or say that nothing was found."""
    if (question is None) == (audio is None):
        raise click.UsageError("Give either a QUESTION or --audio FILE.", click.get_current_context())
    settings = current_settings(**flags)
    if question is not None and video is None:
        _run("ask", {"question": question, "at": at, "choices": choices, "as_json": as_json}, settings)
        return
    from egoscout.memory import ask_video

    memory = open_memory(settings, needs_content=True) if video is None else None
    if question is None:
        question = _hear(_recording(str(audio)), memory, settings)
        say(f"Heard: {question}", err=as_json)
    on_step = step_teller(settings, _remark)
    if memory:
        answer = memory.ask(question, at, choices, on_step=on_step)
    else:
        answer = ask_video(str(video), question, choices, at=at, on_step=on_step, settings=settings)
    if as_json:
        say_json(answer if audio is None else vars(answer) | {"heard": question})
    else:
        for line in answer_lines(answer, with_frames=video is not None):
            say(line)


def _run(command: str, arguments: dict[str, Any], settings: "Settings") -> None:
    """On the models of a running watcher or page, where there is one."""
    from egoscout.resident.client import hand_over

    output = hand_over(command, arguments, settings, _remark)
    if output is None:
        output = COMMANDS[command](open_memory(settings, create=False), arguments, _remark)
    for line in output:
        say(line)


def _remark(line: str) -> None:
    say(line, err=True)


def _recording(name: str) -> str | bytes:
    from egoscout.media.voice_note import MAX_BYTES

    if name != "-":
        return name
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped in. Pipe a recording to '--audio -', or name its file.")
    return sys.stdin.buffer.read(MAX_BYTES + 1)


def _hear(audio: str | bytes, memory: "Memory | None", settings: "Settings") -> str:
    """The speech model is let go afterwards, to leave room for those that answer."""
    from egoscout.models.model_loader import Models
    from egoscout.spoken import question_in

    if memory is None:
        return question_in(audio, Models(settings))
    question = memory.hear(audio)
    memory.models.unload("speech")
    return question
