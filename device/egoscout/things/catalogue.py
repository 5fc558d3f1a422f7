"""What `Memory.things` offers."""

from egoscout.config import Settings
from egoscout.models.model_loader import Models
from egoscout.store.library import Library


class Things:
    def __init__(self, library: Library, models: Models, settings: Settings) -> None:
        self._library, self._models, self._settings = library, models, settings
