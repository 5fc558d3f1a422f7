"""From what a user names, and from invented wearers, to libraries and the questions on them."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

from egoscout.errors import InputError, UnreadableFileError
from egoscout.evaluation.questions import Question, read_questions, sampled
from egoscout.media.timeline import json_records
from egoscout.store.library import FILE_NAME
from egoscout_training import households
from egoscout_training.environment import Environment
from egoscout_training.households.footage import invent_footage
from egoscout_training.households.friends import invent_friends
from egoscout_training.households.home import invent_home
from egoscout_training.households.household import Household
from egoscout_training.households.narrated import invent_narrated
from egoscout_training.questions.days import invent_days
from egoscout_training.questions.generator import generate
from egoscout_training.questions.tasks import Task, read_tasks, write_records
from egoscout_training.recipe import Kind, Recipe

log = logging.getLogger(__name__)

INVENTED, GENERATED = "invented days", "generated"
WRITTEN = "written diaries"
# Every fourth of the written diaries is kept for validation.
VALIDATION_DIARIES = slice(3, None, 4)

Side = Literal["train", "validation", "test"]

_INVENTORS: dict[Kind, Callable[[str, int, tzinfo], Household]] = {
    "home": invent_home,
    "friends": invent_friends,
    "narrated": invent_narrated,
    "footage": invent_footage,
}


def gather(environment: Environment, recipe: Recipe, folder: Path, *, for_training: bool) -> list[Task]:
    side: Side = "train" if for_training else "test"
    return required(gather_side(environment, recipe, folder, side), side)


def required(tasks: list[Task], side: Side) -> list[Task]:
    if not tasks:
        raise InputError(f"There are no questions to {side} on. Name a library or a question file with --{side}.")
    return tasks


def gather_side(environment: Environment, recipe: Recipe, folder: Path, side: Side) -> list[Task]:
    """A source is a question file, a library, or recordings or timelines, which get a library in `folder`."""
    gatherer, data, tasks = _Gatherer(environment, recipe, folder, side), recipe.data, list[Task]()
    for source in getattr(data, side):
        tasks += gatherer.named(Path(source))
    for number, kind in zip(range(1, getattr(data, f"{side}_households") + 1), cycle(data.kinds)):
        tasks += gatherer.invented_days(number) if kind == "days" else gatherer.household(kind, number)
    if data.diaries and side != "test":
        diaries = sorted(Path(households.__file__).with_name("diaries").iterdir())
        for diary in diaries:
            if (diary in diaries[VALIDATION_DIARIES]) == (side == "validation"):
                tasks += gatherer.diary(diary)
    return tasks


class _Gatherer:
    def __init__(self, environment: Environment, recipe: Recipe, folder: Path, side: Side) -> None:
        self._environment, self._folder, self._side = environment, folder, side
        self._data, self._seed, self._zone = recipe.data, recipe.seed, environment.settings.zone

    def named(self, source: Path) -> list[Task]:
        name = library_name(source.stem, str(source))
        if _holds_questions(source):
            library = self._environment.settings.library_path
            own = read_tasks(source, self._zone, for_training=self._side == "train", library=library)
            return [replace(task, question=replace(task.question, id=f"{name}:{task.question.id}")) for task in own]
        if not (source / FILE_NAME).is_file():
            source = index_into(self._environment, self._folder / name, [source])
        return self._generated(source, name, GENERATED)

    def invented_days(self, number: int) -> list[Task]:
        name = f"{self._side}-household-{number}"
        library = self._of_lines(self._library(name), invent_days(f"{self._seed} {name}", self._data.days, self._zone))
        return self._generated(library, name, INVENTED)

    def household(self, kind: Kind, number: int) -> list[Task]:
        name = f"{self._side}-{kind}-{number}"
        household, library = _INVENTORS[kind](f"{self._seed} {name}", self._data.days, self._zone), self._library(name)
        if household.film:
            self._of_film(library, household.film)
        else:
            self._of_lines(library, household.lines)
        questions = sampled(household.questions, self._data.questions_per_library, self._seed)
        return _numbered(questions, name, library, f"invented {kind}")

    def diary(self, diary: Path) -> list[Task]:
        library = index_into(self._environment, self._folder / f"diary-{diary.name}", [diary / "timeline.jsonl"])
        files = (diary / "questions.jsonl", diary / "pairs.jsonl")
        questions = [question for file in files for question in read_questions(file, self._zone)]
        return _numbered(questions, f"diary-{diary.name}", library, WRITTEN)

    def _library(self, name: str) -> Path:
        return self._folder / f"{name}-seed-{self._seed}-{self._data.days}-days"

    def _of_lines(self, library: Path, lines: Iterable[dict[str, Any]]) -> Path:
        if not (timeline := library.with_suffix(".jsonl")).exists():
            write_records(timeline, lines)
        return index_into(self._environment, library, [timeline])

    def _of_film(self, library: Path, film: Callable[[Path], None]) -> None:
        """Only the first pass runs, as the later ones add nothing that a policy is shown."""
        if not (recordings := library.with_suffix(".recordings")).exists():
            (unfinished := library.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
            film(unfinished)
            unfinished.rename(recordings)
        index_into(self._environment, library, [recordings], quick=True)

    def _generated(self, library: Path, name: str, group: str) -> list[Task]:
        count = self._data.questions_per_library
        if not (questions := generate(self._environment.memory(library).library, name, count, self._zone, self._seed)):
            log.warning("%s has too little text to make questions from. Index it fully, or add more.", name)
        return [Task(question, library, group) for question in questions]


def _numbered(questions: Sequence[Question], name: str, library: Path, group: str) -> list[Task]:
    return [Task(replace(each, id=f"{name}-{number}"), library, group) for number, each in enumerate(questions, 1)]


def library_name(label: str, origin: str) -> str:
    """Safe as a folder's name, and different for two sources with one label."""
    plain = re.sub(r"[^\w-]", "_", label)[:60]
    return f"{plain}-{hashlib.sha256(origin.encode(errors='replace')).hexdigest()[:6]}"


def index_into(environment: Environment, library: Path, paths: Sequence[Path], *, quick: bool = False) -> Path:
    report = environment.memory(library).index(paths, quick=quick, progress=False)
    for path, reason in report.failed.items():
        raise InputError(f"Cannot read {path}: {reason.rstrip('.')}.")
    if not (report.indexed or report.unchanged):
        raise InputError(f"{paths[0]} holds no recordings, library or questions. Check the path.")
    return library


def _holds_questions(source: Path) -> bool:
    if not source.exists():
        raise InputError(f"There is no file or folder {source}. Check the path.")
    try:
        return source.suffix.lower() == ".jsonl" and "question" in next(json_records(source), (0, {}))[1]
    except UnreadableFileError as error:
        raise InputError(f"Cannot read {source}: {error}.") from error
