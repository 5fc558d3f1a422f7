"""The versions that a recording's file has been through, as when a tag was edited or more was appended."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from sqlite_utils import Database

from egoscout.store.recordings import StoredRecording, extent
from egoscout.time import Span


@dataclass(frozen=True)
class Version:
    """`mark` and `is_plain` are those of its content, and `name` is a hash. `start` is on the camera's own clock."""

    fingerprint: str
    kind: str
    mark: str
    is_plain: bool
    name: str
    start: float
    duration: float
    is_dated: bool

    @classmethod
    def unmarked(cls, recording: StoredRecording) -> "Version":
        return cls(
            fingerprint=recording.fingerprint, kind=recording.kind, mark="", is_plain=True, name="",
            start=recording.camera_start, duration=recording.duration, is_dated=False,
        )  # fmt: skip

    @property
    def extent(self) -> Span:
        return extent(self.kind, self.duration)

    def shift_to(self, other: "Version") -> float:
        """What an offset gains in another version. A timeline starts at its earliest line, which may be a new one."""
        return self.start - other.start if self.kind == "timeline" else 0

    def carried_to(self, other: "Version", offsets: Span) -> Span:
        """Where another version holds what this one holds at these offsets."""
        return offsets.within(self.extent).shifted(self.shift_to(other))

    def lives_on_in(self, later: "Version") -> bool:
        """Whether a file that begins with this one's content is the same recording. Plain content is no proof."""
        if not self.is_plain or self.name == later.name:
            return True
        return abs(self.start - later.start) < 1 if self.is_dated and later.is_dated else self.mark == later.mark


class Versions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, values: Any) -> list[Version]:
        return [Version(*row) for row in self._db.execute(f"SELECT * FROM versions WHERE {condition}", values)]

    def find(self, fingerprint: str) -> Version | None:
        return next(iter(self._where("fingerprint = ?", [fingerprint])), None)

    def current(self, recording: StoredRecording) -> Version:
        return self.find(recording.fingerprint) or Version.unmarked(recording)

    def of(self, recording_id: int) -> list[Version]:
        return self._where("fingerprint IN (SELECT fingerprint FROM lineage WHERE recording_id = ?)", [recording_id])

    def with_mark(self, version: Version) -> list[Version]:
        """Those that differ from it only in their tags, itself included."""
        alike = self._where("mark = ? AND kind = ? AND mark != ''", [version.mark, version.kind])
        return [each for each in alike if each.lives_on_in(version)]

    def that_may_have_grown_into(self, kind: str, start: float) -> list[Version]:
        """Live ones with the same start, or one that proves nothing. A line that is added may move a timeline's."""
        is_live = "EXISTS (SELECT 1 FROM recordings r WHERE r.fingerprint = versions.fingerprint)"
        may_be = "kind = 'timeline' OR NOT is_dated OR abs(start - ?) < 1"
        return self._where(f"kind = ? AND ({may_be}) AND {is_live}", [kind, start])

    def with_hidden_parts(self, kind: str) -> list[Version]:
        hidden = "SELECT subject FROM forgotten UNION SELECT fingerprint FROM held_back"
        return self._where(f"fingerprint IN ({hidden}) AND kind = ?", [kind])

    def holders(self, fingerprint: str) -> list[int]:
        """The recordings that are this version, or came from it."""
        return [
            key for (key,) in self._db.execute("SELECT recording_id FROM lineage WHERE fingerprint = ?", [fingerprint])
        ]

    def add(self, version: Version) -> None:
        self._db.execute("REPLACE INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", astuple(version))

    def link(self, recording_id: int, versions: Iterable[Version]) -> None:
        for each in versions:
            self.add(each)
            self._db.execute("INSERT OR IGNORE INTO lineage VALUES (?, ?)", [recording_id, each.fingerprint])

    def drop_unused(self) -> None:
        self._db.execute(
            """DELETE FROM versions WHERE fingerprint NOT IN (
                SELECT fingerprint FROM lineage UNION SELECT subject FROM forgotten
                UNION SELECT fingerprint FROM held_back)"""
        )
