"""Registered things, and where they were seen."""

from sqlite_utils import Database

from egoscout.time import Span


class StoredThings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def erase(self, recording_id: int, offsets: Span) -> None:
        """Removes all that came from these offsets."""

    def drop_forgotten(self) -> None:
        """Removes what the record of forgetting names, after it has been merged with a later one."""
