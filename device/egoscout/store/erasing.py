"""Taking forgotten parts out of every table. Call each of these in a transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egoscout.period import Period
from egoscout.store.people import OWNER, StoredPerson
from egoscout.store.recordings import StoredRecording
from egoscout.store.versions import Version
from egoscout.store.voices import StoredVoice
from egoscout.time import Span, is_uncertain

if TYPE_CHECKING:
    from egoscout.store.library import Library

Part = tuple[StoredRecording, Span]
"""Offsets in a recording."""

# Two readings of one file's length differ by a few frames.
SLIVER_SECONDS = 0.5


def is_all_of(version: Version, hidden: Iterable[Span]) -> bool:
    """Whether nothing worth keeping is left, where the hidden offsets come from another version."""
    left = version.extent.without(hidden)
    if version.kind in ("video", "audio") and len(left) == 1 and left[0].end == version.duration:
        return left[0].start > 0 and left[0].length < SLIVER_SECONDS
    return not left


def pinned_to(library: "Library", version: Version, alike: Iterable[Version]) -> list[Span]:
    """The offsets in a version that are forgotten in it, or in others with the same content."""
    pinned = library.forgotten.in_content
    carried = [other.carried_to(version, span) for other in alike for span in pinned(other.fingerprint)]
    return [*pinned(version.fingerprint), *(span for span in carried if span.length > 0)]


def reach(library: "Library", parts: Iterable[Part]) -> list[Part]:
    """The parts, and with them the same words and pictures in subtitles and in other versions of the recordings."""
    found = [(each, offsets) for each, offsets in parts if each.extent.overlaps(offsets)]
    known: dict[int, list[Span]] = defaultdict(list)
    for recording, offsets in found:
        known[recording.id].append(offsets.widened(1e-4))
    for recording, offsets in found:  # It grows as it is read.
        for other, theirs in _belonging(library, recording, offsets):
            if (
                theirs.length > 0
                and other.extent.overlaps(theirs)
                and theirs.within(other.extent).without(known[other.id])
            ):
                found.append((other, theirs))
                known[other.id].append(theirs.widened(1e-4))
    return found


def _belonging(library: "Library", recording: StoredRecording, offsets: Span) -> Iterator[Part]:
    is_whole = not recording.extent.without([offsets, *library.forgotten.offsets(recording.id)])
    for follower in library.recordings.followers(recording.id):
        yield follower, Span() if is_whole else offsets
    own = library.versions.current(recording)
    for shared in library.versions.of(recording.id):
        for key in library.versions.holders(shared.fingerprint):
            if key != recording.id:
                theirs = library.versions.current(other := library.recordings.get(key))
                carried = shared.carried_to(theirs, own.carried_to(shared, offsets))
                yield other, Span() if is_all_of(theirs, [carried]) else carried


def erase(library: "Library", parts: Iterable[Part]) -> None:
    """Forgets for good. A recording of which nothing is left leaves the library."""
    for stale, offsets in reach(library, parts):
        if recording := library.recordings.find(stale.id):
            pin(library, recording, offsets)
            if not recording.extent.without(library.forgotten.offsets(recording.id)):
                pin(library, recording, Span())
            remove_rows(library, recording, offsets)


def pin(library: "Library", recording: StoredRecording, offsets: Span) -> None:
    forgotten, own = library.forgotten, library.versions.current(recording)
    forgotten.pin(recording.fingerprint, offsets)
    for earlier in library.versions.of(recording.id):
        goes_with_it = offsets == Span() and library.versions.holders(earlier.fingerprint) == [recording.id]
        forgotten.pin(earlier.fingerprint, offsets if goes_with_it else own.carried_to(earlier, offsets))
    for path in {Path(recording.path), *library.recordings.places(recording.id)}:
        # A guessed time would hide whichever file comes next to that path.
        if not (own.mark and is_uncertain(recording.time_source) and recording.follows is None):
            forgotten.pin_at_path(path, offsets.within(recording.extent).shifted(recording.camera_start))
        if recording.kind in ("video", "audio"):
            forgotten.pin_in_subtitles_of(path, offsets)


def remove_rows(library: "Library", recording: StoredRecording, offsets: Span) -> None:
    library.note_erasing()
    if not recording.extent.without(library.forgotten.offsets(recording.id)):
        library.answers.erase(library.answers.drawn_from(recording, Span()))
        library.recordings.remove(recording.id)
        return
    library.answers.erase(library.answers.drawn_from(recording, offsets))
    library.texts.erase(recording.id, offsets)
    library.spoken.erase(recording.id, offsets)
    library.voices.erase(recording.id, offsets)
    library.voices.drop_silent(recording.id)
    library.vectors.erase_frames(recording.id, offsets.within(recording.extent.widened(1)))
    library.thumbnails.erase(recording.id, offsets)
    library.things.erase(recording.id, offsets)


def erase_person(library: "Library", person: StoredPerson) -> None:
    """Their name and the sound of their voices go, with each answer that may name them. What they said stays."""
    voices = library.voices.of_person(person.id)
    for voice in voices:
        for version in library.versions.of(voice.recording_id):
            library.voices.note_forgotten(voice.id, version.fingerprint)
    if person.name != OWNER:
        library.answers.erase(library.answers.naming(person.name))
    _erase_voices(library, voices)
    library.people.remove(person)
    library.note_erasing()


def _erase_voices(library: "Library", voices: Sequence[StoredVoice]) -> None:
    for recording_id in {voice.recording_id for voice in voices if voice.person_id}:
        library.answers.erase(library.answers.drawn_from(library.recordings.get(recording_id), Span()))
    for voice in voices:
        library.voices.assign(voice.id, None, "forgotten")
    library.spoken.rename(voice.id for voice in voices)


def place(
    library: "Library", recording: StoredRecording, start: float, utc_offset: int, time_source: str, correction: float
) -> None:
    """Moves a recording and its subtitles, and erases what lands in a forgotten range."""
    for each in (recording, *library.recordings.followers(recording.id)):
        if each.start != start:
            library.answers.erase(library.answers.drawn_from(each, Span()))  # They state the old times.
            library.note_change()
        library.recordings.set_time(each.id, start, utc_offset, time_source, correction)
    moved = filter(None, [library.recordings.find(recording.id), *library.recordings.followers(recording.id)])
    erase(library, [part for each in moved for part in newly_in_ranges(library, each)])


def newly_in_ranges(library: "Library", recording: StoredRecording) -> list[Part]:
    """What is still kept of a recording, but lies in a forgotten range at the time that it is given."""
    kept = recording.extent.without(library.forgotten.offsets(recording.id))
    holds = library.ranges.holds_due(recording)
    return [(recording, hold.offsets) for hold in holds if any(map(hold.offsets.overlaps, kept))]


def apply_the_record(library: "Library") -> None:
    """Erases all that the record calls forgotten, after it has been merged with a later one."""
    forgotten, versions = library.forgotten, library.versions
    for fingerprint in library.ranges.release_lifted():
        library.recordings.redo_passes(fingerprint)
    for stale in library.recordings.within(Span()):
        if not (recording := library.recordings.find(stale.id)):
            continue
        own, places = versions.current(recording), library.recordings.places(recording.id)
        hidden = pinned_to(library, own, [*versions.of(recording.id), *versions.with_mark(own)])
        hidden += [span.shifted(-recording.camera_start) for path in places for span in forgotten.at_path(path)]
        if is_all_of(own, hidden) or any(forgotten.was_cleared(*place) for place in places.items()):
            hidden = [Span()]
        erase(library, [(recording, span) for span in dict.fromkeys(hidden)])
    for recording in library.recordings.within(Span()):
        for hold in library.ranges.holds_due(recording):
            if library.recordings.find(recording.id):
                library.ranges.hold_back(recording.fingerprint, [hold])
                remove_rows(library, recording, hold.offsets)
    for person in library.people.forgotten_elsewhere():
        erase_person(library, person)
    _erase_voices(library, library.voices.forgotten_elsewhere())
    library.things.drop_forgotten()
    library.answers.erase(library.answers.erased_elsewhere())
    for at, period in library.ranges.ever_forgotten():
        library.answers.erase(library.answers.asked_in(period) & library.answers.asked_in(Period(Span(end=at))))
    library.note_erasing()
