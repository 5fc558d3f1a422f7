"""From what a user names, and from invented days, to libraries and the questions on them."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.timeline import json_records
from egoscout.store.library import FILE_NAME
from egoscout_training.environment import Environment
from egoscout_training.questions.days import invent_days
from egoscout_training.questions.generator import generate
from egoscout_training.questions.tasks import Task, read_tasks, write_records
from egoscout_training.recipe import Recipe

log = logging.getLogger(__name__)

INVENTED, GENERATED = "invented days", "generated"


def gather(environment: Environment, recipe: Recipe, folder: Path, *, for_training: bool) -> list[Task]:
    """A source is a question file, a library, or recordings or timelines, which get a library in `folder`."""
    data, zone, tasks = recipe.data, environment.settings.zone, list[Task]()

    def ask_of(library: Path, name: str, group: str) -> None:
        questions = generate(environment.memory(library).library, name, data.questions_per_library, zone, recipe.seed)
        if not questions:
            log.warning("%s has too little text to make questions from. Index it fully, or add more.", name)
        tasks.extend(Task(question, library, group) for question in questions)

    for source in map(Path, data.train if for_training else data.test):
        name = library_name(source.stem, str(source))
        if _holds_questions(source):
            own = read_tasks(source, zone, for_training=for_training, library=environment.settings.library_path)
            tasks += [replace(task, question=replace(task.question, id=f"{name}:{task.question.id}")) for task in own]
        else:
            is_library = (source / FILE_NAME).is_file()
            ask_of(source if is_library else index_into(environment, folder / name, [source]), name, GENERATED)
    for number in range(data.train_households if for_training else data.test_households):
        name = f"{'train' if for_training else 'test'}-household-{number + 1}"
        timeline = folder / f"{name}-seed-{recipe.seed}-{data.days}-days.jsonl"
        if not timeline.exists():
            write_records(timeline, invent_days(f"{recipe.seed} {name}", data.days, zone))
        ask_of(index_into(environment, timeline.with_suffix(""), [timeline]), name, INVENTED)
    if not tasks:
        side = "train" if for_training else "test"
        raise InputError(f"There are no questions to {side} on. Name a library or a question file with --{side}.")
    return tasks


def library_name(label: str, origin: str) -> str:
    """Safe as a folder's name, and different for two sources with one label."""
    plain = re.sub(r"[^\w-]", "_", label)[:60]
    return f"{plain}-{hashlib.sha256(origin.encode(errors='replace')).hexdigest()[:6]}"


def index_into(environment: Environment, library: Path, paths: Sequence[Path]) -> Path:
    report = environment.memory(library).index(paths, progress=False)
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
