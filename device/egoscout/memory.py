"""The public API."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

from egoscout.agent.ask import Method, ask
from egoscout.agent.followup import Earlier, follow_up
from egoscout.agent.question.reference import read_reference
from egoscout.agent.types import Answer, Step
from egoscout.config import Settings, load_settings
from egoscout.errors import InputError, ServerError, UnreadableFileError
from egoscout.ingest.indexer import Indexer, IndexReport
from egoscout.ingest.intake import take_in_unindexed
from egoscout.ingest.runner import embed_text
from egoscout.journal.days import Day, read_day
from egoscout.keeping import answers, forgetting, showing
from egoscout.keeping.answers import Exchange
from egoscout.keeping.choosing import choose
from egoscout.keeping.clipping import cut_clip
from egoscout.keeping.copies import back_up, timeline_lines
from egoscout.keeping.retiming import retime
from egoscout.keeping.status import Status, read_status
from egoscout.media.pictures import read_photo
from egoscout.media.probe import MAX_PIXELS
from egoscout.models.roles import Models
from egoscout.outputs import new_file
from egoscout.search.likeness import PHOTO_SIDE, find_alike
from egoscout.search.meals import with_real_meal_time
from egoscout.search.moment import Moment
from egoscout.search.query import Query, read_order
from egoscout.search.searcher import Preference, Searcher
from egoscout.search.traces import TracingSearcher
from egoscout.search.when import read_when
from egoscout.store.library import FILE_NAME, Library
from egoscout.store.recordings import State, StoredRecording
from egoscout.text import one_line
from egoscout.time import Span, at_offset, is_uncertain, offset_of, parse_duration, to_time

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
TimeLike = datetime | str

MAX_QUESTION_CHARACTERS = 2000
MAX_CHOICES = 26
MAX_RESULTS = 1000
FRAME_SIDE = 1280


@dataclass(frozen=True)
class Recording:
    """`state` is pending, searchable (the first pass is done) or indexed."""

    path: str
    start: datetime
    end: datetime
    time_source: str
    state: State
    kind: str
    camera: str = ""
    uncertain: bool = False
    """Whether its time is a guess."""
    offline: bool = False
    """Whether its original is out of reach."""
    id: int = 0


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

    def reopened(self) -> "Memory":
        """The same library for the calling thread. It shares the loaded models, so ask one question at a time."""
        return Memory(self.library.folder, self.settings, self.models)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.library.close()

    def index(self, paths: Paths, *, quick: bool = False, progress: bool = False) -> IndexReport:
        """Indexes files and folders. A file that cannot be read is reported, and the rest goes on."""
        named = _listed(paths)
        places = [Path(os.path.abspath(path.expanduser())) for path in named]  # noqa: PTH100 (keeps links)
        if not any(os.path.lexists(place) for place in places):
            raise InputError(f"There is no file or folder {', '.join(map(str, named)) or 'named'}. Check the path.")
        with self.library.guarded():
            return Indexer(self.library, self.models, self.settings, progress=progress).run(places, quick=quick)

    def search(
        self, text: str, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 10
    ) -> list[Moment]:
        """The moments that match best, best first. Time words such as "yesterday" count back from `before`."""
        text, zone = _checked(text, "search text"), self.settings.zone
        span, limit = self._span(since, before), _checked_limit(limit)
        now = datetime.now(zone) if before is None else datetime.fromtimestamp(span.end, zone)
        searcher = Searcher(self.library, self.models)
        with self._answering():
            when = with_real_meal_time(read_when(text, now), self.library, now)
            hits = searcher.find(
                Query(when.rest or text, self.models), span, Preference(now, when, read_order(when.rest)), limit
            )
            return [searcher.moment(hit, span.end) for hit in hits]

    def search_by_photo(
        self, photo: PathLike | bytes, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 10
    ) -> list[Moment]:
        """The moments that look most like a photo, given as a file or as its content."""
        span, limit = self._span(since, before), _checked_limit(limit)
        try:
            picture = read_photo(
                photo if isinstance(photo, bytes) else Path(photo).expanduser(), PHOTO_SIDE, MAX_PIXELS
            )
        except UnreadableFileError as error:
            raise InputError(f"Cannot search by that file: {error}.") from error
        searcher = Searcher(self.library, self.models)
        with self._answering():
            return [searcher.moment(hit, span.end) for hit in find_alike(searcher, picture, span, limit)]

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
        now, method = self._time_of_asking(at), Method.configured(self.settings, policy)
        with self._answering():
            searcher = Searcher(self.library, self.models)
            return ask(searcher, _checked(question, "question"), _checked_choices(choices), now, method, on_step)

    def converse(
        self,
        question: str,
        at: TimeLike | None = None,
        *,
        follows: str | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Exchange:
        """Asks, and saves the answer. `follows` is the id of the one that "that" or "it" refers to."""
        question, asked, method = (
            _checked(question, "question"),
            self._time_of_asking(None),
            Method.configured(self.settings),
        )
        earlier = next((each for each in self.answers() if each.id == follows), None)
        if follows is not None and not earlier and read_reference(question, "", asked):
            raise InputError("The answer that this follows has been erased. Ask the question in full.")
        at = at or (earlier.at if earlier else None)
        now, searcher = self._time_of_asking(at), TracingSearcher(self.library, self.models)
        with self._answering():
            if earlier and (reference := read_reference(question, earlier.understood, now)):
                context = Earlier(earlier.understood, earlier.answer)
                understood, answer = follow_up(searcher, reference, context, now, method, on_step)
            else:
                earlier = follows = None
                understood, answer = question, ask(searcher, question, (), now, method, on_step)
            for step in answer.steps:
                if step.looks and step.end:
                    searcher.note_watched(Span(step.start.timestamp() if step.start else 0, step.end.timestamp()))
            traces = [*searcher.traces(), *(earlier.traces if earlier else ())]
            as_read = answers.sources(self.library, traces)
        exchange = Exchange(
            secrets.token_hex(8), asked, question, understood, now if at else None, follows, answer, traces
        )
        with self.library.guarded():
            answers.save(self.library, exchange, as_read)
        return exchange

    def answers(self) -> list[Exchange]:
        """What `converse` has saved, oldest first."""
        return answers.saved(self.library)

    def delete_answers(self, exchange_id: str | None = None) -> None:
        """Deletes one saved answer with its follow-ups, or all of them."""
        with self.library.guarded():
            answers.delete(self.library, exchange_id)

    def day(self, day: date | str) -> Day:
        """One day on the wearer's clock, such as "2024-03-04", "yesterday" or "last Tuesday"."""
        now = self._time_of_asking(None)
        if isinstance(day, str) and not (when := read_when(day[:100], now)).rest and 0 < when.span.length < 90000:
            day = datetime.fromtimestamp(when.span.start, now.tzinfo)
        chosen = to_time(day if isinstance(day, str) else day.isoformat(), self.settings.zone).date()
        with self.library.snapshot():
            return read_day(Searcher(self.library, self.models), chosen)

    def frame(
        self, at: TimeLike | Moment, *, recording_id: int | None = None, longest_side: int = FRAME_SIDE
    ) -> showing.Still:
        """The picture at a time or of a moment. A thumbnail stands in for an original that is offline."""
        searcher = Searcher(self.library, self.models)
        with self.library.snapshot():
            if isinstance(at, Moment):
                recording = showing.recording_with(self.library, at.recording_id)
                return showing.still(searcher, recording, at.offset, longest_side)
            instant = to_time(at, self.settings.zone).timestamp()
            return showing.still_at(searcher, instant, recording_id, longest_side)

    def warm_up(self) -> None:
        """Loads those of the models for searching and reading that are prepared, so that no first question waits."""
        models = self.models
        if models.is_ready("text"):
            models.text.embed_texts(["keys"])
        if models.is_ready("reranker"):
            models.reranker.relevance("keys", ["keys"])
        if models.is_ready("image"):
            models.image.embed_texts(["keys"])
            models.image.embed_pictures([np.zeros((PHOTO_SIDE, PHOTO_SIDE, 3), np.uint8)])
        if models.is_ready("reader"):
            models.reader.weigh("The keys are here.\n\nAre the keys here?", ["yes"])

    def recordings(self, since: TimeLike | None = None, before: TimeLike | None = None) -> list[Recording]:
        """Everything in the library, or in a range of time, oldest first."""
        with self.library.snapshot():
            return self._described(self.library.recordings.within(self._span(since, before)))

    def status(self) -> Status:
        with self.library.snapshot():
            return read_status(self.library, self.settings, self.models.identity("image"))

    def forget(
        self,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        recordings: Paths = (),
        *,
        dry_run: bool = False,
    ) -> list[forgetting.Loss]:
        """Erases a range of time, or recordings, or that range in those recordings, for good. Originals remain."""
        paths = _listed(recordings)
        if since is None and before is None and not paths:
            raise InputError("Say what to forget: a recording, or a range with --since and --before.")
        span = self._span(since, "now" if since is not None and before is None else before)
        if not span.length:
            raise InputError("That range has no length. For a whole day, give the next day as 'before'.")
        with self.library.guarded():
            chosen = choose(self.library, paths, None, span) if paths else None
            if dry_run:
                return forgetting.preview(self.library, span, chosen)
            losses = forgetting.forget(self.library, span, chosen)
            self._after_erasing(span)
        return losses

    def retime(
        self,
        recordings: Paths = (),
        *,
        by: timedelta | str | None = None,
        to: TimeLike | None = None,
        camera: str | None = None,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        erase_overlap: bool = False,
        recording_id: int | None = None,
    ) -> list[Recording]:
        """Shifts files, folders or a camera `by` a length of time, or so that the earliest starts at `to`."""
        paths, zone = _listed(recordings), self.settings.zone
        if not paths and camera is None and recording_id is None:
            raise InputError("Say what to retime: a file, a folder or a --camera.")
        if (by is None) == (to is None):
            raise InputError("Give either --by, such as +1h, or --to with the true start.")
        with self.library.guarded():
            chosen = choose(self.library, paths, camera, self._span(since, before))
            if not (chosen := [each for each in chosen if recording_id in (None, each.id)]):
                raise InputError("No recording meets all of those conditions. 'scout recordings' lists them.")
            start = None if to is None else to_time(to, zone)
            shift = parse_duration(by) if isinstance(by, str) else by or timedelta()
            seconds = start.timestamp() - chosen[0].start if start else shift.total_seconds()
            abroad = offset_of(start) if start and start.utcoffset() != start.astimezone(zone).utcoffset() else None
            retime(self.library, chosen, seconds, zone, abroad, erase_overlap=erase_overlap)
            self._after_erasing(Span(chosen[0].start, max(each.span.end for each in chosen)).shifted(seconds))
            return self._described(filter(None, (self.library.recordings.find(each.id) for each in chosen)))

    def backup(self, folder: PathLike, *, replace: bool = False) -> Path:
        """Makes `folder` a consistent copy of the library, even while it is being indexed."""
        with self.library.guarded():
            return back_up(self.library, Path(folder).expanduser().absolute(), replace=replace)

    def timeline(self, since: TimeLike | None = None, before: TimeLike | None = None) -> Iterator[str]:
        """The library's text, as the lines of a .jsonl timeline."""
        with self.library.guarded():
            yield from timeline_lines(self.library, self._span(since, before))

    def export(self, file: PathLike, since: TimeLike | None = None, before: TimeLike | None = None) -> int:
        """Writes the timeline to a new file, and returns the number of lines."""
        if (path := Path(file).expanduser()).suffix.lower() != ".jsonl":
            raise InputError(f"{file} would not be read back as a timeline. End its name with .jsonl.")
        with new_file(path) as partial, partial.open("w", encoding="utf-8") as out:
            return sum(bool(out.write(line)) for line in self.timeline(since, before))

    def clip(
        self,
        at: TimeLike | Moment,
        out: PathLike | None = None,
        *,
        seconds: float = 30,
        recording: PathLike | None = None,
    ) -> Path:
        """Cuts the footage around a time or a cited moment into a new MP4 file."""
        if isinstance(at, Moment):
            recording, at = recording or at.path, at.start + (at.end - at.start) / 2
        middle = to_time(at, self.settings.zone)
        span = Span(middle.timestamp(), middle.timestamp()).widened(seconds / 2)
        target = Path(out or f"clip_{middle:%Y%m%d_%H%M%S}.mp4").expanduser()
        with self.library.snapshot():
            return cut_clip(self.library, choose(self.library, _listed(recording or ()), None, span), span, target)

    def _time_of_asking(self, at: TimeLike | None) -> datetime:
        zone = self.settings.zone
        return (datetime.now(zone) if at is None else to_time(at, zone)).astimezone(zone)

    def _span(self, since: TimeLike | None, before: TimeLike | None) -> Span:
        span = Span(
            Span().start if since is None else to_time(since, self.settings.zone).timestamp(),
            Span().end if before is None else to_time(before, self.settings.zone).timestamp(),
        )
        if span.length < 0:
            raise InputError("'since' is later than 'before'. Swap them.")
        return span

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """A watcher gives up the cores meanwhile."""
        with self.library.locks.announce("asking"), self.library.snapshot():
            yield

    def _after_erasing(self, span: Span) -> None:
        if self.library.forgotten.needs_scrubbing():
            self.library.scrub()
            # The lines beside the erased ones lost their vectors. Without a model, the next indexing makes them.
            near = self.library.recordings.within(span) if self.models.is_ready("text") else []
            for key in {each.id for each in near}.intersection(self.library.backlog.with_new_text()):
                with suppress(ServerError):
                    sum(embed_text(self.library, self.models, key))

    def _described(self, stored: Iterable[StoredRecording]) -> list[Recording]:
        states = self.library.recordings.states(self.models.identity("image"))
        return [
            Recording(
                each.path,
                at_offset(each.span.start, each.utc_offset),
                at_offset(each.span.end, each.utc_offset),
                each.time_source,
                states.get(each.id, "pending"),
                each.kind,
                each.camera,
                is_uncertain(each.time_source),
                self.library.recordings.is_offline(each.id),
                each.id,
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
    """Answers about one video that need not be in any library, using the subtitles beside it. Nothing is kept.

    What the configured library has forgotten is not looked at.
    """
    settings = settings or load_settings()
    question, choices = _checked(question, "question"), _checked_choices(choices)
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder), settings, models) as memory:
        if (settings.library_path / FILE_NAME).exists():
            with closing(Library(settings.library_path)) as own, memory.library.transaction():
                own.forgotten.copy_to(memory.library.forgotten)
        recording, subtitles = take_in_unindexed(Path(video).expanduser().absolute(), memory.library, settings.zone)
        if subtitles:
            memory.index(subtitles)
        now = at_offset(recording.span.end + 1, recording.utc_offset) if at is None else to_time(at, settings.zone)
        method = Method.configured(settings, policy, one_video=True)
        return ask(Searcher(memory.library, memory.models), question, choices, now, method, on_step)


def _listed(paths: Paths) -> list[Path]:
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in named:  # As from a shell variable that is not set. It would mean the whole working folder.
        raise InputError("A path is empty. Name a file or folder.")
    return list(map(Path, named))


def _checked(text: str, name: str) -> str:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"The {name} is over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it.")
    if not (text := one_line(text)):
        raise InputError(f"The {name} is empty. Write a few words, such as 'Where did I leave my keys?'")
    return text


def _checked_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_RESULTS:
        raise InputError(f"The limit is {limit}. Give a number from 1 to {MAX_RESULTS}.")
    return limit


def _checked_choices(choices: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(choices, str) or len(choices or ()) > MAX_CHOICES:
        raise InputError(f"Give the choices as a list of at most {MAX_CHOICES} texts.")
    return tuple(_checked(str(choice), "choice") for choice in choices or ())
