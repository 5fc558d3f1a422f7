"""Which recordings the owner means."""

from collections.abc import Sequence
from pathlib import Path

from egoscout.errors import InputError
from egoscout.media.probe import fingerprint
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording, storable
from egoscout.time import Span


def choose(library: Library, paths: Sequence[Path], camera: str | None, span: Span) -> list[StoredRecording]:
    """Those that meet every condition given. A path is a file or folder, present or not, or a file's bare name."""
    chosen = library.recordings.within(span)
    if paths:
        named = {each.id for path in paths for each in _named(library, path)}
        chosen = [each for each in chosen if each.id in named]
    if camera is not None:
        cameras = {each.camera for each in library.recordings.within(Span()) if each.camera}
        wanted = " ".join(camera.lower().split())
        alike = [name for name in cameras if name.lower() == wanted] or [n for n in cameras if wanted in n.lower()]
        if len(alike) != 1 or not wanted:
            known = ", ".join(sorted(alike or cameras)) or "none"
            raise InputError(f"'{camera}' does not name one camera. The library has: {known}.")
        chosen = [each for each in chosen if each.camera == alike[0]]
    return chosen


def _named(library: Library, path: Path) -> list[StoredRecording]:
    recordings, place = library.recordings, Path(storable(path.expanduser().resolve()))
    typed = Path(storable(path.expanduser().absolute()))
    if found := recordings.under(typed) or recordings.under(place):
        return found
    if place.is_file() and (copy := recordings.with_fingerprint(fingerprint(place))):
        return [copy]
    everything = recordings.within(Span())
    found = [each for each in everything if Path(each.path).is_relative_to(place)]
    namesakes = [each for each in everything if Path(each.path).name.lower() == str(path).lower()]
    if not found and len(namesakes) > 1:
        raise InputError(f"{len(namesakes)} recordings are called {path}. Give the path that 'scout recordings' shows.")
    if not (found or namesakes):
        raise InputError(f"The library has no recording from {path}. 'scout recordings' lists them.")
    return found or namesakes
