"""Finding test questions that training could have seen."""

from collections.abc import Callable, Sequence
from pathlib import Path

from egoscout.store.library import Library
from egoscout.time import Span
from egoscout_training.questions.tasks import RecordsError, Task

# Two people can both "open fridge" in the same second, but hardly do this many things alike.
SHARED_LINES = 3


def refuse_leaks(train: Sequence[Task], test: Sequence[Task], library_in: Callable[[Path], Library]) -> None:
    """A test library may share neither a recording nor timed text with a training one. Splitting one person's
    questions by day is not enough, because a question may cite any earlier day."""

    def marks(folder: Path) -> tuple[set[str], set[int]]:
        library = library_in(folder)
        lines = {hash((round(line.start), line.text.lower())) for line, _ in library.texts.everything(Span())}
        return {each.fingerprint for each in library.recordings.within(Span())}, lines

    tested = {folder: marks(folder) for folder in dict.fromkeys(task.library for task in test)}
    twins = {}
    for trained in dict.fromkeys(task.library for task in train):
        recordings, lines = marks(trained)
        for folder, (own_recordings, own_lines) in tested.items():
            if recordings & own_recordings or len(lines & own_lines) >= SHARED_LINES:
                twins[folder] = trained
    if faults := [
        f"question {task.question.id}: its library holds recordings that are trained on in {twins[task.library]}. "
        "Test on other people."
        for task in test
        if task.library in twins
    ]:
        raise RecordsError("The test leaks", faults)
