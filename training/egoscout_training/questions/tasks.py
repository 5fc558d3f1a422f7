"""A question together with the library that it is asked of. A file of them is also a file for `scout eval`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from egoscout.errors import InputError, UnreadableFileError
from egoscout.evaluation.questions import Question, question_from
from egoscout.media.timeline import json_records
from egoscout.outputs import new_file
from egoscout.store.library import FILE_NAME


@dataclass(frozen=True)
class Task:
    """`group` is the row of the evaluation that it counts in. With `one_video`, times count from the video's start."""

    question: Question
    library: Path
    group: str = ""
    one_video: bool = False


class RecordsError(InputError):
    """Wrong records. `faults` has a line for each."""

    def __init__(self, origin: object, faults: Sequence[str]) -> None:
        more = f" {len(faults) - 1} more records are wrong too." if len(faults) > 1 else ""
        super().__init__(f"{origin}, {faults[0]}{more}")
        self.faults = list(faults)


def record_of(question: Question) -> dict[str, Any]:
    def written(at: float) -> str:
        return datetime.fromtimestamp(at, question.asked_at.tzinfo).isoformat()

    phrases = {} if question.answers is None else {"answers": list(question.answers), "wrong": list(question.wrong)}
    return {
        "id": question.id,
        "question": question.text,
        "choices": list(question.choices),
        "answer": question.answer,
        "asked_at": question.asked_at.isoformat(),
        "evidence": [[written(span.start), written(span.end)] for span in question.evidence],
        "kind": question.kind,
        **phrases,
    }


def write_records(path: Path, records: Iterable[dict[str, Any]], *, replace: bool = True) -> None:
    with new_file(path, replace=replace) as partial, partial.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    """A library inside the file's folder is named from there, so that the folder can move to another machine."""

    def record(task: Task) -> dict[str, Any]:
        is_inside = task.library.is_relative_to(path.parent)
        library = task.library.relative_to(path.parent) if is_inside else task.library
        return record_of(task.question) | {"library": str(library), "group": task.group, "one_video": task.one_video}

    write_records(path, map(record, tasks))


def read_tasks(path: Path, zone: tzinfo, *, for_training: bool, library: Path | None = None) -> list[Task]:
    """Reports every wrong record at once. `library` serves the records that name none."""
    tasks: dict[str, Task] = {}
    faults = []
    try:
        for number, record in json_records(path):
            try:
                question = question_from(record, f"line-{number}", zone)
                named = str(record.get("library") or "").strip()
                folder = path.absolute().parent / Path(named).expanduser() if named else library
                if folder is None or not (folder / FILE_NAME).is_file():
                    raise InputError(f"There is no library '{named or folder or ''}'. Name its folder in 'library'.")
                if question.id in tasks:
                    raise InputError(f"Its id '{question.id}' is used twice. Give each question its own.")
                if for_training:
                    _require_labels(question)
                group = str(record.get("group") or path.stem)
                tasks[question.id] = Task(question, folder, group, record.get("one_video") is True)
            except InputError as error:
                faults.append(f"line {number}: {error}")
    except UnreadableFileError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if faults:
        raise RecordsError(path, faults)
    if not tasks:
        raise InputError(f"{path} holds no questions. Write one JSON object on each line.")
    return list(tasks.values())


def _require_labels(question: Question) -> None:
    if (question.answer or question.answers) and not question.evidence:
        raise InputError("It has no evidence intervals, which training needs. Add them, or only test on it.")
    if question.evidence and not question.answer and question.answers is None:
        raise InputError("It has evidence but no answer. Give it 'answers', or choices and the right one's letter.")
    if question.evidence and min(question.evidence).start > question.asked_at.timestamp():
        raise InputError("All of its evidence comes after asked_at, where no tool can look. Correct one of the times.")
