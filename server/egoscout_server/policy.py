"""The device's GGUF policy, as the server runs it."""

from pathlib import Path

from egoscout.config import ModelSettings
from egoscout.models.llama import LlamaEngine, LlamaGenerator


class ServedPolicy(LlamaGenerator):
    def forget(self) -> None:
        engine = self.engine
        assert isinstance(engine, LlamaEngine)
        engine.clear()


class WritingPolicy(ServedPolicy):
    """A general model that is large enough to get all the tools and write the answer."""

    CONTEXT_TOKENS = LlamaGenerator.FULL_CONTEXT_TOKENS

    def __init__(self, path: Path, settings: ModelSettings) -> None:
        super().__init__(path, settings)
        self.style = self.style or "full"
