"""Single values that a library keeps about itself."""

from typing import Literal

from sqlite_utils import Database

Name = Literal["ledger", "revision"]


class Facts:
    """`ledger` names the ledger that it has taken in, and `revision` changes whenever something is erased or moved."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def __getitem__(self, name: Name) -> str:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return str(row[0]) if row else ""

    def __setitem__(self, name: Name, value: str) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])
