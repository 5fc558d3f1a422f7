"""Adding a recording, less what is forgotten in it, in place of its earlier versions. Call these in a transaction."""

from dataclasses import asdict, replace

from egoscout.errors import HeldBackError, LeftOutError
from egoscout.ingest.following import attach
from egoscout.ingest.growing import carry_over
from egoscout.ingest.recognition import Recognised, forgotten_in, held_back_in, holder_of
from egoscout.media.start_time import RETIME_ADVICE
from egoscout.media.subtitles import subtitled_stems
from egoscout.store import erasing
from egoscout.store.library import Library
from egoscout.store.ranges import Hold
from egoscout.store.recordings import StoredRecording
from egoscout.time import Span, is_uncertain

FORGOTTEN = "it has been forgotten"

Owner = StoredRecording | Recognised | None
"""The video or sound that subtitles belong to, whether or not it is in the library."""


def admit(library: Library, found: Recognised, size: int, owner: Owner) -> StoredRecording | LeftOutError:
    """A refusal is returned, so that the transaction keeps what was noted about it."""
    earlier = [each for old in found.earlier if (each := library.recordings.find(old.id))]
    if isinstance(owner, StoredRecording) and not library.recordings.find(owner.id):
        return LeftOutError(FORGOTTEN)
    draft = _timed(_draft(found, size), earlier, owner)
    version = replace(found.version, start=draft.camera_start, is_dated=not is_uncertain(draft.time_source))
    forgotten, holds = _hidden_by_owner(library, found, owner)
    forgotten += forgotten_in(library, found)
    holds += [*held_back_in(library, found), *library.ranges.holds_due(draft)]

    if not draft.extent.without(forgotten):
        library.versions.add(version)
        library.forgotten.pin(draft.fingerprint, Span())
        return LeftOutError(FORGOTTEN)
    library.ranges.hold_back(draft.fingerprint, holds)
    if not draft.extent.without([*forgotten, *(hold.offsets for hold in holds)]):
        library.versions.add(version)
        library.ranges.note_skipped(found.path, draft.fingerprint)
        return HeldBackError(FORGOTTEN)

    recording = library.recordings.add(**{name: value for name, value in asdict(draft).items() if name != "id"})
    library.recordings.add_remarks(recording.id, found.facts.remarks)
    if not is_uncertain(recording.time_source):
        library.recordings.drop_remarks_ending(recording.id, RETIME_ADVICE)
    library.versions.link(recording.id, [version])
    for offsets in filter(recording.extent.overlaps, forgotten):
        erasing.pin(library, recording, offsets)
    inherited = [version for old in earlier for version in library.versions.of(old.id)]
    library.versions.link(recording.id, [*found.forebears, *inherited])
    for old in earlier:
        library.versions.link(old.id, [library.versions.current(old)])
    return recording


def replace_earlier(library: Library, found: Recognised, new: StoredRecording) -> None:
    """An earlier version stays if a file still holds it, or if it has more than the new one."""
    recordings = library.recordings
    for old in filter(None, (recordings.find(each.id) for each in found.earlier)):
        is_cut_short = old.kind in ("video", "audio") and new.duration < old.duration - erasing.SLIVER_SECONDS
        if old.id == new.id or is_cut_short or recordings.unchanged_path(old.id):
            continue
        shift = library.versions.current(old).shift_to(library.versions.current(new))
        if abs(old.start - new.start - shift) < 1e-3:
            library.answers.hand_over(old, new)
        else:
            library.answers.erase(library.answers.drawn_from(old, Span()))  # They state the old times.
            library.note_change()
        if not shift:
            carry_over(library, old, new, has_only_grown=old.id in found.grown_from)
        library.voices.hand_over(old.id, new.id)
        library.spoken.hand_over(old.id, new.id, shift)
        for hidden in [*library.forgotten.offsets(new.id), *Span().without([new.extent.widened(1)])]:
            library.spoken.erase(new.id, hidden)
            library.voices.erase(new.id, hidden)
        library.things.hand_over(old, new)
        recordings.inherit_places(new.id, old.id)
        for subtitles in recordings.followers(old.id):
            attach(library, subtitles, new)
        recordings.remove(old.id)


def _draft(found: Recognised, size: int) -> StoredRecording:
    facts = {name: value for name, value in asdict(found.facts).items() if name != "remarks"}
    return StoredRecording(id=0, fingerprint=found.version.fingerprint, path=str(found.path), size=size, **facts)


def _timed(draft: StoredRecording, earlier: list[StoredRecording], owner: Owner) -> StoredRecording:
    """Subtitles keep to their video's clock, and a new version to what was known of the old one's."""
    if isinstance(owner, StoredRecording):
        return replace(_on_clock_of(owner, draft), follows=owner.id)
    if not (old := max(earlier, key=lambda each: each.time_source == "user", default=None)):
        return draft
    if draft.kind == "timeline":
        is_corrected = old.time_source == "user"
        return replace(_on_clock_of(old, draft), start=draft.start + old.correction) if is_corrected else draft
    # A time that the file now states differently has been mended there, and needs no correction.
    is_still_wrong = old.time_source == "user" and abs(draft.start - old.camera_start) < 1
    return _on_clock_of(old, draft) if is_still_wrong or is_uncertain(draft.time_source) else draft


def _on_clock_of(other: StoredRecording, draft: StoredRecording) -> StoredRecording:
    return replace(
        draft,
        start=other.start,
        correction=other.correction,
        utc_offset=other.utc_offset,
        time_source=other.time_source,
        clock_changes=other.clock_changes,
    )


def _hidden_by_owner(library: Library, found: Recognised, owner: Owner) -> tuple[list[Span], list[Hold]]:
    if isinstance(owner, Recognised) and (arrived := holder_of(library, owner.version.fingerprint)):
        owner = arrived
    if isinstance(owner, StoredRecording):
        return library.forgotten.in_content(owner.fingerprint), library.ranges.holds(owner.fingerprint)
    if owner:
        return forgotten_in(library, owner), held_back_in(library, owner)
    is_orphan = found.facts.kind == "subtitles"
    return library.forgotten.in_subtitles_of(subtitled_stems(found.path)) if is_orphan else [], []
