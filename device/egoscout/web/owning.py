"""The owner's control from the page: the library's state, forgetting, and correcting a clock."""

from egoscout.errors import InputError
from egoscout.memory import Memory, Recording
from egoscout.models.offload import ServerState, server_state
from egoscout.period import read_edges
from egoscout.time import aware
from egoscout.viewing.status import Outline, Status
from egoscout.web.shapes import Edges, ForgetReport, ToForget, ToLift, TrueStart


def outline(memory: Memory) -> Outline:
    """A little of the status, quickly enough to be asked every few seconds."""
    return memory.outline()


def status(memory: Memory) -> Status:
    """What the library holds, what is waiting, and what could not be read."""
    return memory.status()


def server(memory: Memory) -> ServerState:
    """The home server's state. It is apart from the status, because a silent server takes a moment to give up on."""
    return server_state(memory.settings)


def forget(memory: Memory, asked: ToForget) -> ForgetReport:
    """Previews, or erases for good. Confirm with the preview's `confirm`, so that "10 minutes ago" cannot move."""
    if asked.since is None and not asked.recording_ids:
        raise InputError("'since' is missing. Give a time, or 'recording_ids'.")
    zone, is_until_now = memory.settings.zone, asked.since is not None and asked.before is None
    since, before = read_edges(asked.since, "now" if is_until_now else asked.before, zone)
    report = memory.forget_and_report(since, before, dry_run=not asked.erase, recording_ids=asked.recording_ids or ())
    return ForgetReport(
        since=aware(since, zone) if since else None,
        before=aware(before, zone) if before else None,
        losses=report.losses,
        erased=asked.erase,
        answers=report.answers,
        range=report.range,
        warnings=report.warnings,
        confirm=Edges(since=since.isoformat() if since else None, before=before.isoformat() if before else None),
    )


def lift(memory: Memory, asked: ToLift) -> None:
    """Lets footage of a forgotten range be indexed if it never has been. What was erased stays forgotten."""
    memory.lift(asked.since, asked.before)


def retime(memory: Memory, recording_id: int, asked: TrueStart) -> list[Recording]:
    """Moves a recording to its true start, and returns what has moved, that one first. Twice is the same as once."""
    return memory.retime(recording_id=recording_id, to=asked.to, whole_camera=asked.whole_camera)


def delete_answers(memory: Memory, exchange_id: str | None = None) -> None:
    """Deletes every saved answer, unless one is named."""
    memory.delete_answers(exchange_id)


def delete_answer(memory: Memory, exchange_id: str) -> None:
    """Deletes a saved answer with its follow-ups."""
    memory.delete_answers(exchange_id)
