"""Running trials over questions. Each result is committed at once, so a stopped run goes on where it was."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from sqlite_utils import Database
from tqdm import tqdm

from egoscout.config import Settings
from egoscout.evaluation.caching import CachedModels
from egoscout.evaluation.libraries import Libraries
from egoscout.evaluation.questions import Question
from egoscout.evaluation.scoring import Attempt, Scores, Stated
from egoscout.evaluation.trials import TRIALS
from egoscout.evaluation.wearers import Wearer
from egoscout.memory import Memory
from egoscout.store.library import RESULTS_FILE

PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Result:
    """A question's id is unique only within its `wearer`, which is empty for the user's own library."""

    trial: str
    question: Question
    scores: Scores
    stated: Stated | None = None
    wearer: str = ""


def evaluate(
    memory: Memory, questions: Sequence[Question], trials: Sequence[str], *, fresh: bool = False, wearer: str = ""
) -> list[Result]:
    """Only the first trial of each question is timed: the others reuse its observations."""
    models, setup, results = CachedModels(memory.settings, memory.models), _setup(memory), []
    (memory.library.folder / RESULTS_FILE).touch(mode=0o600)
    with (
        memory.library.guarded(),
        closing(Database(memory.library.folder / RESULTS_FILE)) as db,
        Memory(memory.library.folder, memory.settings, models) as cached,
    ):
        db.execute("CREATE TABLE IF NOT EXISTS attempts (key TEXT PRIMARY KEY, attempt TEXT NOT NULL)")
        for question in tqdm(_in_order_of_evidence(questions), desc="Questions", mininterval=5):
            models.forget()
            is_first = True
            for trial in (name for name in TRIALS if name in trials):
                key = hashlib.sha256(repr((setup, trial, question)).encode()).hexdigest()
                if not fresh and (row := db.execute("SELECT attempt FROM attempts WHERE key = ?", [key]).fetchone()):
                    attempt = _kept(row[0])
                else:
                    attempt = _attempt(cached, trial, question, timed=is_first)
                    is_first = is_first and attempt is None
                    with db.atomic():
                        db.execute("REPLACE INTO attempts VALUES (?, ?)", [key, json.dumps(attempt, default=asdict)])
                if attempt:
                    results.append(Result(trial, question, attempt.scores, stated=attempt.stated, wearer=wearer))
    return results


def evaluate_wearers(
    wearers: Sequence[Wearer], settings: Settings, trials: Sequence[str], *, all_passes: bool, fresh: bool
) -> tuple[list[Result], list[str]]:
    """The pooled results, and the files that could not be indexed."""
    libraries, results = Libraries(settings, all_passes=all_passes), []
    # Indexing comes first, so that a broken file is reported before the long wait for answers.
    for wearer in wearers:
        libraries.prepare(wearer)
    for wearer in wearers:
        with libraries.open(wearer) as memory:
            memory.models.unload("speech")  # No question needs it.
            results += evaluate(memory, wearer.questions, trials, fresh=fresh, wearer=wearer.name)
    return results, libraries.failed


def _attempt(memory: Memory, trial: str, question: Question, *, timed: bool) -> Attempt | None:
    began = time.perf_counter()
    if (scored := TRIALS[trial](memory, question)) is None:
        return None
    attempt = scored if isinstance(scored, Attempt) else Attempt(scored)
    if timed:
        attempt.scores["seconds"] = time.perf_counter() - began
    return attempt


def _kept(text: str) -> Attempt | None:
    if (record := json.loads(text)) is None:
        return None
    return Attempt(record["scores"], record["stated"] and Stated(**record["stated"]))


def _setup(memory: Memory) -> str:
    """All that a result depends on, besides its trial and its question."""
    settings = memory.settings
    setup = repr((agent_version(PACKAGE), settings.models, settings.ask, settings.zone, memory.recordings()))
    if (server := memory.models.server.state()).paired:
        setup += repr((settings.server, server.models))
    return setup


@cache
def agent_version(package: Path) -> str:
    """Changes with the verifier's weights, the prompts and the code, all of which change between releases too."""
    digest = hashlib.sha256(version("egoscout").encode())
    for part in ("agent", "search", "evaluation"):
        for file in sorted((package / part).rglob("*")):
            if file.suffix in (".json", ".txt", ".py"):
                digest.update(file.read_bytes())
    return digest.hexdigest()


def _in_order_of_evidence(questions: Sequence[Question]) -> list[Question]:
    """Questions on one recording follow each other, so the even-frames baseline encodes its frames once."""
    return sorted(questions, key=lambda question: question.evidence[:1])
