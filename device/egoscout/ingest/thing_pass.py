"""The pass that looks for registered things."""

from egoscout.config import Settings
from egoscout.ingest.units import Pass
from egoscout.models.model_loader import Models
from egoscout.store.library import Library


def thing_pass(library: Library, models: Models, settings: Settings) -> Pass:
    return Pass("things", "Things", False, "things", "", lambda _: False, lambda *_: iter(()))
