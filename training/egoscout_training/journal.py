"""Results kept one by one as they come, so that a stopped stage goes on where it was."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlite_utils import Database


class Journal:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._db = Database(path)
        self._db.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL)")

    def once(self, about: object, compute: Callable[[], Any]) -> Any:
        """`about` must print all that the result depends on."""
        key = hashlib.sha256(repr(about).encode()).hexdigest()
        if not (row := self._db.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()):
            row = [json.dumps(compute())]
            with self._db.atomic():
                self._db.execute("REPLACE INTO results VALUES (?, ?)", [key, row[0]])
        return json.loads(row[0])

    def close(self) -> None:
        self._db.close()
