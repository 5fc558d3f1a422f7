"""From a benchmark's questions and videos to libraries, and to a row of the papers' tables."""

import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from egoscout.errors import InputError
from egoscout.evaluation.report import Figure
from egoscout.media.suffixes import SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from egoscout.store.library import FILE_NAME
from egoscout_training import evaluation
from egoscout_training.environment import Environment
from egoscout_training.journal import Journal
from egoscout_training.questions.benchmarks import VIDEO_START, Entry, is_a_week
from egoscout_training.questions.tasks import RecordsError, Task
from egoscout_training.sources import index_into, library_name


def placed(
    environment: Environment, entries: Sequence[Entry], benchmark: str, videos: Path | None, folder: Path
) -> list[Task]:
    """Gives each video, or each wearer, a library under `folder`. Missing videos are named before any is indexed."""
    is_week, wanted = is_a_week(benchmark), list(dict.fromkeys(entry.video for entry in entries))
    if videos is None:
        library = environment.settings.library_path.absolute()
        if not (is_week and len(wanted) == 1 and (library / FILE_NAME).is_file()):
            raise InputError(
                "Name the benchmark's folder of videos with --videos, or one wearer's week with --library."
            )
        return [Task(entry.question, library, benchmark) for entry in entries]
    if not videos.is_dir():
        raise InputError(f"There is no folder {videos}. Name the one that holds the benchmark's videos.")
    found = _wearers(videos.absolute(), wanted) if is_week else _videos(videos.absolute())
    if missing := [
        f"'{name}' is not there. Add it, or remove its questions." for name in wanted if not found.get(name)
    ]:
        raise RecordsError(f"In {videos}", missing)
    libraries = {}
    for name in tqdm(wanted, desc="Indexing", mininterval=10):
        paths = found[name]
        libraries[name] = index_into(
            environment, folder / "libraries" / library_name(name or "week", str(paths[0])), paths
        )
        memory = environment.memory(libraries[name])
        if not is_week and memory.recordings()[0].start != VIDEO_START:
            memory.retime(paths[0], to=VIDEO_START)
    return [Task(entry.question, libraries[entry.video], benchmark, not is_week) for entry in entries]


def _videos(folder: Path) -> dict[str, list[Path]]:
    """Each video by its name, with the subtitles that lie beside it."""
    by_stem: dict[Path, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        by_stem[path.with_suffix("")].append(path)
    return {
        video.stem: [video, *(path for path in paths if path.suffix.lower() in SUBTITLE_SUFFIXES)]
        for paths in by_stem.values()
        for video in paths
        if video.suffix.lower() in VIDEO_SUFFIXES
    }


def _wearers(folder: Path, names: Sequence[str]) -> dict[str, list[Path]]:
    """Six wearers share the same days, so their folders (A1_JAKE and so on) must not share a library."""
    own = sorted(path for path in folder.glob("[Aa][0-9]_*") if path.is_dir())
    if not own and len(names) == 1:
        return {names[0]: [folder]}
    if "" in names and len(own) > 1:
        raise InputError(f"{folder} holds several wearers, and the questions name none. Name one, such as {own[0]}.")
    return {name: [path for path in own if path.name.lower().startswith(name.lower())] for name in names}


def score(
    environment: Environment, entries: Sequence[Entry], benchmark: str, videos: Path | None, folder: Path,
    policies: Sequence[str], sample: int | None,
) -> list[Figure]:  # fmt: skip
    chosen = random.Random(0).sample(entries, sample) if sample and sample < len(entries) else entries
    tasks = placed(environment, chosen, benchmark, videos, folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(Journal(folder / "journal.db")) as journal:
        return [
            figure
            for policy in policies or [environment.settings.ask.policy]
            for figure in evaluation.evaluate(environment, policy, tasks, journal, recovery=False)
        ]
