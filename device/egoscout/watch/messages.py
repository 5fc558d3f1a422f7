"""What passes between the supervisor and its worker."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Orders:
    """Take these files in, then work off the backlog. With `tidy`, first queue the work that new settings call for."""

    files: tuple[Path, ...]
    more_files: bool
    later_passes: bool
    tidy: bool


@dataclass(frozen=True)
class Reading:
    """A crash or hang from now on is this file's fault. None clears the blame. `role` names the model in use."""

    path: Path | None
    role: str | None = None


@dataclass(frozen=True)
class ReadingAhead:
    """Other threads are at work, so a failure between units is this file's fault too. None says that they are done."""

    path: Path | None


@dataclass(frozen=True)
class Progress:
    path: Path


@dataclass(frozen=True)
class TakenIn:
    path: Path


@dataclass(frozen=True)
class HeldBack:
    """The file lies in a forgotten range, as the library stood at `revision`."""

    path: Path
    reason: str
    revision: str


@dataclass(frozen=True)
class Resting:
    """Nothing more can be done under the first `orders` orders. `trouble` says why, if work is left."""

    orders: int
    trouble: str = ""


@dataclass(frozen=True)
class Remark:
    level: int
    text: str
