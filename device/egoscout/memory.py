"""The public API."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from egoscout import conversation
from egoscout.agent.ask import Method, ask
from egoscout.agent.types import Answer, Step
from egoscout.arguments import MAX_CHOICES as MAX_CHOICES
from egoscout.arguments import MAX_QUESTION_CHARACTERS as MAX_QUESTION_CHARACTERS
from egoscout.arguments import MAX_RESULTS as MAX_RESULTS
from egoscout.arguments import PathLike, Paths, checked_choices, checked_limit, checked_text, listed
from egoscout.config import Settings, load_settings
from egoscout.control import forgetting, retiming
from egoscout.control.choosing import choose
from egoscout.conversation import Exchange
from egoscout.copies import restore as restoring
from egoscout.copies.backup import back_up
from egoscout.copies.clips import cut_clip
from egoscout.copies.text import timeline_lines
from egoscout.errors import InputError, LibraryError, ModelError, UnreadableFileError
from egoscout.ingest.gathering import gather_all
from egoscout.ingest.indexer import Indexer, IndexReport, existing_places
from egoscout.ingest.intake import take_in_unindexed
from egoscout.ingest.runner import embed_text
from egoscout.journal.days import Day, read_day
from egoscout.media.pictures import read_photo
from egoscout.media.probe import MAX_PIXELS
from egoscout.models.files import Role
from egoscout.models.model_loader import Models
from egoscout.outputs import new_file
from egoscout.people.directory import People, embed_changed_text
from egoscout.people.transcript import TranscriptLine as TranscriptLine
from egoscout.people.transcript import correct_line, read_transcript
from egoscout.period import Period, TimeLike, read_period
from egoscout.search.likeness import PHOTO_SIDE, find_alike
from egoscout.search.meals import with_real_meal_time
from egoscout.search.moment import Moment
from egoscout.search.query import Query, read_order
from egoscout.search.searcher import Preference, Searcher
from egoscout.search.traces import TracingSearcher
from egoscout.search.when import read_when
from egoscout.search.window import Window, on_the_timeline
from egoscout.spoken import question_in
from egoscout.store.library import Library, holds_a_library
from egoscout.store.recordings import StoredRecording
from egoscout.things.catalogue import Things
from egoscout.time import Span, parse_duration, read_time, to_time
from egoscout.viewing import listing, playback
from egoscout.viewing.listing import Recording as Recording
from egoscout.viewing.playback import Playback, Still
from egoscout.viewing.status import Outline, Status, read_outline, read_status

FRAME_SIDE = 1280
_ASKING_ROLES: tuple[Role, ...] = ("image", "text", "reranker", "reader", "vision")


class Memory:
    """One library. Use it from the thread that opened it; other threads and processes can open their own."""

    def __init__(self, folder: Path, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.models = models or Models(settings)
        self.library = Library(folder)
        self.people = People(self.library, self.models, settings)
        self.things = Things(self.library, self.models, settings)

    @classmethod
    def open(
        cls, library: PathLike | None = None, *, settings: Settings | None = None, create: bool = True
    ) -> "Memory":
        """Opens the library in a folder, by default the configured one. With `create`, it need not exist yet."""
        settings = settings or load_settings()
        folder = _library_folder(library, settings)
        if not (create or holds_a_library(folder)):
            raise LibraryError(
                f"There is no library in {folder}, or it is empty. Run 'scout index FOLDER' first, or check --library."
            )
        return cls(folder, settings)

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
        places = existing_places(listed(paths))
        with self._changing():
            return Indexer(self.library, self.models, self.settings, progress=progress).run(places, quick=quick)

    def redescribe(
        self,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        *,
        passes: Sequence[str] = ("captions", "speech"),
        progress: bool = False,
    ) -> IndexReport:
        """Has the home server's models write captions and speech again, where other models wrote them."""
        with self._changing():
            span = Window(self.library, self._period(since, before), self.settings.zone).span
            return Indexer(self.library, self.models, self.settings, progress=progress).redescribe(span, passes)

    def search(
        self, text: str, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 10
    ) -> list[Moment]:
        """The moments that match best, best first. Time words such as "yesterday" count back from `before`."""
        text, zone = checked_text(text, "search text"), self.settings.zone
        period, limit = self._period(since, before), checked_limit(limit)
        now = datetime.now(zone) if before is None else datetime.fromtimestamp(period.in_zone(zone).end, zone)
        searcher = Searcher(self.library, self.models)
        with self._answering():
            when = with_real_meal_time(read_when(text, now), self.library, now)
            query, preference = Query(when.rest or text, self.models), Preference(now, when, read_order(when.rest))
            window = Window(self.library, period, zone)
            hits = window.best(lambda span, count: searcher.find(query, span, preference, count), limit)
            return [searcher.moment(hit, horizon) for hit, horizon in hits]

    def search_by_photo(
        self, photo: PathLike | bytes, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 10
    ) -> list[Moment]:
        """The moments that look most like a photo, given as a file or as its content."""
        period, limit = self._period(since, before), checked_limit(limit)
        try:
            picture = read_photo(
                photo if isinstance(photo, bytes) else Path(photo).expanduser(), PHOTO_SIDE, MAX_PIXELS
            )
        except UnreadableFileError as error:
            raise InputError(f"Cannot search by that file: {error}.") from error
        searcher = Searcher(self.library, self.models)
        with self._answering():
            hits = Window(self.library, period, self.settings.zone).best(partial(find_alike, searcher, picture), limit)
            return [searcher.moment(hit, horizon) for hit, horizon in hits]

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
            return ask(searcher, checked_text(question, "question"), checked_choices(choices), now, method, on_step)

    def converse(
        self,
        question: str,
        at: TimeLike | None = None,
        *,
        follows: str | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Exchange:
        """Asks, and saves the answer. `follows` is the id of the one that "that" or "it" refers to."""
        question, asked = checked_text(question, "question"), self._time_of_asking(None)
        then, method = self._time_of_asking(at) if at else None, Method.configured(self.settings)
        with self._answering():
            searcher = TracingSearcher(self.library, self.models)
            exchange = conversation.converse(searcher, question, asked, then, follows, method, on_step)
            as_read = conversation.sources(self.library, exchange.traces)
        conversation.save(self.library, exchange, as_read)
        return exchange

    def hear(self, audio: PathLike | bytes) -> str:
        """The words of a spoken question, given as a sound file or as its content. They are heard on this device."""
        with self.library.locks.announce("asking"):
            return question_in(audio, self.models)

    def answers(self) -> list[Exchange]:
        """What `converse` has saved, oldest first."""
        with self.library.snapshot():
            return conversation.saved(self.library)

    def delete_answers(self, exchange_id: str | None = None) -> None:
        """Deletes one saved answer with its follow-ups, or all of them."""
        with self._changing():
            conversation.delete(self.library, exchange_id)

    def calendar(self) -> listing.Calendar:
        """Each day that has a recording."""
        with self.library.snapshot():
            return listing.calendar(self.library)

    def lines(self, start: float, end: float, kind: str | None = None) -> list[listing.TimedLine]:
        """The words of at most two hours, given in seconds since the epoch."""
        with self.library.snapshot():
            return listing.lines(self.library, Span(start, end), kind)

    def transcript(
        self,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        speaker: str | None = None,
        *,
        limit: int | None = None,
    ) -> list[TranscriptLine]:
        """What was said, in order. `speaker` keeps to one name, or to one voice's label."""
        with self.library.snapshot():
            return list(islice(read_transcript(self.library, self._period(since, before), speaker or None), limit))

    def correct(self, line_id: str, text: str | None = None, *, speaker: str | None = None) -> TranscriptLine | None:
        """Corrects a line of speech, also for when it is indexed again. Empty text removes it, and None is returned."""
        with self._changing():
            with self.library.transaction():
                line = correct_line(self.library, line_id, text, speaker)
            embed_changed_text(self.library, self.models, wait=False)
        return line

    def day(self, day: date | str) -> Day:
        """One day on the wearer's clock, such as "2024-03-04", "yesterday" or "last Tuesday"."""
        now = self._time_of_asking(None)
        if isinstance(day, str) and not (when := read_when(day[:100], now)).rest and 0 < when.span.length < 90000:
            day = datetime.fromtimestamp(when.span.start, now.tzinfo)
        chosen = to_time(day if isinstance(day, str) else day.isoformat(), self.settings.zone).date()
        with self.library.snapshot():
            return read_day(Searcher(self.library, self.models), chosen, self.settings.zone)

    def frame(self, at: TimeLike | Moment, *, recording_id: int | None = None, longest_side: int = FRAME_SIDE) -> Still:
        """The picture at a time or of a moment. A thumbnail stands in for an original that is offline."""
        if isinstance(at, Moment):
            return self.frame_at(at.recording_id, at.offset, longest_side=longest_side)
        with self.library.snapshot():
            instant = self._on_the_timeline(at, ("video", "photo")).timestamp()
            return playback.still_at(Searcher(self.library, self.models), instant, recording_id, longest_side)

    def frame_at(self, recording_id: int, offset: float, *, longest_side: int = FRAME_SIDE) -> Still:
        """The picture that is `offset` seconds into a recording's file."""
        with self._recording(recording_id) as found:
            return playback.still(Searcher(self.library, self.models), found, offset * found.speed, longest_side)

    def playback(self, recording_id: int) -> Playback:
        """What a player needs to know of a recording."""
        with self._recording(recording_id) as found:
            return playback.describe(self.library, found)

    def original(self, recording_id: int) -> Path:
        """The video or sound file of a recording of which nothing is forgotten."""
        with self._recording(recording_id) as found:
            return playback.whole_original(self.library, found)

    def converted_clip(self, recording_id: int, offset: float, seconds: float, *, sound_only: bool = False) -> bytes:
        """At most 30 s of a recording's file, as an MP4 that any browser plays."""
        with self.library.locks.announce("asking"), self._recording(recording_id) as found:
            return playback.preview(self.library, found, offset, seconds, sound_only=sound_only)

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
            return self._described(self.library.recordings.during(self._period(since, before)))

    def status(self) -> Status:
        with self.library.snapshot():
            return read_status(self.library, self.settings, self.models.identity("image"))

    def outline(self) -> Outline:
        """A little of the status, quickly enough to be asked every few seconds."""
        unprepared: list[str] = [role for role in _ASKING_ROLES if not self.models.is_ready(role)]
        with self.library.snapshot():
            return read_outline(self.library, self.settings, unprepared)

    def is_empty(self) -> bool:
        with self.library.snapshot():
            return self.library.recordings.is_empty()

    def forget(
        self,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        recordings: Paths = (),
        *,
        dry_run: bool = False,
        recording_ids: Sequence[int] = (),
    ) -> list[forgetting.Loss]:
        """Erases a range of time, or recordings, or that range in those recordings, for good. Originals remain."""
        return self.forget_and_report(since, before, recordings, dry_run=dry_run, recording_ids=recording_ids).losses

    def forget_and_report(
        self,
        since: TimeLike | None = None,
        before: TimeLike | None = None,
        recordings: Paths = (),
        *,
        dry_run: bool = False,
        recording_ids: Sequence[int] = (),
    ) -> forgetting.Preview:
        """As `forget`, but it also tells of the saved answers, the clock that is meant, and what may be a slip."""
        paths, zone = listed(recordings), self.settings.zone
        if since is None and before is None and not (paths or recording_ids):
            raise InputError("Say what to forget: a recording, or a range with --since and --before.")
        period = self._period(since, "now" if since is not None and before is None else before)
        if not period.in_zone(zone).length:
            raise InputError("That range has no length. For a whole day, give the next day as 'before'.")
        with self.library.guarded():
            request = forgetting.Forgetting(self.library, zone, period, paths, recording_ids)
            if dry_run:
                return request.preview()
            done = request.carry_out()
            self._after_erasing(period.on_any_clock)
        return done

    def finish_forgetting(self) -> None:
        """Removes the traces that an interrupted run left in the file."""
        with self._changing():
            self.library.scrub()

    def lift(self, since: TimeLike, before: TimeLike | None = None) -> None:
        """Lets footage of a forgotten range be indexed if it never has been. What was erased stays forgotten."""
        with self._changing():
            forgetting.lift(self.library, self._period(since, before))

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
        whole_camera: bool = False,
    ) -> list[Recording]:
        """Shifts files, folders or a camera `by` a length of time, or so that the earliest starts at `to`.

        With `whole_camera`, all else from that earliest one's camera moves by as much, and is listed after it.
        """
        paths, zone = listed(recordings), self.settings.zone
        if not paths and camera is None and recording_id is None:
            raise InputError("Say what to retime: a file, a folder or a --camera.")
        if (by is None) == (to is None):
            raise InputError("Give either --by, such as +1h, or --to with the true start.")
        with self._changing():
            with self.library.transaction():
                chosen = choose(self.library, paths, camera, self._period(since, before))
                if not (chosen := [each for each in chosen if recording_id in (None, each.id)]):
                    raise InputError("No recording meets all of those conditions. 'scout recordings' lists them.")
                if whole_camera:
                    chosen = retiming.with_the_rest_of_its_camera(self.library, chosen)
                shift = parse_duration(by) if isinstance(by, str) else by or timedelta()
                seconds, abroad = (
                    (shift.total_seconds(), None) if to is None else retiming.shift_to(chosen[0], to, zone)
                )
                retiming.retime(self.library, chosen, seconds, zone, abroad, erase_overlap=erase_overlap)
            covered = Span(min(each.start for each in chosen), max(each.span.end for each in chosen))
            self._after_erasing(covered.shifted(seconds))
            return self._described(filter(None, (self.library.recordings.find(each.id) for each in chosen)))

    def backup(self, folder: PathLike, *, replace: bool = False, force: bool = False) -> Path:
        """Makes `folder` a consistent copy of the library, even while it is being indexed.

        `replace` overwrites an earlier backup of this library, and `force` whatever library is there.
        """
        with self.library.guarded():
            return back_up(self.library, listed(folder)[0].expanduser().absolute(), replace=replace, force=force)

    def timeline(self, since: TimeLike | None = None, before: TimeLike | None = None) -> Iterator[str]:
        """The library's text, as the lines of a .jsonl timeline."""
        with self.library.guarded():
            yield from timeline_lines(self.library, self._period(since, before))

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
        with self.library.snapshot():
            middle = self._on_the_timeline(at, ("video", "audio"))
            span = Span(middle.timestamp(), middle.timestamp()).widened(seconds / 2)
            target = Path(out or f"clip_{middle:%Y%m%d_%H%M%S}.mp4").expanduser()
            return cut_clip(
                self.library, choose(self.library, listed(recording or ()), None, Period(span)), span, target
            )

    def _time_of_asking(self, at: TimeLike | None) -> datetime:
        zone = self.settings.zone
        return (datetime.now(zone) if at is None else to_time(at, zone)).astimezone(zone)

    def _period(self, since: TimeLike | None, before: TimeLike | None) -> Period:
        return read_period(since, before, self.settings.zone)

    def _on_the_timeline(self, at: TimeLike, kinds: tuple[str, ...]) -> datetime:
        return on_the_timeline(self.library, read_time(at, self.settings.zone), self.settings.zone, kinds)

    @contextmanager
    def _recording(self, recording_id: int) -> Iterator[StoredRecording]:
        with self.library.snapshot():
            yield playback.recording_with(self.library, recording_id)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.library.check_writable()
        with self.library.guarded():
            yield

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """A watcher gives up the cores meanwhile."""
        with self.library.locks.announce("asking"), self.library.snapshot():
            yield

    def _after_erasing(self, span: Span) -> None:
        if self.library.forgotten.needs_scrubbing():
            self.library.scrub()
            self._embed_new_text(span)
            gather_all(self.library, self.models, shown=True)

    def _embed_new_text(self, span: Span) -> None:
        """The lines beside erased ones have lost their vectors. Without a model, the next indexing makes them."""
        near = self.library.recordings.within(span) if self.models.is_ready("text") else []
        for key in {each.id for each in near}.intersection(self.library.backlog.with_new_text()):
            with suppress(ModelError):
                sum(embed_text(self.library, self.models, key))

    def _described(self, stored: Iterable[StoredRecording]) -> list[Recording]:
        return listing.described(self.library, stored, self.models.identity("image"))


