"""The library that a wearer is scored on. Those made here are kept in the user's cache, so a stopped run resumes."""

import hashlib
import logging
import shutil
from importlib.metadata import version
from pathlib import Path

import platformdirs

from egoscout.config import Settings
from egoscout.errors import InputError
from egoscout.evaluation.caching import SharedModels
from egoscout.evaluation.wearers import Wearer
from egoscout.memory import Memory
from egoscout.models.model_loader import Models

log = logging.getLogger(__name__)

_MADE_FROM = "made-from.txt"


class Libraries:
    """Opens each wearer's library on the same loaded models. `failed` are the files that could not be indexed."""

    def __init__(self, settings: Settings, *, all_passes: bool) -> None:
        # The user's own retention would leave out any recording that is older than it.
        self._settings = settings.model_copy(update={"index": settings.index.model_copy(update={"keep_days": 0})})
        self._all_passes = all_passes
        self._models: Models | None = None
        self.failed: list[str] = []

    def open(self, wearer: Wearer) -> Memory:
        folder = self._folder(wearer)
        memory = Memory(folder, self._settings.model_copy(update={"library": str(folder)}), self._models)
        self._models = memory.models
        return memory

    def prepare(self, wearer: Wearer) -> None:
        """Indexes what is not indexed yet. A folder that is a library already is only checked."""
        if wearer.files:
            log.warning("Keeping the library for %s in %s", wearer.name, self._folder(wearer))
            _clear_if_stale(self._folder(wearer), wearer)
        with self.open(wearer) as memory, memory.library.guarded():
            if wearer.files:
                # The indexer unloads each model after its pass, but the next wearer needs it too.
                memory.models = SharedModels(memory.settings, memory.models)
                self.failed += memory.index(wearer.files, quick=not self._all_passes, progress=True).failed
            if memory.library.recordings.is_empty():
                advice = "Mend the files named above" if wearer.files else "Run 'scout index' with it as --library"
                raise InputError(f"The library for {wearer.folder} is empty. {advice}.")

    def _folder(self, wearer: Wearer) -> Path:
        """Settings that would index differently get another library, so that no run scores another's work."""
        if not wearer.files:
            return wearer.folder
        settings, models = self._settings, self._settings.models
        made_with = (settings.zone, settings.index, models.image, models.text, models.speech)
        later_passes = models.vision if self._all_passes else None
        name = f"{wearer.name[:40]}-{_digest((wearer.folder, made_with, later_passes))[:12]}"
        return platformdirs.user_cache_path("egoscout") / "evaluation" / name


def _clear_if_stale(folder: Path, wearer: Wearer) -> None:
    """Indexing again would not do: a library keeps the lines of a file that was deleted or cut short."""
    states = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in wearer.files if file.exists()]
    made_from, note = _digest((version("egoscout"), states)), folder / _MADE_FROM
    if note.is_file() and note.read_bytes() == made_from.encode():
        return
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700, parents=True)
    note.write_bytes(made_from.encode())


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
