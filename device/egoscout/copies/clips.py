"""Choosing the footage for a clip, which may cross files and leaves out what was forgotten."""

from collections.abc import Sequence
from pathlib import Path

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.clip import Piece, write_clip
from egoscout.outputs import new_file
from egoscout.search.originals import original
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span

MAX_CLIP_SECONDS = 600


def cut_clip(library: Library, candidates: Sequence[StoredRecording], span: Span, out: Path) -> Path:
    """Where two cameras ran at once, the one that shows the middle of the span is followed."""
    if not 0 < span.length <= MAX_CLIP_SECONDS:
        raise InputError(f"A clip lasts more than 0 and at most {MAX_CLIP_SECONDS} seconds. Change --seconds.")
    recorded = [each for each in candidates if each.kind == "video"] or [r for r in candidates if r.kind == "audio"]
    recorded.sort(key=lambda each: max(each.start - span.middle, span.middle - each.span.end, 0))
    parts: dict[Span, Piece] = {}
    offline = []
    for each in recorded:
        free = [part for shown in library.forgotten.visible(each, span) for part in shown.without(parts) if part.length]
        if path := original(library, each):
            for part in free:
                parts[part] = Piece(path, each.in_file(part.shifted(-each.start)), each.kind == "video", each.has_sound)
        elif free:
            offline.append(each.path)
    if offline and not parts:
        raise InputError(f"The original {offline[0]} is offline. Connect its disk, or index it where it now is.")
    if not parts:
        raise InputError("No video or sound is kept from that time. 'scout recordings' lists what there is.")
    try:
        with new_file(out) as partial:
            write_clip([parts[part] for part in sorted(parts)], partial)
    except UnreadableFileError as error:
        raise InputError(f"Cannot cut the original: {error}.") from error
    return out
