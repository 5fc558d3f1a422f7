"""One run of indexing in a worker, so that a decoder's crash or hang costs one file.

The command's own process imports no decoder, model or database, so it starts quickly and stays small.
"""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from egoscout.config import Settings
from egoscout.errors import ScoutError
from egoscout.ingest.report import IndexReport
from egoscout.store.locks import Locks
from egoscout.watch.blame import ATTEMPTS, Blame, how_it_failed
from egoscout.watch.messages import Progress, Reading, ReadingAhead, Remark
from egoscout.watch.worker import Line, MakeModels, Worker

log = logging.getLogger(__name__)

TICK_SECONDS = 0.2


@dataclass(frozen=True)
class _Job:
    """A worker that follows a failed one is told which file to set aside, or which role's model to try out first."""

    paths: tuple[Path, ...]
    settings: Settings
    make_models: MakeModels | None
    quick: bool
    progress: bool
    to_set_aside: tuple[Path, str] | None = None
    doubted_role: str | None = None
    reads_ahead: bool = True


def index_in_worker(
    paths: Sequence[Path],
    settings: Settings,
    make_models: MakeModels | None = None,
    *,
    quick: bool = False,
    progress: bool = False,
) -> IndexReport:
    """As `Memory.index`. `multiprocessing` starts the worker, so a calling script needs its `__main__` guard."""
    return _Run(_Job(tuple(paths), settings, make_models, quick, progress)).finish()


class _Run:
    def __init__(self, job: _Job) -> None:
        self._job = job
        self._blame = Blame(Locks(job.settings.library_path.absolute()), job.settings.watch.stall_seconds)
        self._worked_on: set[str] = set()
        self._said: set[str] = set()

    def finish(self) -> IndexReport:
        while True:
            worker, report, has_hung = Worker(partial(_work, self._job), in_background=False), None, False
            try:
                report = self._follow(worker)
                has_hung = report is None
            except EOFError:
                pass
            finally:
                status = worker.end()
            if report:
                # The last worker found nothing to do on what the earlier ones had finished.
                report.indexed += [path for path in report.unchanged if path in self._worked_on]
                report.unchanged = [path for path in report.unchanged if path not in self._worked_on]
                return report
            self._after_failure(status, has_hung=has_hung)

    def _follow(self, worker: Worker) -> IndexReport | None:
        """None if the worker hangs."""
        said_by_earlier_workers = set(self._said)
        while not self._blame.has_hung():
            worker.line.poll(TICK_SECONDS)
            for message in worker.messages():
                self._blame.hear(message)
                match message:
                    case Progress(path):
                        self._worked_on.add(str(path))
                    case Remark(level, text) if text not in said_by_earlier_workers:
                        self._said.add(text)
                        log.log(level, "%s", text)
                    case IndexReport():
                        return message
                    case Exception():
                        raise message
        return None

    def _after_failure(self, status: int, *, has_hung: bool) -> None:
        path, role, how = self._blame.reading, self._blame.role, how_it_failed(status, has_hung=has_hung)
        may_be_another = self._blame.ahead and self._is_of_many_files()
        self._job = replace(self._job, doubted_role=role, reads_ahead=False, to_set_aside=None)
        if may_be_another:
            log.warning("Indexing %s. Going on with one file at a time, to find which is at fault.", how)
            self._blame.clear()
            return
        if not path:
            culprit = f"The {role} model" if role else "Indexing"
            raise ScoutError(f"{culprit} {how}, through no file's fault. Finished work is kept. Run 'scout doctor'.")
        # Someone is waiting for this command, and each hang takes minutes.
        if problem := self._blame.charge(path, how, 1 if has_hung else ATTEMPTS):
            self._job = replace(self._job, to_set_aside=(path, problem))

    def _is_of_many_files(self) -> bool:
        return len(self._job.paths) > 1 or any(path.is_dir() for path in self._job.paths)


def _work(job: _Job, line: Line) -> None:
    """Runs in the worker."""
    try:
        line.send(_index(job, line))
    except ScoutError as error:
        line.send(ScoutError(str(error)))  # Not every kind can be pickled.
    except OSError as error:
        line.send(error)


def _index(job: _Job, line: Line) -> IndexReport:
    from egoscout.ingest.indexer import Indexer, existing_places
    from egoscout.models.files import ROLES
    from egoscout.models.model_loader import Models
    from egoscout.models.trials import try_out
    from egoscout.store.library import Library

    places, models = existing_places(job.paths), (job.make_models or Models)(job.settings)
    # A model that crashes on anything would otherwise have every file set aside.
    for role in ROLES:
        if role == job.doubted_role and models.is_ready(role):
            line.send(Reading(None, role))
            try_out(role, getattr(models, role))
            line.send(Reading(None))
    with closing(Library(job.settings.library_path.absolute())) as library, library.guarded():
        library.check_writable()
        if job.to_set_aside and (path := job.to_set_aside[0]).exists():
            with library.transaction():
                library.recordings.set_aside(path, job.to_set_aside[1], path.stat())
        return Indexer(
            library,
            models,
            job.settings,
            progress=job.progress,
            on_reading=lambda path, role: line.send(Reading(path, role)),
            on_progress=lambda path: line.send(Progress(path)),
            on_reading_ahead=lambda path: line.send(ReadingAhead(path)),
            reads_ahead=job.reads_ahead,
        ).run(places, quick=job.quick, may_retry=not job.to_set_aside)
