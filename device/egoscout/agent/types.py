"""What a question returns."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from egoscout.search.moment import Moment

Move = Literal["search", "zoom", "widen", "neighbour", "switch", "answer", "none"]
"""How a step's region relates to the one before. All but a zoom are recoveries in the sense of SCOUT's Eq. 4."""

Verdict = Literal["supports", "uninformative", "inconsistent", "wrong_time"]
Place = Literal["device", "server"]
Outcome = Literal["answered", "shown", "not_found"]
"""A reply with its proof; a likely moment whose answer could not be made out; or no record."""


@dataclass(frozen=True)
class Step:
    """One tool call, or the closing answer. `reason` is the verdict on the observation before it."""

    turn: int
    thought: str
    tool: str
    arguments: dict[str, Any]
    observation: str
    move: Move
    reason: Verdict | None = None
    start: datetime | None = None
    end: datetime | None = None
    looks: int = 0
    embedded_frames: int = 0
    seconds: float = 0.0
    ran_on: Place = "device"
    """It is "server" if the home server ran the step's heavy calls or wrote its turn, and failed at none."""


@dataclass(frozen=True)
class Answer:
    """`evidence` is best first, and empty unless `found`; otherwise `candidates` are the nearest moments."""

    text: str
    found: bool
    choice: str | None
    evidence: list[Moment]
    steps: list[Step]
    confidence: float = 0.0
    """The chance that the reply is right, and 0 where there is none."""
    reply: str = ""
    """The answer alone, without its time, its source or what it replaced. Empty unless it is `answered`."""
    candidates: list[Moment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    looks: int = 0
    """Images given to the vision model."""
    embedded_frames: int = 0
    looked_at: list[float] = field(default_factory=list)
    """The offset in its file of each frame in those images."""
    outcome: Outcome = "not_found"

    def __post_init__(self) -> None:
        # Answers that were saved, or are built, without an outcome still get the one that fits them.
        object.__setattr__(self, "outcome", "not_found" if not self.found else "answered" if self.reply else "shown")
