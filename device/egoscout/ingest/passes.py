"""The passes over a recording. Each yields small units of work, which the indexer commits one at a time."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from egoscout.arrays import Picture
from egoscout.config import Settings
from egoscout.ingest.frame_passes import DenserFrames, FirstFrames
from egoscout.ingest.frames import FrameSource, stored_frames
from egoscout.ingest.selection import distinct_scenes
from egoscout.ingest.speech_pass import SpeechPass
from egoscout.ingest.thing_pass import thing_pass
from egoscout.ingest.units import UNIT_SECONDS, Pass, Unit, unit_spans
from egoscout.ingest.voice_pass import tell_voices_apart
from egoscout.media import pictures
from egoscout.media.subtitles import read_subtitles
from egoscout.media.timeline import KINDS, ORIGINS, read_timeline
from egoscout.models.model_loader import Models
from egoscout.models.offload.remote import Made
from egoscout.models.offload.wire import ServedRole
from egoscout.store.library import Library
from egoscout.store.recordings import PassPlan, StoredRecording
from egoscout.store.texts import Row
from egoscout.time import Span

log = logging.getLogger(__name__)

TEXT_UNIT_SECONDS = 1800
CAPTION_SIDE = 512
CAPTION_PROMPT = "Describe this image in one sentence."
CAPTION_TOKENS = 40
READING_SIDE = 1024
READER_NAME = "rapidocr"


@dataclass(frozen=True)
class Revision:
    """A pass whose lines a better model can write again. `begin` gives where to start so as to redo a line."""

    role: ServedRole
    kind: str
    begin: Callable[[float], float]


REVISIONS = {
    "captions": Revision("vision", "scene", lambda offset: offset // UNIT_SECONDS * UNIT_SECONDS),
    # Two models do not agree exactly on when a sentence starts.
    "speech": Revision("speech", "speech", lambda offset: offset - 0.5),
}


@dataclass(frozen=True)
class _SceneJob:
    """How a pass turns one frame of each distinct scene into a line of text.

    If it `may_find_nothing`, no text is a result. Otherwise it is a failure, and the scene keeps the line it had.
    """

    kind: str
    per_minute: int
    side: int
    describe: Callable[[Picture], Made[str]]
    may_find_nothing: bool = False


class Passes:
    def __init__(self, library: Library, models: Models, settings: Settings, *, on_server: bool = False) -> None:
        self._heavy = models.on_server if on_server else models.for_backlog
        self._library, self._models, self._zone, self._settings = library, models, settings.zone, settings.index
        every, dense = self._settings.first_pass_seconds, self._settings.dense_frames_per_minute
        captions, language = self._settings.captions_per_minute, self._settings.language
        readings, proxy = self._settings.readings_per_minute, self._settings.proxy_side
        self._source = FrameSource(library, settings.index)
        first = FirstFrames(library, models, self._heavy, settings)
        denser = DenserFrames(library, models, self._heavy, settings)
        speech = SpeechPass(library, models, self._heavy, settings.models.thread_count)
        self._plans: dict[str, PassPlan] = {}
        self.in_order = (
            Pass("text", "Text", True, None, "", lambda r: r.kind in ("timeline", "subtitles"), self._text),
            Pass(
                "frames", "Frames", True, "image", str(every), lambda r: r.has_pictures, first.run, expect=first.expect
            ),
            Pass(
                "speech",
                "Speech",
                True,
                "speech",
                language,
                lambda r: r.has_sound,
                speech.run,
                expect=speech.expect,
            ),
            Pass(
                "voices",
                "Voices",
                False,
                "voices",
                "",
                lambda r: settings.index.voices and r.has_sound,
                partial(tell_voices_apart, library, models),
                is_optional=True,
            ),
            Pass(
                "dense",
                "Denser frames",
                False,
                "image",
                str(dense),
                lambda r: dense > 0 and r.kind == "video",
                denser.run,
                expect=denser.expect,
            ),
            thing_pass(library, models, settings),
            Pass("proxy", "Proxies", False, None, str(proxy), lambda r: proxy > 0 and r.has_pictures, self._proxy),
            Pass(
                "signs",
                "Writing in view",
                False,
                None,
                str(readings),
                lambda r: readings > 0 and r.has_pictures,
                self._signs,
            ),
            Pass(
                "captions",
                "Captions",
                False,
                "vision",
                str(captions),
                lambda r: captions > 0 and r.has_pictures,
                self._captions,
            ),
        )

    def plan(self, recording: StoredRecording) -> list[PassPlan]:
        return [self.plan_of(each) for each in self.in_order if each.applies_to(recording)]

    def plan_of(self, each: Pass) -> PassPlan:
        if each.name not in self._plans:
            model = self._models.identity(each.role) if each.role else ""
            self._plans[each.name] = PassPlan(each.name, each.is_first, model, each.options)
        return self._plans[each.name]

    def _text(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        lines = read_timeline(path, self._zone)[0] if recording.kind == "timeline" else read_subtitles(path)
        zero = lines[0].start if recording.kind == "timeline" else 0
        rows = [(line.start - zero, line.end - zero, line.kind, line.text, line.speaker) for line in lines]
        by_unit = {index: list(group) for index, group in groupby(rows, lambda row: row[0] // TEXT_UNIT_SECONDS)}
        # An earlier version of the file may have left lines where this one has none.
        stored = {minute * 60 // TEXT_UNIT_SECONDS for minute in self._library.texts.minutes_with_text(recording.id)}
        for index in sorted({*by_unit, *stored}):
            span = Span(index * TEXT_UNIT_SECONDS, (index + 1) * TEXT_UNIT_SECONDS)
            if span.end > resume:
                store = partial(self._store_text, recording.id, span, by_unit.get(index, []))
                # A line may start at the recording's very end, so only the closing unit finishes the pass.
                yield Unit(min(span.end, math.nextafter(recording.duration, -1)), store)
        yield Unit(recording.duration, lambda: None)

    def _store_text(self, recording_id: int, span: Span, rows: list[Row]) -> None:
        for changed, own in self._library.texts.differences(recording_id, span, rows):
            self._library.texts.replace(recording_id, changed, KINDS + ORIGINS, own, None)
            self._library.spoken.correct_again(recording_id, changed)

    def _proxy(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        side = self._settings.proxy_side
        for span in unit_spans(recording, resume, UNIT_SECONDS):
            frames = (
                f for f in self._source.sample(recording, path, span, 1, side) if not pictures.is_blank(f.picture)
            )
            images = {frame.offset: pictures.thumbnail(frame.picture, side) for frame in frames}
            yield Unit(span.end, partial(self._library.thumbnails.add, recording.id, images))

    def _captions(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        def caption(picture: Picture) -> Made[str]:
            return self._heavy.describe(picture, CAPTION_PROMPT, CAPTION_TOKENS)

        job = _SceneJob("scene", self._settings.captions_per_minute, CAPTION_SIDE, caption)
        return self._each_scene(recording, path, resume, job)

    def _signs(self, recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        def read(picture: Picture) -> Made[str]:
            return Made(" / ".join(self._models.signs.read(picture)), READER_NAME)

        job = _SceneJob("sign", self._settings.readings_per_minute, READING_SIDE, read, may_find_nothing=True)
        return self._each_scene(recording, path, resume, job)

    def _each_scene(self, recording: StoredRecording, path: Path, resume: float, job: _SceneJob) -> Iterator[Unit]:
        for span in unit_spans(recording, resume, UNIT_SECONDS):
            budget = max(1, round(job.per_minute * span.length / 60))
            around = Span(span.start - UNIT_SECONDS, span.end)
            stored = stored_frames(self._library, self._models.identity("image"), recording, around)
            offsets = stored.starts - recording.start
            earlier = self._library.texts.within(
                Span(span.start - UNIT_SECONDS, span.start - 1e-3).shifted(recording.start)
            )
            described = [line.start for line in earlier if line.kind == job.kind and line.recording_id == recording.id]
            covered = stored.vectors[[any(abs(start - at) < 1e-3 for at in described) for start in stored.starts]]
            own = offsets >= span.start - 1e-4
            chosen = offsets[own][distinct_scenes(stored.vectors[own], covered, budget)].tolist()
            frames = self._source.exact(recording, path, chosen, job.side)
            said = {frame.offset: job.describe(frame.picture) for frame in frames}
            whole = Span(span.start, max(span.end, 1))
            if job.may_find_nothing:
                kept = []
            elif not own.any() or (chosen and not frames):
                kept = [whole]
            elif kept := _undescribed(whole, said):
                log.warning("The model gave no caption for %d of the scenes of %s.", len(kept), path)
            yield Unit(span.end, partial(self._store_scenes, recording, job.kind, whole.without(kept), said))

    def _store_scenes(
        self, recording: StoredRecording, kind: str, replaced: Sequence[Span], said: dict[float, Made[str]]
    ) -> None:
        waiting = {offset: made for offset, made in said.items() if made.value.strip()}
        for span in replaced:
            own = {at: waiting.pop(at) for at in list(waiting) if at < span.end or span == replaced[-1]}
            rows = [(offset, offset, kind, " ".join(made.value.split()), None) for offset, made in own.items()]
            self._library.texts.replace(recording.id, span, (kind,), rows, [made.model for made in own.values()])


def _undescribed(whole: Span, said: dict[float, Made[str]]) -> list[Span]:
    """For each frame that got no text, the time until the next frame."""
    offsets = sorted(said)
    edges = [whole.start, *offsets[1:], whole.end]
    return [Span(*edges[index : index + 2]) for index, offset in enumerate(offsets) if not said[offset].value.strip()]
