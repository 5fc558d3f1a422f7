"""What a library already knows of a file's content: the recordings that it carries on, and what is forgotten in it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from egoscout.errors import UnreadableFileError
from egoscout.media.identity import Content, body_digest, fingerprint, read_content, sampled_fingerprint, sampled_part
from egoscout.media.probe import Probe, probe
from egoscout.search.originals import original
from egoscout.store.erasing import is_all_of, pinned_to
from egoscout.store.forgotten import hashed
from egoscout.store.library import Library
from egoscout.store.ranges import Hold
from egoscout.store.recordings import StoredRecording
from egoscout.store.versions import Version
from egoscout.time import Span, is_uncertain


@dataclass(frozen=True)
class Recognised:
    """`forebears` are the versions whose content the file holds, and `earlier` the recordings that it carries on."""

    path: Path
    facts: Probe
    version: Version
    forebears: list[Version]
    earlier: list[StoredRecording]
    grown_from: frozenset[int] = frozenset()
    """The ids of those earlier recordings whose sound and pictures it holds unchanged."""


def holder_of(library: Library, identity: str) -> StoredRecording | None:
    """The recording that a file with this fingerprint is a copy of."""
    if found := library.recordings.with_fingerprint(identity):
        return found
    # Format 2 knew a file by samples alone, which two recordings can share.
    sampled = library.recordings.with_fingerprint(sampled_part(identity))
    path = original(library, sampled) if sampled else None
    return sampled if not path or fingerprint(path) == identity else None


def is_forgotten_whole(library: Library, identity: str) -> bool:
    return any(Span() in library.forgotten.in_content(each) for each in (identity, sampled_part(identity)))


def recognise(library: Library, path: Path, identity: str, facts: Probe) -> Recognised:
    recordings, versions = library.recordings, library.versions
    nearby = [*recordings.under(path), *recordings.within(Span(facts.start, facts.start))]
    nearby = [each for each in dict.fromkeys(nearby) if each.kind == facts.kind]
    candidates = list(map(versions.current, nearby))
    if facts.kind != "photo":
        candidates += versions.with_hidden_parts(facts.kind)
        candidates += versions.that_may_have_grown_into(facts.kind, facts.start)
    content = read_content(path, facts.kind, {each.mark for each in candidates})
    version = _version(path, identity, content, facts.kind, facts.start, facts.duration, facts.time_source)

    forebears = [each for each in candidates if each.mark in content.begins_with and each.lives_on_in(version)]
    forebears += versions.with_mark(version)
    earlier = [each for forebear in forebears if (each := recordings.with_fingerprint(forebear.fingerprint))]
    previous = recordings.last_seen_at(path)
    earlier += [old for old in nearby if _has_grown(path, old) or (old == previous and _corrects(facts, old))]
    forebears += map(versions.current, earlier)
    others = [each for each in dict.fromkeys(forebears) if each.fingerprint != identity]
    alike = (old for old in earlier if versions.current(old).mark in content.begins_with)
    grown_from = frozenset(
        old.id for old in alike if facts.duration > old.duration and _holds_all_of(library, path, old)
    )
    return Recognised(path, facts, version, others, list(dict.fromkeys(earlier)), grown_from)


def recognise_file(library: Library, path: Path, zone: tzinfo) -> Recognised | None:
    """None for a file that cannot be read as a recording."""
    try:
        return recognise(library, path, fingerprint(path), probe(path, zone))
    except (UnreadableFileError, OSError):
        return None


def note_versions(library: Library, recordings: Iterable[StoredRecording]) -> None:
    """Format 2 kept no mark of a recording's content. This reads one from each original that is within reach."""
    for each in recordings:
        if not library.versions.current(each).mark and (path := original(library, each)):
            with suppress(UnreadableFileError, OSError):
                content = read_content(path, each.kind)
                timing = each.camera_start, each.duration, each.time_source
                version = _version(path, each.fingerprint, content, each.kind, *timing)
                with library.transaction():
                    if library.recordings.find(each.id):
                        library.versions.link(each.id, [version])


def forgotten_in(library: Library, found: Recognised) -> list[Span]:
    """The offsets that are forgotten for good."""
    version = found.version
    hidden = pinned_to(
        library, version, [*found.forebears, replace(version, fingerprint=sampled_part(version.fingerprint))]
    )
    hidden += [span.shifted(-found.facts.start) for span in library.forgotten.at_path(found.path)]
    hidden = [span for span in dict.fromkeys(hidden) if version.extent.overlaps(span)]
    return [Span()] if hidden and is_all_of(version, hidden) else hidden


def held_back_in(library: Library, found: Recognised) -> list[Hold]:
    """What a range holds back of this very file, or held back of the versions before it."""
    holds = library.ranges.holds(found.version.fingerprint)
    for forebear in found.forebears:
        for hold in library.ranges.holds(forebear.fingerprint):
            own = replace(hold, offsets=hold.offsets.within(forebear.extent))
            holds.append(own.shifted(forebear.shift_to(found.version)))
    return holds


def _version(
    path: Path, identity: str, content: Content, kind: str, start: float, duration: float, time_source: str
) -> Version:
    return Version(
        fingerprint=identity,
        kind=kind,
        mark=content.mark,
        is_plain=content.is_plain,
        name=hashed(path.name),
        start=start,
        duration=duration,
        is_dated=not is_uncertain(time_source),
    )


def _has_grown(path: Path, old: StoredRecording) -> bool:
    is_larger = 0 < old.size < path.stat().st_size
    return is_larger and sampled_fingerprint(path, old.size) == sampled_part(old.fingerprint)


def _holds_all_of(library: Library, path: Path, old: StoredRecording) -> bool:
    body = library.carrying.body(old.id)
    return body is not None and old.size < path.stat().st_size and body_digest(path, old.size) == body


def _corrects(facts: Probe, old: StoredRecording) -> bool:
    """Cameras reuse names once a card is wiped, and logs are rotated, so in any doubt it is another recording."""
    new, before = Span(facts.start, facts.start + facts.duration), old.span.shifted(-old.correction)
    starts_alike = abs(new.start - before.start) < 1e-3
    if old.kind == "subtitles":
        return starts_alike or new.overlaps(before)
    if old.kind == "timeline":
        return new.widened(60).contains(before)
    return starts_alike and new.length >= before.length - 1e-3 and not is_uncertain(old.time_source)
