"""A second copy of the record of what is forgotten, in a file beside the database.

It outlives a database that is damaged, emptied or replaced by an older one, so that nothing forgotten comes back.
"""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from egoscout.outputs import new_file

log = logging.getLogger(__name__)

LEDGER_FILE = "forgotten.ledger"
_QUERIES = {
    "forgotten": "SELECT * FROM forgotten WHERE subject != ''",
    "ranges": "SELECT * FROM ranges",
    "versions": "SELECT * FROM versions WHERE fingerprint IN (SELECT subject FROM forgotten)",
}
_DIGEST_BYTES = 16

Ledger = dict[str, list[Any]]
"""The rows of each table."""


def of_database(db: Database) -> Ledger:
    return {table: db.execute(query).fetchall() for table, query in _QUERIES.items()}


def merge(ledger: Ledger, db: Database) -> bool:
    """Returns whether the database lacked anything that was forgotten or lifted."""
    added = dict.fromkeys(_QUERIES, 0)
    for table in _QUERIES:
        for row in ledger.get(table, ()):
            places = ", ".join("?" * len(row))
            added[table] += db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({places})", row).rowcount
    return bool(added["forgotten"] or added["ranges"])


def lacks(ledger: Ledger, other: Ledger) -> bool:
    """Whether the other has forgotten anything more."""
    return any(
        set(map(tuple, other[table])) - set(map(tuple, ledger.get(table, ()))) for table in ("forgotten", "ranges")
    )


def _digest(body: bytes) -> str:
    return hashlib.blake2b(body, digest_size=_DIGEST_BYTES).hexdigest()


def digest_in(folder: Path) -> str:
    """The file opens with a hash of the rest, which names it without its being read."""
    try:
        with (folder / LEDGER_FILE).open("rb") as file:
            return file.read(2 * _DIGEST_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return ""


def read(folder: Path) -> Ledger:
    if not (file := folder / LEDGER_FILE).exists():
        return {}
    digest, _, body = file.read_bytes().partition(b"\n")
    if digest != _digest(body).encode():
        log.warning("%s is damaged, so the library's own record of what is forgotten stands alone.", file)
        return {}
    ledger: Ledger = json.loads(body)
    return ledger


def write(ledger: Ledger, folder: Path) -> str:
    """Returns its digest."""
    body = json.dumps(ledger).encode()
    with new_file(folder / LEDGER_FILE, replace=True) as partial:
        partial.write_bytes(_digest(body).encode() + b"\n" + body)
    return _digest(body)
