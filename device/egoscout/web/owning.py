"""The owner's control from the page: the library's state, forgetting, and correcting a clock."""

from typing import Any

from egoscout.errors import InputError
from egoscout.memory import Memory, Recording
from egoscout.models.offload import ServerState, server_state
from egoscout.period import read_edges
from egoscout.time import aware
from egoscout.viewing.status import Outline, Status


def outline(memory: Memory) -> Outline:
    return memory.outline()


def status(memory: Memory) -> Status:
    return memory.status()


def server(memory: Memory) -> ServerState:
    """Apart from `status`, because a silent server takes a moment to give up on."""
    return server_state(memory.settings)


def forget(
    memory: Memory,
    since: str | None = None,
    before: str | None = None,
    recording_ids: list[int] | None = None,
    erase: bool = False,
) -> dict[str, Any]:
    """The page confirms with the edges that the preview returns, so "10 minutes ago" cannot move meanwhile."""
    if since is None and not recording_ids:
        raise InputError("'since' is missing. Give a time, or 'recording_ids'.")
    zone = memory.settings.zone
    start, end = read_edges(since, "now" if before is None and since is not None else before, zone)
    report = memory.forget_and_report(start, end, dry_run=not erase, recording_ids=recording_ids or ())
    return {
        "since": start and aware(start, zone),
        "before": end and aware(end, zone),
        "losses": report.losses,
        "erased": erase,
        "answers": report.answers,
        "range": report.range,
        "warnings": report.warnings,
        "confirm": {"since": start, "before": end},
    }


def lift(memory: Memory, since: str, before: str | None = None) -> None:
    memory.lift(since, before)


def retime(memory: Memory, recording_id: int, to: str, whole_camera: bool = False) -> list[Recording]:
    return memory.retime(recording_id=recording_id, to=to, whole_camera=whole_camera)


def delete_answers(memory: Memory, exchange_id: str | None = None) -> None:
    memory.delete_answers(exchange_id)