def restore(
    backup: PathLike, library: PathLike | None = None, *, settings: Settings | None = None
) -> restoring.Restored:
    """Puts a backup in the place of a library, which may be damaged or gone, but must not be open.

    What has been forgotten since the backup was made is erased from it first.
    """
    settings = settings or load_settings()
    restored = restoring.restore(listed(backup)[0].expanduser().absolute(), _library_folder(library, settings))
    with Memory(restored.library, settings) as memory, memory.library.guarded():
        memory._embed_new_text(Span())
    return restored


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
    question, choices = checked_text(question, "question"), checked_choices(choices)
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder), settings, models) as memory:
        if holds_a_library(settings.library_path):
            with closing(Library(settings.library_path)) as own, own.guarded():
                memory.library.take_on_forgetting(own.record_of_forgetting())
        recording, subtitles = take_in_unindexed(Path(video).expanduser().absolute(), memory.library, settings.zone)
        if subtitles:
            memory.index(subtitles)
        now = recording.local_time(recording.span.end + 1) if at is None else to_time(at, settings.zone)
        method = Method.configured(settings, policy, one_video=True)
        return ask(Searcher(memory.library, memory.models), question, choices, now, method, on_step)


def _library_folder(library: PathLike | None, settings: Settings) -> Path:
    return (Path(library).expanduser() if library else settings.library_path).absolute()
