"""Folders that each hold one wearer's questions, beside a library or the files to make one from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from egoscout.errors import InputError
from egoscout.evaluation.questions import Question, read_questions, sampled
from egoscout.ingest.discovery import files_under, is_ignored
from egoscout.media.suffixes import SUFFIXES
from egoscout.store.library import FILE_NAME

QUESTIONS = "questions.jsonl"
SOURCES = ("timeline.jsonl", "timeline", "recordings")
# These give the answers away, so they are left out even where they lie among the recordings.
LABELS = (QUESTIONS, "actions.jsonl")


@dataclass(frozen=True)
class Wearer:
    """`files` are those to index. There are none if the folder is a library already."""

    name: str
    folder: Path
    questions: tuple[Question, ...]
    files: tuple[Path, ...]


def find_wearers(folder: Path, zone: tzinfo) -> list[Wearer]:
    """The folder itself if it has questions, and otherwise each of its subfolders that has."""
    folder = folder.resolve()
    inside = (each for each in sorted(folder.iterdir()) if each.is_dir() and not is_ignored(each.name))
    if not (folders := [folder] if _named(folder, QUESTIONS) else [each for each in inside if _named(each, QUESTIONS)]):
        raise InputError(f"There is no {QUESTIONS} in {folder} or its subfolders. Name a wearer's folder or a file.")
    return [_wearer(each, zone) for each in folders]


def sampled_wearers(wearers: Sequence[Wearer], count: int | None, seed: int) -> list[Wearer]:
    """`count` questions in all. A wearer who is left with none is dropped, and so is never indexed."""
    drawn = sampled([(wearer, question) for wearer in wearers for question in wearer.questions], count, seed)
    return [
        replace(wearer, questions=own)
        for wearer in wearers
        if (own := tuple(question for owner, question in drawn if owner is wearer))
    ]


def _wearer(folder: Path, zone: tzinfo) -> Wearer:
    questions = tuple(read_questions(_named(folder, QUESTIONS)[0], zone))
    if (folder / FILE_NAME).is_file():
        return Wearer(name=folder.name, folder=folder, questions=questions, files=())
    if not (files := tuple(_files(folder))):
        raise InputError(
            f"{folder} has questions but nothing to ask them of. Add timeline.jsonl, timeline/ or recordings/, "
            f"or name its {QUESTIONS} to score your own library."
        )
    return Wearer(name=folder.name, folder=folder, questions=questions, files=files)


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for source in _named(folder, *SOURCES):
        # A link back to the wearer's folder is not followed: the walk stays out of it, as it would of a library.
        for file in files_under(source, folder, refuse) if source.is_dir() else [source]:
            if file.suffix.lower() in SUFFIXES and file.name.lower() not in LABELS:
                yield file


def _named(folder: Path, *names: str) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if each.name.lower() in names]
