"""What has been found out about large readers on this machine, kept beside the models so that it is found out once."""

import json
import logging
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from egoscout.outputs import new_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """`fault` completes a sentence that begins with the reader's name, and is empty if it passed."""

    fault: str = ""
    seconds: float = 0.0
    """How long a comparison took."""
    lapses_at: float | None = None


class Record:
    """It only saves time, so a file that is damaged or cannot be written is no error."""

    def __init__(self, cache: Path) -> None:
        self._path = cache / "readers.json"
        self._unsaved: dict[str, Any] = {}

    def trial(self, key: str) -> Trial | None:
        with suppress(KeyError, TypeError):
            trial = Trial(**self._read()[key])
            return trial if trial.lapses_at is None or time.time() < trial.lapses_at else None
        return None

    def note_trial(self, key: str, trial: Trial) -> None:
        self._write(self._read() | {key: asdict(trial)})

    def speed(self, key: str) -> float | None:
        return speed if isinstance(speed := self._read().get(key), float) else None

    def note_speed(self, key: str, gigaflops: float) -> None:
        self._write(self._read() | {key: gigaflops})

    def clear(self) -> None:
        self._write({})

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._path.read_bytes())) | self._unsaved
        return self._unsaved

    def _write(self, facts: dict[str, Any]) -> None:
        try:
            with new_file(self._path, replace=True) as file:
                file.write_text(json.dumps(facts, indent=1), encoding="utf-8")
        except OSError as error:
            log.debug("Cannot write %s: %s", self._path, error)
            self._unsaved = facts
