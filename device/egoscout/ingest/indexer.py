"""Running the passes over files: every first pass before any later one, newest recordings first."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from egoscout.config import Settings
from egoscout.errors import (
    LIFTING_ADVICE,
    HeldBackError,
    InputError,
    LeftOutError,
    ModelError,
    NotARecordingError,
    UnreadableFileError,
)
from egoscout.ingest.discovery import files_under
from egoscout.ingest.gathering import gather_all
from egoscout.ingest.intake import redate_lone_chapters, take_in
from egoscout.ingest.passes import REVISIONS, Passes
from egoscout.ingest.report import CRASH_ADVICE
from egoscout.ingest.report import IndexReport as IndexReport
from egoscout.ingest.runner import embed_text, revise, run_pass
from egoscout.ingest.thing_search import ThingSearch
from egoscout.ingest.units import Job, Pass
from egoscout.media.suffixes import SUFFIXES
from egoscout.models.files import Role
from egoscout.models.model_loader import Models
from egoscout.progress import progress_bar
from egoscout.search.originals import is_offline
from egoscout.store.library import FILE_NAME, Library
from egoscout.store.recordings import StoredRecording, storable
from egoscout.store.vectors import SLOT_SECONDS
from egoscout.time import Span

log = logging.getLogger(__name__)


def existing_places(named: Sequence[Path]) -> list[Path]:
    """The paths made absolute. Raises unless at least one of them exists."""
    places = [Path(os.path.abspath(path.expanduser())) for path in named]  # noqa: PTH100 (keeps links)
    if not any(os.path.lexists(place) for place in places):
        raise InputError(f"There is no file or folder {', '.join(map(str, named)) or 'named'}. Check the path.")
    return places


class Indexer:
    """One run of indexing.

    `on_reading` is told of each file before it is read, with the role of the model in use, and of None afterwards.
    `on_progress` is told when work on a file has been stored.
    Unless `reads_ahead` is false, other passes and the next files are worked on meanwhile, and may be to blame.
    `on_reading_ahead` is then told of the first of those files, and of None afterwards.
    """

    def __init__(
        self,
        library: Library,
        models: Models,
        settings: Settings,
        *,
        progress: bool,
        on_reading: Callable[[Path | None, Role | None], None] = lambda *_: None,
        on_progress: Callable[[Path], None] = lambda _: None,
        on_reading_ahead: Callable[[Path | None], None] = lambda _: None,
        reads_ahead: bool = True,
    ) -> None:
        self._library, self._models, self._zone, self._progress = library, models, settings.zone, progress
        self._on_reading, self._on_progress, self._reads_ahead = on_reading, on_progress, reads_ahead
        self._on_reading_ahead = on_reading_ahead
        self._passes = Passes(library, models, settings)
        self._settings, self._kept_since = settings, settings.index.kept_since
        self._report = IndexReport()
        self._sources: dict[int, tuple[StoredRecording, Path]] = {}
        self._worked_on: set[int] = set()
        self._left_out = False

    def run(self, paths: Sequence[Path], *, quick: bool, may_retry: bool = True) -> IndexReport:
        """A file that has crashed or hung its reader is tried again if it has changed, or is the only one named."""
        self._models.server.wake()
        is_retry = may_retry and len(paths) == 1 and not paths[0].is_dir()
        self._take_in(paths, {} if is_retry else self._known_to_crash())
        for group in self._groups(quick=quick):
            self._run_passes(group)
            if group[0].role == "things":
                self._seek_things()
        return self._finish()

    def redescribe(self, span: Span, names: Sequence[str]) -> IndexReport:
        """Has the home server write again the captions or speech in a span that another model wrote."""
        library, passes = self._library, Passes(self._library, self._models, self._settings, on_server=True)
        models = {name: self._models.on_server.server_model(REVISIONS[name].role) for name in names}
        if not any(models.values()):
            work = " or ".join(names)
            raise InputError(f"The home server has no model for {work}, or [server] says 'never'. Change one of those.")
        for each in passes.in_order:
            if not (model := models.get(each.name)):
                continue
            # Scenes are chosen by their vectors, so a recording without them would lose its captions.
            states = library.recordings.states(self._models.identity("image"))
            recordings = [
                r for r in library.recordings.within(span) if each.applies_to(r) and states[r.id] != "pending"
            ]
            with progress_bar(each.label, len(recordings), shown=self._progress) as bar:
                for recording in reversed(recordings):
                    self._revise(each, model, recording, span.shifted(-recording.start))
                    bar.update()
        return self._finish()

    def _revise(self, each: Pass, model: str, recording: StoredRecording, offsets: Span) -> None:
        library, revision = self._library, REVISIONS[each.name]
        path = library.recordings.unchanged_path(recording.id)
        if not path and library.texts.first_by_another(recording.id, offsets, revision.kind, model) is not None:
            is_away = is_offline(library, recording)
            reason = "its original is offline" if is_away else "its file has changed or is set aside. Index it again"
            self._set_aside(Path(recording.path), NotARecordingError(reason))
            return
        self._sources[recording.id] = recording, path or Path(recording.path)
        try:
            if path and list(revise(library, each, revision, model, recording.id, path, offsets)):
                self._worked_on.add(recording.id)
        except UnreadableFileError as error:
            self._set_aside(self._sources.pop(recording.id)[1], error)

    def _finish(self) -> IndexReport:
        self._embed_text()
        if self._library.forgotten.needs_scrubbing():
            self._library.scrub()
        gather_all(self._library, self._models, shown=self._progress)
        for key, (_, path) in self._sources.items():
            (self._report.indexed if key in self._worked_on else self._report.unchanged).append(str(path))
        return self._report

    def _known_to_crash(self) -> dict[str, str]:
        recordings, known = self._library.recordings, {}
        for name, problem in recordings.problems():
            with suppress(OSError):
                if problem.endswith(CRASH_ADVICE) and recordings.is_dealt_with(Path(name), Path(name).stat()):
                    known[name] = problem
        return known

    def _take_in(self, paths: Sequence[Path], known_to_crash: dict[str, str]) -> None:
        found = []
        for path in dict.fromkeys(self._files(paths)):
            if problem := known_to_crash.get(storable(path)):
                self._report_failure(path, problem)
                continue
            self._on_reading(path, None)
            try:
                found.append((take_in(path, self._library, self._zone, self._kept_since), path))
            except UnreadableFileError as error:
                self._set_aside(path, error)
                self._left_out |= isinstance(error, LeftOutError)
        self._on_reading(None, None)
        redate_lone_chapters(self._library, self._zone, {path.parent for _, path in found})
        if not (found or self._report.failed or self._left_out):
            names = ", ".join(map(str, paths))
            raise InputError(f"Found nothing to index in {names}. Name video, audio, photo, subtitle or .jsonl files.")
        for recording, path in sorted(found, key=lambda pair: -pair[0].start):
            if recording.id in self._sources:
                self._report.unchanged.append(str(path))
                continue
            self._sources[recording.id] = (recording, path)
            with self._library.transaction():
                # A later file may have replaced it.
                if self._library.recordings.find(recording.id):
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
        name = storable(path)
        if isinstance(error, NotARecordingError):
            advice = f" {LIFTING_ADVICE}" if isinstance(error, HeldBackError) else ""
            log.warning("Skipped %s: %s.%s", name, error, advice)
            self._report.skipped[name] = str(error)
            return
        self._report_failure(path, str(error))
        if path.is_file():
            with self._library.transaction():
                self._library.recordings.set_aside(path, str(error))

    def _report_failure(self, path: Path, problem: str) -> None:
        log.warning("Cannot index %s: %s.", storable(path), problem)
        self._report.failed[storable(path)] = problem

    def _note_progress(self, recording_id: int) -> None:
        self._worked_on.add(recording_id)
        self._on_progress(self._sources[recording_id][1])

    def _groups(self, *, quick: bool) -> Iterator[list[Pass]]:
        """A group takes each recording in turn. Frames and speech are one, where they can share the cores."""
        passes = {each.name: each for each in self._passes.in_order if each.is_first or not quick}
        is_shared = self._reads_ahead and self._models.for_backlog.hears_side_by_side
        for name, each in passes.items():
            if not (is_shared and name == "speech"):
                yield [each, passes["speech"]] if is_shared and name == "frames" else [each]

    def _jobs(self, each: Pass) -> list[Job]:
        """With its model prepared."""
        jobs = [
            Job(recording, path, resume)
            for recording, path in self._sources.values()
            if (resume := self._library.recordings.resume_point(recording.id, each.name)) is not None
        ]
        try:
            if jobs and each.role:
                self._models.for_backlog.prepare(each.role)
        except ModelError as error:
            if not each.is_optional:
                raise
            log.warning("The pass on %s waits for its model. %s", each.name, error)
            return []
        return jobs

    def _run_passes(self, group: Sequence[Pass]) -> None:
        if not (waiting := [(each, jobs) for each in group if (jobs := self._jobs(each))]):
            return
        places = {key: place for place, key in enumerate(self._sources)}
        turns = sorted(((each, job) for each, jobs in waiting for job in jobs), key=lambda t: places[t[1].recording.id])
        label = " and ".join(each.label for each, _ in waiting).capitalize()
        # Each photo counts as a second, so that a folder of them moves the bar.
        total = sum(job.recording.duration - job.resume + 1 for _, job in turns)
        with ExitStack() as cleanup, progress_bar(label, total, shown=self._progress) as bar:
            for each, jobs in waiting:
                if self._reads_ahead and each.expect:
                    self._on_reading_ahead(jobs[0].path)
                    cleanup.callback(self._on_reading_ahead, None)
                    cleanup.callback(each.expect, ())
                    each.expect(jobs)
            for each, job in turns:
                left = job.recording.duration - job.resume + 1
                for covered in self._units(each, job):
                    bar.update(covered)
                    left -= covered
                bar.update(min(left, max(total - bar.n, 0)))
        self._models.unload(*(each.role for each, _ in waiting if each.role))
        self._embed_text()

    def _units(self, each: Pass, job: Job) -> Iterator[float]:
        key = job.recording.id
        if key not in self._sources:  # Another pass has set it aside.
            return
        on_turn = partial(self._on_reading, job.path, each.role)
        try:
            for covered in run_pass(self._library, self._passes, each, key, job.path, on_turn):
                self._note_progress(key)
                yield covered
        except UnreadableFileError as error:
            self._set_aside(job.path, error)
            del self._sources[key]
        self._on_reading(None, None)

    def _seek_things(self) -> None:
        search = ThingSearch(self._library, self._models, self._settings)
        if not (total := search.seconds_due()):
            return
        self._models.for_backlog.prepare("things")
        sum(search.units_with_a_bar(total, shown=self._progress))
        self._models.unload("things")

    def _embed_text(self) -> None:
        texts, model = self._library.texts, self._models.identity("text")
        waiting = {key: count for key in self._sources if (count := len(texts.unembedded_slots(key, model)))}
        if not waiting:
            return
        self._models.for_backlog.prepare("text")
        with progress_bar("Text vectors", SLOT_SECONDS * sum(waiting.values()), shown=self._progress) as bar:
            for recording_id in waiting:
                for covered in embed_text(self._library, self._models, recording_id):
                    bar.update(covered)
                self._note_progress(recording_id)
