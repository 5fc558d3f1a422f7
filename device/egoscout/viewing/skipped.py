"""What forgotten ranges keep out of the library, and go on keeping out."""

import time
from contextlib import suppress
from datetime import datetime, tzinfo

from egoscout.store.forgotten import hashed
from egoscout.store.library import Library
from egoscout.store.recordings import storable
from egoscout.time import Span, at_offset, merged, offset_of


def skipped_files(library: Library) -> dict[str, str]:
    """Each file that arrived in a forgotten range and is still there, with how much of it is left out."""
    skipped: dict[str, str] = {}
    for folder, names in library.ranges.skipped().items():
        with suppress(OSError):
            skipped |= {storable(file): "all of it" for file in folder.iterdir() if hashed(file.name) in names}
    for fingerprint in library.ranges.held_fingerprints():
        if recording := library.recordings.with_fingerprint(fingerprint):
            held = merged(hold.offsets.within(recording.extent) for hold in library.ranges.holds(fingerprint))
            erased = library.forgotten.in_content(fingerprint)
            if seconds := sum(part.length for span in held for part in span.without(erased)):
                skipped[recording.path] = f"{seconds:.0f} s of it"
    return dict(sorted(skipped.items()))


def forgotten_ahead(library: Library, zone: tzinfo) -> list[tuple[datetime, datetime]]:
    """The parts of forgotten ranges that are yet to come."""
    ahead, utc_offset = Span(start=time.time()), offset_of(datetime.now(zone))
    spans = (span.within(ahead) for span in library.ranges.on_clock(utc_offset))
    return [
        (at_offset(int(span.start), utc_offset), at_offset(span.end, utc_offset)) for span in spans if span.length > 0
    ]
