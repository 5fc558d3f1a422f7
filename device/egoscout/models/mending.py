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
    """Prepares a model again if it is there and damaged. The old files stay until the new ones are ready."""
    if not (place := cache.location(role, source, settings.models.cache_path)).exists():
        return
    if not (damage := _damage(role, source, settings)):
        return
    if place == Path(source).expanduser():
        raise ModelError(f"{damage}. The settings name these very files, so copy or export them again.")
    log.warning("%s. Preparing the %s model again.", damage, role)
    cache.make(role, source, place, replace=True)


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
