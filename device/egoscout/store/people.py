"""The people whom the owner has named."""

import secrets
from dataclasses import dataclass

from sqlite_utils import Database

OWNER = "Me"
"""The name on the wearer's own lines."""
OWNER_WORDS = ("me", "i", "myself", "self", "wearer")
"""Each means the wearer, as a speaker's label or as a name that is typed."""


@dataclass(frozen=True)
class StoredPerson:
    """`keys` are random, and name the person in the record of what is forgotten. Two who are joined keep both."""

    id: int
    name: str
    keys: str


class StoredPeople:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[StoredPerson]:
        return [StoredPerson(*row) for row in self._db.execute("SELECT * FROM people ORDER BY name")]

    def named(self, name: str) -> StoredPerson | None:
        return next((each for each in self.all() if each.name.casefold() == name.casefold()), None)

    def find_or_add(self, name: str) -> StoredPerson:
        if not (person := self.named(name)):
            keys = secrets.token_hex(8)
            key = self._db.execute("INSERT INTO people VALUES (NULL, ?, ?)", [name, keys]).lastrowid
            person = StoredPerson(int(key or 0), name, keys)
        return person

    def rename(self, person: StoredPerson, name: str) -> None:
        """Someone who has that name already is the same person, and takes the voices."""
        if (same := self.named(name)) and same.id != person.id:
            self._db.execute("UPDATE voices SET person_id = ? WHERE person_id = ?", [same.id, person.id])
            self._db.execute("UPDATE people SET keys = keys || ' ' || ? WHERE id = ?", [person.keys, same.id])
            self._db.execute("DELETE FROM people WHERE id = ?", [person.id])
        else:
            self._db.execute("UPDATE people SET name = ? WHERE id = ?", [name, person.id])

    def remove(self, person: StoredPerson) -> None:
        """For good: no restore brings the person back."""
        rows = [[f"person:{key}"] for key in person.keys.split()]
        self._db.conn.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, 0, 0)", rows)
        self._db.execute("DELETE FROM people WHERE id = ?", [person.id])

    def forgotten_count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM forgotten WHERE subject GLOB 'person:*'").fetchone()[0])

    def forgotten_elsewhere(self) -> list[StoredPerson]:
        query = "SELECT 1 FROM forgotten WHERE subject = 'person:' || ?"
        return [
            person
            for person in self.all()
            if any(self._db.execute(query, [key]).fetchone() for key in person.keys.split())
        ]

    def drop_unheard(self) -> None:
        """A name goes with the last recording in which it speaks."""
        self._db.execute("DELETE FROM people WHERE NOT EXISTS (SELECT 1 FROM voices WHERE person_id = people.id)")
