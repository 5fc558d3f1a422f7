"""What `scout search` and `scout ask` print, as lines, so that a resident process can write them for a command."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from egoscout.cli.common import require_content
from egoscout.cli.output import clipped, json_text, moment_lines

if TYPE_CHECKING:
    from egoscout import Answer, Step
    from egoscout.config import Settings
    from egoscout.memory import Memory

_HEADINGS = {
    "answered": "Evidence:",
    "shown": "Moments to look at:",
    "not_found": "Nearest moments, which do not answer it:",
}


def _search(memory: "Memory", given: Mapping[str, Any], _remark: Callable[[str], None]) -> list[str]:
    require_content(memory)
    moments = memory.search(given["text"], given["since"], given["before"], given["limit"])
    if given["as_json"]:
        return json_text(moments).splitlines()
    lines = [line for each in moments for line in moment_lines(each)]
    return lines or ["Nothing searchable was recorded in that time."]


def _ask(memory: "Memory", given: Mapping[str, Any], remark: Callable[[str], None]) -> list[str]:
    require_content(memory)
    answer = memory.ask(given["question"], given["at"], given["choices"], on_step=step_teller(memory.settings, remark))
    return json_text(answer).splitlines() if given["as_json"] else list(answer_lines(answer, with_frames=False))


COMMANDS = {"search": _search, "ask": _ask}


def step_teller(settings: "Settings", remark: Callable[[str], None]) -> Callable[["Step"], None]:
    from egoscout.models.offload.home import HomeServer

    with_place = HomeServer(settings.server).is_paired

    def tell(step: "Step") -> None:
        remark(f"{step.turn}. {step.thought}")
        if step.move != "answer":
            region = f" {step.start:%a %H:%M:%S} to {step.end:%a %H:%M:%S}" if step.start and step.end else ""
            place = f", on the {step.ran_on}" if with_place else ""
            remark(f"   {step.tool}{region} ({step.move}, {step.seconds:.1f} s{place})")
            for line in step.observation.splitlines():
                remark(f"     {clipped(line, 160)}")

    return tell


def answer_lines(answer: "Answer", *, with_frames: bool) -> Iterator[str]:
    yield answer.text
    if moments := answer.evidence or answer.candidates:
        yield _HEADINGS[answer.outcome]
    for moment in moments:
        yield from moment_lines(moment, "  ")
    yield "Steps: " + " > ".join(step.tool + " (server)" * (step.ran_on == "server") for step in answer.steps)
    if with_frames:
        offsets = ", ".join(f"{offset:.0f} s" for offset in answer.looked_at) or "nothing"
        yield f"Looks: {answer.looks}, at {offsets}. Frames embedded: {answer.embedded_frames}."
