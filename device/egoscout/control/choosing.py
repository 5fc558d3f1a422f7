"""Which recordings the owner means."""

import os
from collections.abc import Sequence
from pathlib import Path

from egoscout.errors import InputError
from egoscout.ingest.recognition import holder_of
from egoscout.media.identity import fingerprint
from egoscout.period import Period
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording, storable
from egoscout.time import Span


def choose(library: Library, paths: Sequence[Path], camera: str | None, period: Period) -> list[StoredRecording]:
    """Those that meet every condition given. A path is a file or folder, present or not, or a file's bare name."""
    chosen = library.recordings.during(period)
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


def spellings(library: Library, path: Path) -> list[Path]:
    """Each way in which the library may have written this place, since indexing does not follow links."""
    typed = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (keeps links)
    real = Path(os.path.realpath(typed))
    found = [typed, real]
    for folder in library.recordings.known_folders():
        if (target := Path(os.path.realpath(folder))) == folder:
            continue
        if target.is_relative_to(real):
            found.append(folder)
        elif real.is_relative_to(target):
            found.append(folder / real.relative_to(target))
    return list(dict.fromkeys(Path(storable(each)) for each in found))


def _named(library: Library, path: Path) -> list[StoredRecording]:
    recordings, places = library.recordings, spellings(library, path)
    if found := [each for place in places for each in recordings.under(place)]:
        return found
    if os.path.isfile(places[0]) and (copy := holder_of(library, fingerprint(places[0]))):  # noqa: PTH113 (never raises)
        return [copy]
    namesakes = [each for each in recordings.within(Span()) if Path(each.path).name.lower() == str(path).lower()]
    if len({each.path for each in namesakes}) > 1:
        raise InputError(f"{len(namesakes)} recordings are called {path}. Give the path that 'scout recordings' shows.")
    if not namesakes:
        raise InputError(f"The library has no recording from {path}. 'scout recordings' lists them.")
    return recordings.under(Path(namesakes[0].path))
