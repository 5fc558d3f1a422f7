"""Finding a large reader: one model that compares several moments, in words and pictures.

The home server's comes first, then the one that the settings name, or else the table's best that this machine can run.
None is used before it has passed the self-test.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

from egoscout.arrays import Picture
from egoscout.config import ModelSettings, is_endpoint
from egoscout.errors import InputError, ModelError, ServerError
from egoscout.models import cache, files, hardware, reader_table
from egoscout.models.interfaces import LargeReader, Looker, Sight
from egoscout.models.offload.routing import QuestionModels
from egoscout.models.reader_record import Record, Trial
from egoscout.models.reader_table import PATIENCE_SECONDS, Entry, Machine
from egoscout.models.trials import try_out

log = logging.getLogger(__name__)

# These name what is in a frame about one time in five, so they are spared the self-test.
SMALL_VISION_MODELS = ("HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct")
# The network may come back, and another model may be put behind a server's name.
RETRY_SECONDS = 86400
# Of memory that is shared with the processor, the small models and the owner's other programs need the rest.
_SPARE_PART = 0.5


class SelfTest(Protocol):
    @property
    def version(self) -> str:
        """Changes with the prompt, so that an old result does not count."""

    def run(self, reader: LargeReader) -> Trial: ...


@dataclass(frozen=True)
class Pick:
    """`why` is a sentence or two for the owner. Without a `source`, the small models read."""

    source: str
    why: str
    is_ready: bool = True


class LargeReaders:
    """`routes` reaches the home server. `vision` gives the vision model, which may be the reader too."""

    def __init__(
        self, settings: ModelSettings, routes: Callable[[], QuestionModels], vision: Callable[[], Looker]
    ) -> None:
        self._settings, self._routes, self._vision = settings, routes, vision
        self._record = Record(settings.cache_path)
        self._loaded: dict[str, Looker] = {}
        self._known: dict[tuple[str, str, Sight], LargeReader] = {}

    def trusted(self, test: SelfTest, complain: Callable[[str], None]) -> Iterator[LargeReader]:
        """Best first, each made ready only when the one before is given up. `complain` is told of any passed over."""
        served = self._routes().server_reader()
        if served and served.name not in SMALL_VISION_MODELS:
            served = self._kept("home server", served)
            if fault := self._served_fault(served, test):
                complain(f"The home server's {served.name} {fault}")
            else:
                yield served
        yield from self.on_this_device(test, complain)

    def on_this_device(self, test: SelfTest, complain: Callable[[str], None]) -> Iterator[LargeReader]:
        if named := self._named:
            if fault := self._fault(named, None, test):
                complain(f"The reader {cache.identity(named)} {fault}")
            else:
                yield self._reader(named, None)
            return
        may_download = True
        for entry in self._fitting():
            is_news = self._trial(entry.source, test) is None
            if may_download or self._is_prepared(entry.source):
                if not (fault := self._fault(entry.source, entry, test)):
                    yield self._reader(entry.source, entry)
                    return
                # The owner did not ask for this model, so is told once.
                if is_news:
                    complain(f"The reader {entry.source} {fault}")
                may_download = may_download and self._is_prepared(entry.source)

    def pick(self, test: SelfTest) -> Pick:
        """What this device will use, as far as is known without fetching or loading anything."""
        if named := self._named:
            setting = "models.reader" if named == self._settings.reader else "models.vision"
            trial = self._trial(named, test)
            if trial and trial.fault:
                return Pick("", f"{setting} names {cache.identity(named)}, which {trial.fault}")
            return Pick(named, f"{setting} names it. {_standing(trial)}", self._is_prepared(named))
        if not self._is_auto:
            return Pick("", "models.reader names it.")
        passed_over, may_download = "", True
        for entry in reader_table.TABLE:
            trial, is_prepared = self._trial(entry.source, test), self._is_prepared(entry.source)
            if shortfall := self._machine.shortfall(entry):
                passed_over = f"{entry.source} {shortfall}."
            elif trial and trial.fault:
                passed_over, may_download = f"{entry.source} {trial.fault}", may_download and is_prepared
            elif is_prepared or may_download:
                size = "" if is_prepared else f"It is a download of {entry.download:g} GB."
                why = [f"It is the best that {self._machine.name} can run.", passed_over, size, _standing(trial)]
                return Pick(entry.source, " ".join(filter(None, why)), is_prepared)
        return Pick("", f"No large reader will do: {passed_over}")

    def prepare(self, test: SelfTest) -> None:
        """Measures the machine, and fetches and tests its reader, whatever was found before."""
        self._record.clear()
        self.__dict__.pop("_machine", None)
        next(self.on_this_device(test, partial(log.warning, "%s")), None)

    def local_sources(self) -> list[str]:
        """Those that this device might read with, prepared or not."""
        sources = [self._named] if self._named else [entry.source for entry in self._fitting()]
        return [source for source in sources if not is_endpoint(source)]

    def report(self, test: SelfTest) -> str:
        """Where the picked reader really runs, or why there is none. Raises if it is damaged."""
        if not (pick := self.pick(test)).source:
            return "none. " + (pick.why if self._is_auto or self._named else "models.reader names a small one.")
        if not pick.is_ready:
            return "not prepared. First use or 'scout models prepare reader' does it."
        entry = next((entry for entry in self._fitting() if entry.source == pick.source), None)
        if is_endpoint(pick.source):
            return self._looker(pick.source, reader_table.ENDPOINT_SIGHT).runs_on
        cache.require_whole(cache.location("vision", pick.source, self._settings.cache_path), read_all=True)
        try_out("vision", looker := self._looker(pick.source, self._sight(pick.source, entry)))
        return looker.runs_on

    def unload(self) -> None:
        self._loaded.clear()

    @property
    def _is_auto(self) -> bool:
        return self._settings.reader.lower() == "auto"

    @cached_property
    def _named(self) -> str:
        reader, vision = self._settings.reader, self._settings.vision
        if not cache.is_large_reader(reader):
            return "" if cache.identity(vision) in SMALL_VISION_MODELS else vision
        if cache.is_missing(reader):
            raise InputError(f"The reader {reader} does not exist. Check the path in models.reader.")
        return reader

    @cached_property
    def _machine(self) -> Machine:
        return measure_machine(self._settings, self._record)

    def _fitting(self) -> list[Entry]:
        return [entry for entry in reader_table.TABLE if self._is_auto and not self._machine.shortfall(entry)]

    def _is_prepared(self, source: str) -> bool:
        return is_endpoint(source) or cache.is_prepared("vision", source, self._settings.cache_path)

    def _trial(self, source: str, test: SelfTest) -> Trial | None:
        trial = self._record.trial(_key(source, test))
        is_fetched_since = trial and trial.lapses_at and not is_endpoint(source) and self._is_prepared(source)
        return None if is_fetched_since else trial

    def _fault(self, source: str, entry: Entry | None, test: SelfTest) -> str:
        """Fetches and tests a reader, unless that has been done."""
        if (trial := self._trial(source, test)) and (trial.fault or self._is_prepared(source)):
            return trial.fault
        if not self._is_prepared(source):
            size = f"about {entry.download:g} GB" if entry else "which may be several GB"
            log.warning(
                "Fetching the reader %s, %s. To do without, set models.reader to '%s'.",
                source,
                size,
                cache.SMALL_READER,
            )
            try:
                cache.prepared("vision", source, self._settings.cache_path)
            except ModelError as error:
                return self._noted(source, test, Trial(f"cannot be fetched. {error}"), lapses=True)
        try:
            trial = test.run(self._reader(source, entry))
        except ModelError as error:
            self.unload()
            return f"cannot be used. {error}"
        if entry and not trial.fault and trial.seconds > PATIENCE_SECONDS:
            trial = replace(trial, fault=f"took {trial.seconds:.0f} s a look, and the limit is {PATIENCE_SECONDS}.")
        if trial.fault:
            self.unload()
        return self._noted(source, test, trial, lapses=is_endpoint(source))

    def _served_fault(self, reader: LargeReader, test: SelfTest) -> str:
        source = f"home server: {reader.name}"
        if trial := self._record.trial(_key(source, test)):
            return trial.fault
        try:
            return self._noted(source, test, test.run(reader), lapses=False)
        except ServerError:
            raise  # The settings let this work run only there.
        except ModelError as error:
            return f"cannot be used. {error}"

    def _noted(self, source: str, test: SelfTest, trial: Trial, *, lapses: bool) -> str:
        lapses_at = time.time() + RETRY_SECONDS if lapses else None
        self._record.note_trial(_key(source, test), replace(trial, lapses_at=lapses_at))
        return trial.fault

    def _reader(self, source: str, entry: Entry | None) -> LargeReader:
        sight = self._sight(source, entry)
        return self._kept(source, LargeReader(cache.identity(source), sight, partial(self._look, source, sight)))

    def _kept(self, place: str, reader: LargeReader) -> LargeReader:
        """The same object for every question, so that a context is found to be too small only once."""
        return self._known.setdefault((place, reader.name, reader.sight), reader)

    def _look(self, source: str, sight: Sight, pictures: Sequence[Picture], prompt: str, max_tokens: int) -> str:
        return self._looker(source, sight).look(pictures, prompt, max_tokens)

    def _sight(self, source: str, entry: Entry | None) -> Sight:
        if entry or is_endpoint(source):
            return entry.sight if entry else reader_table.ENDPOINT_SIGHT
        model = files.gguf_in(cache.location("vision", source, self._settings.cache_path))
        size = math.fsum(path.stat().st_size for path in (model, files.projector_beside(model)))
        return reader_table.sight_for_file(size / 1e9)

    def _looker(self, source: str, sight: Sight) -> Looker:
        if source == self._settings.vision:
            return self._vision()
        if source not in self._loaded:
            self._loaded = {source: open_looker(source, self._settings, reader_table.context_tokens(sight))}
        return self._loaded[source]


def measure_machine(settings: ModelSettings, record: Record) -> Machine:
    """The speed is measured once, so that a busy moment cannot change the pick."""
    found, spare = hardware.find_hardware(settings), hardware.memory_gigabytes() * _SPARE_PART
    if found.gigabytes:
        return Machine("this GPU", min(found.gigabytes, spare) if found.is_shared else found.gigabytes)
    if not (speed := record.speed(key := f"gigaflops on {settings.thread_count} threads")):
        record.note_speed(key, speed := hardware.measure_gigaflops(settings.thread_count))
    return Machine("this CPU", spare, speed)


def _key(source: str, test: SelfTest) -> str:
    return f"{cache.identity(source)}, test {test.version}"


def _standing(trial: Trial | None) -> str:
    return f"It passed its self-test, at {trial.seconds:.1f} s a look." if trial else "Its self-test is still to come."


def open_looker(source: str, settings: ModelSettings, context_tokens: int) -> Looker:
    if is_endpoint(source):
        from egoscout.models.endpoint import Endpoint

        return Endpoint(source, settings)
    from egoscout.models.llama_vision import LlamaLooker

    return LlamaLooker(files.gguf_in(cache.prepared("vision", source, settings.cache_path)), settings, context_tokens)
