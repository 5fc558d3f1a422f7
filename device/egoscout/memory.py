"""The public API."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from egoscout.agent.answer import Answer, Step
from egoscout.agent.asking import Method, ask
from egoscout.config import Settings, load_settings
from egoscout.errors import InputError
from egoscout.ingest.indexer import Indexer, IndexReport
from egoscout.ingest.intake import take_in_unindexed
from egoscout.models.roles import Models
from egoscout.search.meals import with_real_meal_time
from egoscout.search.moment import Moment
from egoscout.search.query import Query, read_order
from egoscout.search.searcher import Preference, Searcher
from egoscout.search.when import read_when
from egoscout.store.library import Library
from egoscout.store.recordings import State
from egoscout.time import Span, at_offset, to_time

PathLike = str | os.PathLike[str]
TimeLike = datetime | str

MAX_QUESTION_CHARACTERS = 2000
MAX_CHOICES = 26
MAX_RESULTS = 1000


@dataclass(frozen=True)
class Recording:
    """`state` is pending, searchable (the first pass is done) or indexed."""

    path: str
    start: datetime
    end: datetime
    time_source: str
    state: State
    kind: str


class Memory:
    """One library. Use it from the thread that opened it; other threads and processes can open their own."""

    def __init__(self, folder: Path, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.models = models or Models(settings)
        self.library = Library(folder)

    @classmethod
    def open(cls, library: PathLike | None = None, *, settings: Settings | None = None) -> "Memory":
        """Opens the library in a folder, by default the configured one, and creates it if need be."""
        settings = settings or load_settings()
        return cls((Path(library).expanduser() if library else settings.library_path).absolute(), settings)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.library.close()

    def index(
        self, paths: PathLike | Iterable[PathLike], *, quick: bool = False, progress: bool = False
    ) -> IndexReport:
        """Indexes files and folders. A file that cannot be read is reported, and the rest goes on."""
        named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        places = [Path(os.path.abspath(Path(path).expanduser())) for path in named]  # noqa: PTH100 (keeps links)
        if not any(os.path.lexists(place) for place in places):
            raise InputError(f"There is no file or folder {', '.join(map(str, named)) or 'named'}. Check the path.")
        with self.library.guarded():
            return Indexer(self.library, self.models, self.settings, progress=progress).run(places, quick=quick)

    def search(
        self, text: str, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 10
    ) -> list[Moment]:
        """The moments that match best, best first. Time words such as "yesterday" count back from `before`."""
        text, zone = _checked(text, "search text"), self.settings.zone
        if not 1 <= limit <= MAX_RESULTS:
            raise InputError(f"The limit is {limit}. Give a number from 1 to {MAX_RESULTS}.")
        end = to_time(before, zone) if before is not None else None
        span = Span(
            to_time(since, zone).timestamp() if since is not None else Span().start,
            end.timestamp() if end else Span().end,
        )
        if span.length < 0:
            raise InputError("'since' is later than 'before'. Swap them.")
        now = (end or datetime.now(zone)).astimezone(zone)
        searcher = Searcher(self.library, self.models)
        with self.library.guarded():
            when = with_real_meal_time(read_when(text, now), self.library, now)
            hits = searcher.find(
                Query(when.rest or text, self.models), span, Preference(now, when, read_order(when.rest)), limit
            )
            return [searcher.moment(hit, span.end) for hit in hits]

    def ask(
        self,
        question: str,
        at: TimeLike | None = None,
        choices: Sequence[str] | None = None,
        *,
        policy: str | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Answer:
        """Answers from what was recorded before `at`, by default now. `on_step` gets each step as it happens."""
        zone = self.settings.zone
        now = (datetime.now(zone) if at is None else to_time(at, zone)).astimezone(zone)
        method = Method.configured(self.settings, policy)
        with self.library.guarded():
            searcher = Searcher(self.library, self.models)
            return ask(searcher, _checked(question, "question"), _checked_choices(choices), now, method, on_step)

    def recordings(self) -> list[Recording]:
        """Everything in the library, oldest first."""
        with self.library.guarded():
            stored = self.library.recordings.within(Span())
            states = self.library.recordings.states(self.models.identity("image"))
        return [
            Recording(
                each.path,
                at_offset(each.span.start, each.utc_offset),
                at_offset(each.span.end, each.utc_offset),
                each.time_source,
                states.get(each.id, "pending"),
                each.kind,
            )
            for each in stored
        ]


def ask_video(
    video: PathLike,
    question: str,
    choices: Sequence[str] | None = None,
    *,
    at: TimeLike | None = None,
    policy: str | None = None,
    on_step: Callable[[Step], None] | None = None,
    settings: Settings | None = None,
    models: Models | None = None,
) -> Answer:
    """Answers about one video that need not be in any library, using the subtitles beside it. Nothing is kept."""
    settings = settings or load_settings()
    question, choices = _checked(question, "question"), _checked_choices(choices)
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder), settings, models) as memory:
        recording, subtitles = take_in_unindexed(Path(video).expanduser().absolute(), memory.library, settings.zone)
        if subtitles:
            memory.index(subtitles)
        now = at_offset(recording.span.end + 1, recording.utc_offset) if at is None else to_time(at, settings.zone)
        method = Method.configured(settings, policy, one_video=True)
        return ask(Searcher(memory.library, memory.models), question, choices, now, method, on_step)


def _checked(text: str, name: str) -> str:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"The {name} is over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it.")
    if not (text := " ".join(text.encode(errors="replace").decode().replace("\0", " ").split())):
        raise InputError(f"The {name} is empty. Write a few words, such as 'Where did I leave my keys?'")
    return text


def _checked_choices(choices: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(choices, str) or len(choices or ()) > MAX_CHOICES:
        raise InputError(f"Give the choices as a list of at most {MAX_CHOICES} texts.")
    return tuple(_checked(str(choice), "choice") for choice in choices or ())
