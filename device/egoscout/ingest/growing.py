"""Keeping the work that was done on a file which has since grown, so that only its new part costs anything."""

from egoscout.ingest.units import UNIT_SECONDS
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, merged

# A file that is still being written ends in the middle of a picture or a word.
UNSURE_SECONDS = 2
_HEARING = ("speech", "voices")


def carry_over(library: Library, old: StoredRecording, new: StoredRecording, *, has_only_grown: bool) -> None:
    """Moves what still holds from a recording to the version that replaces it at the same offsets. Use a transaction.

    Text is always moved, since its pass compares each line with the file. Sound and pictures cannot be compared.
    """
    is_text = new.kind in ("timeline", "subtitles")
    if (old.kind, old.speed, old.has_sound) != (new.kind, new.speed, new.has_sound) or not (is_text or has_only_grown):
        return
    if _hidden(library, old, old.extent) != _hidden(library, new, old.extent) or library.carrying.has_work(new.id):
        return
    library.carrying.move_work(old.id, new.id)
    if is_text:
        for beyond in Span().without([new.extent]):
            library.texts.erase(new.id, beyond)
        return
    # Damage is read again: it may have been only the file's unfinished end, and if not, must be noted again.
    whole_until = min(old.duration, new.duration, library.carrying.undamaged_until(old.id))
    cut = max(whole_until - UNSURE_SECONDS, 0) // UNIT_SECONDS * UNIT_SECONDS
    running_on = [line.start for line in library.spoken.starting_in(new.id, Span(0, cut)) if line.end > cut]
    library.carrying.copy_progress(old.id, new.id, cut)
    for name in _HEARING:
        library.recordings.rewind_pass(new.id, name, min(running_on, default=cut))
    # The passes write over the rest, but would choose other frames than these.
    library.vectors.erase_frames(new.id, Span(cut, old.duration + 1))
    library.thumbnails.erase(new.id, Span(cut))


def _hidden(library: Library, recording: StoredRecording, extent: Span) -> list[Span]:
    return merged(span.within(extent) for span in library.forgotten.offsets(recording.id) if span.overlaps(extent))
