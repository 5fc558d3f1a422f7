"""The owner's control from the page: the library's state, forgetting, and correcting a clock."""

from typing import Any

from egoscout.memory import Memory, Recording
from egoscout.models.files import Role
from egoscout.models.offload import ServerState, server_state
from egoscout.time import Span, to_time

_ASKING_ROLES: tuple[Role, ...] = ("image", "text", "reranker", "reader", "vision")


def outline(memory: Memory) -> dict[str, Any]:
    """What every view needs to know, cheaply."""
    return {
        "is_empty": memory.library.recordings.is_empty(),
        "is_watched": memory.library.locks.is_announced("watching"),
        "unprepared": [role for role in _ASKING_ROLES if not memory.models.is_ready(role)],
    }


def status(memory: Memory) -> dict[str, Any]:
    footage = sum(each.duration for each in memory.library.recordings.within(Span()) if each.kind in ("video", "audio"))
    return vars(memory.status()) | {"footage_seconds": footage, "keep_days": memory.settings.index.keep_days}


def server(memory: Memory) -> ServerState:
    """Apart from `status`, because a silent server takes a moment to give up on."""
    return server_state(memory.settings)


def forget(memory: Memory, since: str, before: str = "now", erase: bool = False) -> dict[str, Any]:
    """The page confirms with the times that the preview returns, so "10 minutes ago" cannot move meanwhile."""
    start, end = (to_time(text, memory.settings.zone) for text in (since, before))
    return {"since": start, "before": end, "losses": memory.forget(start, end, dry_run=not erase), "erased": erase}


def retime(memory: Memory, recording_id: int, to: str) -> list[Recording]:
    return memory.retime(recording_id=recording_id, to=to)


def delete_answers(memory: Memory, exchange_id: str | None = None) -> None:
    memory.delete_answers(exchange_id)
