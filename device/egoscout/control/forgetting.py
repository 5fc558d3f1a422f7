"""Erasing a range of time or whole recordings, and lifting a range."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

from egoscout.control.choosing import choose, spellings
from egoscout.control.clock_notes import range_in_words, range_warnings
from egoscout.errors import InputError
from egoscout.ingest.recognition import Recognised, holder_of, is_forgotten_whole, note_versions, recognise_file
from egoscout.media.identity import fingerprint
from egoscout.media.suffixes import SUFFIXES
from egoscout.period import ALWAYS, Period
from egoscout.store import erasing
from egoscout.store.erasing import Part
from egoscout.store.library import Library, remove_side_copies
from egoscout.store.recordings import StoredRecording, storable
from egoscout.time import Span, merged

# Times are shown to the millisecond, so one that is typed back may miss a recording's edge by half of that.
_ROUNDING_SECONDS = 6e-4


@dataclass(frozen=True)
class Loss:
    """What one recording loses, from `start` to `end` on its own clock. If it is `whole`, it leaves the library."""

    path: str
    seconds: float
    lines: int
    thumbnails: int
    whole: bool
    start: datetime | None = None
    end: datetime | None = None


@dataclass(frozen=True)
class Preview:
    """`answers` counts the saved answers that go. `unindexed` are files at the paths named that will never be read."""

    losses: list[Loss]
    answers: int = 0
    range: str = ""
    """The range in words, with the clock that it is on."""
    warnings: list[str] = field(default_factory=list)
    unindexed: list[str] = field(default_factory=list)


class Forgetting:
    """One request. With no paths or ids, it is a range of the clock, which files that arrive later lose too."""

    def __init__(
        self, library: Library, zone: tzinfo, period: Period, paths: Sequence[Path], recording_ids: Sequence[int]
    ) -> None:
        self._library, self._zone, self._period = library, zone, period
        self._paths, self._ids = paths, set(recording_ids)
        self._is_range = not (paths or recording_ids)
        is_all_at_paths = period == ALWAYS and not recording_ids
        self._places = [place for path in paths for place in spellings(library, path)] if is_all_at_paths else []
        self._unindexed: dict[Path, tuple[str, Recognised | None]] = {}
        self._read_unindexed_files()

    def preview(self) -> Preview:
        library, parts = self._library, self._parts()
        lost: dict[StoredRecording, list[Span]] = {}
        for recording, offsets in parts:
            lost.setdefault(recording, []).append(offsets)
        losses = [_loss(library, recording, merged(offsets)) for recording, offsets in lost.items()]
        answers = {key for recording, offsets in parts for key in library.answers.drawn_from(recording, offsets)}
        return Preview(
            losses=[loss for loss in losses if loss],
            answers=len(library.answers.with_follow_ups(answers | self._asked_then())),
            range=range_in_words(self._period, self._zone) if self._period != ALWAYS else "",
            warnings=range_warnings(library, self._period, self._zone) if self._is_range else [],
            unindexed=list(map(storable, self._unindexed)),
        )

    def carry_out(self) -> Preview:
        """One transaction erases the rows. `Library.scrub` must follow."""
        library = self._library
        library.check_writable()
        note_versions(library, {recording for recording, _ in self._parts()})
        with library.transaction():
            done, parts = self.preview(), self._parts()
            if asked := self._asked_then():
                library.answers.erase(asked)
                library.note_erasing()
            if self._is_range:
                library.ranges.add(self._period)
            erasing.erase(library, parts)
            for identity, found in self._unindexed.values():
                library.forgotten.pin(identity, Span())
                if found:
                    library.versions.add(found.version)
            for place in self._places:
                self._clear(place)
            library.note_change()
        library.write_ledger()
        remove_side_copies(library.folder)
        return done

    def _asked_then(self) -> set[str]:
        return self._library.answers.asked_in(self._period) if self._is_range else set()

    def _parts(self) -> list[Part]:
        library = self._library
        chosen = choose(library, self._paths, None, self._period)
        chosen = [each for each in chosen if not self._ids or each.id in self._ids]
        parts = [(each, _to_the_edges(each, offsets)) for each in chosen for offsets in each.offsets_in(self._period)]
        for identity, found in self._unindexed.values():
            earlier = (library.recordings.find(each.id) for each in (found.earlier if found else ()))
            held = [holder_of(library, identity), *earlier]
            parts += [(each, Span()) for each in held if each]
        return erasing.reach(library, parts)

    def _read_unindexed_files(self) -> None:
        """Those that have arrived or changed since indexing, in the folders that it has seen."""
        library, recordings = self._library, self._library.recordings
        folders = [each for each in recordings.known_folders() if any(map(each.is_relative_to, self._places))]
        files = [*self._places, *(file for folder in sorted(folders) for file in sorted(folder.glob("[!.]*")))]
        for file in dict.fromkeys(files):
            if file.suffix.lower() not in SUFFIXES or not file.is_file() or recordings.is_as_noted(file):
                continue
            with suppress(OSError):
                if is_forgotten_whole(library, identity := fingerprint(file)):
                    continue
                # One that was set aside may crash a decoder.
                is_set_aside = recordings.is_dealt_with(file, file.stat())
                self._unindexed[file] = identity, None if is_set_aside else recognise_file(library, file, self._zone)

    def _clear(self, place: Path) -> None:
        """The names of files that were set aside or skipped there go too."""
        self._library.forgotten.note_cleared(place)
        self._library.ranges.drop_skipped(place)
        for path, _ in self._library.recordings.problems():
            if Path(path).is_relative_to(place):
                self._library.recordings.drop_file(path)
                self._library.note_erasing()


def _to_the_edges(recording: StoredRecording, offsets: Span) -> Span:
    start = min(offsets.start, 0) if offsets.start < _ROUNDING_SECONDS else offsets.start
    is_at_the_end = recording.kind in ("video", "audio") and offsets.end > recording.duration - _ROUNDING_SECONDS
    return Span(start, max(offsets.end, recording.duration) if is_at_the_end else offsets.end)


def _loss(library: Library, recording: StoredRecording, offsets: list[Span]) -> Loss | None:
    kept = recording.extent.without(library.forgotten.offsets(recording.id))
    if not (lost := [part.within(span) for part in kept for span in offsets if part.overlaps(span)]):
        return None
    return Loss(
        path=recording.path,
        seconds=round(sum(part.length for part in lost), 2),
        lines=sum(library.texts.count(recording.id, span) for span in offsets),
        thumbnails=sum(library.thumbnails.count(recording.id, span) for span in offsets),
        whole=not any(part.without(offsets) for part in kept),
        start=recording.local_time(recording.start + lost[0].start),
        end=recording.local_time(recording.start + min(lost[-1].end, recording.duration)),
    )


def lift(library: Library, period: Period) -> None:
    """Lets in footage of that time that has never been indexed. What was erased stays forgotten."""
    with library.transaction():
        # No clock is more than 14 hours from UTC.
        clocks = range(-12 * 3600, 14 * 3600 + 1, 3600)
        if not any(span.overlaps(period.on_clock(each)) for each in clocks for span in library.ranges.on_clock(each)):
            raise InputError("No forgotten range lies in that time. 'scout status' shows what is being skipped.")
        library.ranges.add(period, is_lifted=True)
        for released in library.ranges.release_lifted():
            library.recordings.redo_passes(released)
        library.note_change()
    library.write_ledger()
