"""Finding out whether a prepared model is damaged, and making it again."""

import logging
from pathlib import Path

from egoscout.config import Settings
from egoscout.errors import ModelError
from egoscout.models import cache, checksums, files
from egoscout.models.files import Role
from egoscout.models.model_loader import Models
from egoscout.models.trials import try_out

log = logging.getLogger(__name__)


def mend(role: Role, source: str, settings: Settings) -> None:
    """Prepares a model again if it is damaged or outdated. The old files stay until the new ones are ready."""
    if not (place := cache.location(role, source, settings.models.cache_path)).exists():
        return
    is_named = place == Path(source).expanduser()
    if not (damage := _damage(role, source, settings)):
        if role == "image" and not is_named and files.read_manifest(place).get("revision", 1) < files.IMAGE_REVISION:
            _renew(source, place)
        return
    if is_named:
        raise ModelError(f"{damage}. The settings name these very files, so copy or export them again.")
    log.warning("%s. Preparing the %s model again.", damage, role)
    cache.make(role, source, place, replace=True)


def _renew(source: str, place: Path) -> None:
    log.warning("The image model was prepared by an earlier release. Preparing it again, so that indexing is faster.")
    try:
        cache.make("image", source, place, replace=True)
    except ModelError as error:
        log.warning("%s The earlier one still works, and stays.", error)


def _damage(role: Role, source: str, settings: Settings) -> str:
    place = cache.location(role, source, settings.models.cache_path)
    if not files.runs_as_it_is(role, place):
        return f"{place} has no {files.MANIFEST}"
    if file := checksums.damaged_file(place, read_all=True):
        return f"{file} is damaged or missing"
    if checksums.has_checksums(place):
        return ""
    # Only a trial can tell. It runs on the CPU, so that an accelerator's fault is not taken for damage.
    on_cpu = settings.models.model_copy(update={role: source, "provider": "cpu", "gpu_layers": 0})
    try:
        try_out(role, getattr(Models(settings.model_copy(update={"models": on_cpu})), role))
    except ModelError as error:
        return str(error).rpartition(". ")[0] or str(error)  # Without the advice that ends it.
    return ""
