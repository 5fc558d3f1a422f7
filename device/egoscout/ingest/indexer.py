"""Running the passes over files: every first pass before any later one, newest recordings first."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from egoscout.config import Settings
from egoscout.errors import InputError, NotARecordingError, UnreadableFileError
from egoscout.ingest.discovery import files_under
from egoscout.ingest.intake import take_in
from egoscout.ingest.passes import Pass, Passes
from egoscout.media.probe import SUFFIXES
from egoscout.models.roles import Models
from egoscout.progress import progress_bar
from egoscout.store.library import FILE_NAME, Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.vectors import SLOT_SECONDS, text_space

log = logging.getLogger(__name__)

SLOTS_PER_UNIT = 60


@dataclass
class IndexReport:
    """`indexed` and `unchanged` are paths. `failed` and `skipped` give each path its reason."""

    indexed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


class Indexer:
    """One run of indexing."""

    def __init__(self, library: Library, models: Models, settings: Settings, *, progress: bool) -> None:
        self._library, self._models, self._zone, self._progress = library, models, settings.zone, progress
        self._passes = Passes(library, models, settings)
        self._report = IndexReport()
        self._sources: dict[int, tuple[StoredRecording, Path]] = {}
        self._worked_on: set[int] = set()

    def run(self, paths: Sequence[Path], *, quick: bool) -> IndexReport:
        lock = self._library.writer_lock()
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Another indexer is using this library. Waiting for it to finish.")
            lock.acquire()
        try:
            self._take_in(paths)
            for each in self._passes.in_order:
                if each.is_first or not quick:
                    self._run_pass(each)
            self._embed_text()
        finally:
            lock.release()
        for key, (_, path) in self._sources.items():
            (self._report.indexed if key in self._worked_on else self._report.unchanged).append(str(path))
        return self._report

    def _take_in(self, paths: Sequence[Path]) -> None:
        found = []
        for path in dict.fromkeys(self._files(paths)):
            try:
                found.append((take_in(path, self._library, self._zone), path))
            except UnreadableFileError as error:
                self._set_aside(path, error)
        if not found and not self._report.failed:
            names = ", ".join(map(str, paths))
            raise InputError(f"Found nothing to index in {names}. Name video, audio, photo, subtitle or .jsonl files.")
        for recording, path in sorted(found, key=lambda pair: -pair[0].start):
            if recording.id in self._sources:
                self._report.unchanged.append(str(path))
                continue
            self._sources[recording.id] = (recording, path)
            with self._library.transaction():
                self._library.recordings.plan(recording.id, self._passes.plan(recording))

    def _files(self, paths: Sequence[Path]) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            reason = f"it cannot be opened ({error.strerror}). Check its permissions"
            self._set_aside(Path(error.filename), UnreadableFileError(reason))

        for path in paths:
            if not path.exists():
                self._set_aside(path, UnreadableFileError("it does not exist. Check the path"))
                continue
            if not path.is_dir():
                yield path
                continue
            for file in files_under(path, self._library.folder, unreadable):
                if file.suffix.lower() in SUFFIXES:
                    yield file
                elif not (file.name.startswith(FILE_NAME) or file.suffix == ".lock"):
                    self._set_aside(
                        file, NotARecordingError("it is not named as video, audio, photo, subtitles or .jsonl")
                    )

    def _set_aside(self, path: Path, error: UnreadableFileError) -> None:
        name = str(path).encode(errors="backslashreplace").decode()
        if isinstance(error, NotARecordingError):
            log.warning("Skipped %s: %s.", name, error)
            self._report.skipped[name] = str(error)
            return
        log.warning("Cannot index %s: %s.", name, error)
        self._report.failed[name] = str(error)
        if path.is_file():
            self._library.recordings.set_aside(Path(name), str(error))

    def _run_pass(self, each: Pass) -> None:
        recordings = self._library.recordings
        waiting = [
            (recording, path, resume)
            for recording, path in self._sources.values()
            if (resume := recordings.resume_point(recording.id, each.name)) is not None
        ]
        if not waiting:
            return
        if each.role and not self._models.is_ready(each.role):
            self._models.prepare(each.role)
        # Each photo counts as a second, so that a folder of them moves the bar.
        total = sum(recording.duration - resume + 1 for recording, _, resume in waiting)
        with progress_bar(each.label, total, shown=self._progress) as bar:
            for recording, path, reached in waiting:
                try:
                    for unit in each.run(recording, path, reached):
                        with self._library.transaction():
                            unit.store()
                            recordings.advance(recording, each.name, unit.done_until)
                        bar.update(unit.done_until - reached)
                        reached = unit.done_until
                    self._worked_on.add(recording.id)
                except UnreadableFileError as error:
                    self._set_aside(path, error)
                    del self._sources[recording.id]
                bar.update(min(recording.duration - reached + 1, max(total - bar.n, 0)))
        if each.role:
            self._models.unload(each.role)
        self._embed_text()

    def _embed_text(self) -> None:
        """Gives vectors to keys that are new, or were read by another model."""
        texts, model = self._library.texts, self._models.identity("text")
        waiting = {key: slots for key in self._sources if (slots := texts.unembedded_slots(key, model))}
        if not waiting:
            return
        embedder = self._models.text
        with progress_bar("Text vectors", SLOT_SECONDS * sum(map(len, waiting.values())), shown=self._progress) as bar:
            for recording_id, slots in waiting.items():
                for first in range(0, len(slots), SLOTS_PER_UNIT):
                    unit = slots[first : first + SLOTS_PER_UNIT]
                    key_ids, starts, ends, passages = zip(*texts.keys_in(recording_id, unit), strict=True)
                    vectors = embedder.embed_texts(passages)
                    with self._library.transaction():
                        self._library.vectors.add(recording_id, text_space(model), starts, ends, vectors)
                        texts.mark_embedded(key_ids, model)
                    bar.update(SLOT_SECONDS * len(unit))
                self._worked_on.add(recording_id)
