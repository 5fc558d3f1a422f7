"""A library's text, as the lines of a timeline."""

import json
from collections.abc import Iterator

from egoscout.media.timeline import ORIGINS
from egoscout.period import Period
from egoscout.store.library import Library
from egoscout.text import CONTROL_CHARACTERS


def timeline_lines(library: Library, period: Period) -> Iterator[str]:
    for recording in library.recordings.during(period):
        for line in (
            line for part in recording.offsets_in(period) for line in library.texts.of_recording(recording, part)
        ):
            record = {
                "start": recording.local_time(line.start).isoformat(),
                "end": recording.local_time(line.end).isoformat(),
                "kind": "caption" if line.kind in ORIGINS else line.kind,
                "text": line.text,
                "speaker": line.label,
                "origin": line.kind if line.kind in ORIGINS else None,
            }
            text = json.dumps({key: value for key, value in record.items() if value}, ensure_ascii=False)
            # Escaped, they read back the same and cannot drive a terminal.
            yield CONTROL_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
