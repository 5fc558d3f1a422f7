"""Commands that search and answer."""

import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import Command, current_settings, json_option, open_memory, shared_options
from egoscout.cli.output import clipped, say, say_json, say_moment
from egoscout.errors import InputError

if TYPE_CHECKING:
    from egoscout import Answer, Step
    from egoscout.config import Settings
    from egoscout.memory import Memory

_HEADINGS = {
    "answered": "Evidence:",
    "shown": "Moments to look at:",
    "not_found": "Nearest moments, which do not answer it:",
}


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
    moments = open_memory(needs_content=True).search(text, since, before, limit)
    if as_json:
        say_json(moments)
        return
    for moment in moments:
        say_moment(moment)
    if not moments:
        say("Nothing searchable was recorded in that time.")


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
    from egoscout.memory import ask_video
    from egoscout.models.offload.home import HomeServer

    settings = current_settings(**flags)
    on_step = partial(_say_step, with_place=HomeServer(settings.server).is_paired)
    memory = open_memory(settings, needs_content=True) if video is None else None
    if question is None:
        question = _hear(_recording(str(audio)), memory, settings)
        say(f"Heard: {question}", err=as_json)
    if memory:
        answer = memory.ask(question, at, choices, on_step=on_step)
    else:
        answer = ask_video(str(video), question, choices, at=at, on_step=on_step, settings=settings)
    if as_json:
        say_json(answer if audio is None else vars(answer) | {"heard": question})
    else:
        _say_answer(answer, with_frames=video is not None)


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


def _say_step(step: "Step", *, with_place: bool = False) -> None:
    say(f"{step.turn}. {step.thought}", err=True)
    if step.move != "answer":
        region = f" {step.start:%a %H:%M:%S} to {step.end:%a %H:%M:%S}" if step.start and step.end else ""
        place = f", on the {step.ran_on}" if with_place else ""
        say(f"   {step.tool}{region} ({step.move}, {step.seconds:.1f} s{place})", err=True)
        for line in step.observation.splitlines():
            say(f"     {clipped(line, 160)}", err=True)


def _say_answer(answer: "Answer", *, with_frames: bool) -> None:
    say(answer.text)
    if moments := answer.evidence or answer.candidates:
        say(_HEADINGS[answer.outcome])
    for moment in moments:
        say_moment(moment, "  ")
    say("Steps: " + " > ".join(step.tool + " (server)" * (step.ran_on == "server") for step in answer.steps))
    if with_frames:
        offsets = ", ".join(f"{offset:.0f} s" for offset in answer.looked_at) or "nothing"
        say(f"Looks: {answer.looks}, at {offsets}. Frames embedded: {answer.embedded_frames}.")
