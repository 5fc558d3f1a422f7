"""The pass that parts frames into regions, once any thing is registered. `thing_search.py` seeks things in them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from egoscout.config import Settings
from egoscout.ingest.frames import FrameSource
from egoscout.ingest.units import UNIT_SECONDS, Pass, Unit, unit_spans
from egoscout.media import pictures
from egoscout.models.model_loader import Models
from egoscout.spotting.regions import regions_of
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.regions import PASS_NAME
from egoscout.time import Span

FRAME_SIDE = 512


def thing_pass(library: Library, models: Models, settings: Settings) -> Pass:
    source, per_minute = FrameSource(library, settings.index), settings.index.thing_frames_per_minute

    def run(recording: StoredRecording, path: Path, resume: float) -> Iterator[Unit]:
        for span in unit_spans(recording, resume, UNIT_SECONDS):
            frames = source.sample(recording, path, span, 60 / per_minute, FRAME_SIDE)
            made = {
                frame.offset: regions_of(frame.picture, models.things).packed()
                for frame in frames
                if not pictures.is_blank(frame.picture)
            }
            offsets = span if span.end < recording.duration else Span(span.start)
            replace = library.things.regions.replace
            yield Unit(span.end, partial(replace, recording.id, models.identity("things"), offsets, made))

    def applies_to(recording: StoredRecording) -> bool:
        return recording.has_pictures and library.things.any()

    return Pass(PASS_NAME, "Things", False, "things", str(per_minute), applies_to, run)
