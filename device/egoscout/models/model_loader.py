"""The model for each role, loaded when first used."""

from functools import cached_property
from pathlib import Path

from egoscout.config import Settings, is_endpoint
from egoscout.errors import InputError
from egoscout.models import cache, checksums, reader_table
from egoscout.models.files import CTRANSLATE_WEIGHTS, Role
from egoscout.models.interfaces import (
    Generator,
    ImageEmbedder,
    Looker,
    Reader,
    Reranker,
    Sight,
    SignReader,
    TextEmbedder,
    Transcriber,
    VoiceModel,
)
from egoscout.models.large_readers import SMALL_VISION_MODELS as SMALL_VISION_MODELS
from egoscout.models.large_readers import LargeReaders, open_looker
from egoscout.models.offload.home import HomeServer
from egoscout.models.offload.routing import BacklogModels, QuestionModels
from egoscout.models.patches import PatchEmbedder
from egoscout.models.policies import open_policy
from egoscout.models.trials import try_out

# Up to Whisper small. A larger model's operators are worth sharing between cores, and its windows take much memory.
LIGHT_SPEECH_BYTES = 300e6


class Models:
    """Each role's attribute is the model on this device. `for_questions` and `for_backlog` try the home server first.

    Back ends are imported inside each role, because each runtime takes a noticeable time to import.
    """

    def __init__(self, settings: Settings) -> None:
        self._all_settings, self._settings = settings, settings.models
        self._language = settings.index.language
        self._generator: tuple[str, Generator] | None = None

    def source(self, role: Role) -> str:
        source = str(getattr(self._settings, role))
        if is_endpoint(source) and role not in ("reader", "vision", "policy"):
            raise InputError(
                f"Only the reader, vision and policy models can be URLs. Set models.{role} to a Hub id or path."
            )
        return cache.resolved(role, source)

    @property
    def has_small_vision(self) -> bool:
        return self.identity("vision") in SMALL_VISION_MODELS

    def identity(self, role: Role) -> str:
        return cache.identity(self.source(role))

    def is_ready(self, role: Role) -> bool:
        return is_endpoint(self.source(role)) or cache.is_prepared(role, self.source(role), self._settings.cache_path)

    def prepare(self, role: Role) -> Path:
        return cache.prepared(role, self.source(role), self._settings.cache_path)

    def check(self, role: Role) -> str:
        """Reads all of a prepared model's files and tries it out, or reaches an endpoint. Returns where it runs."""
        if not is_endpoint(self.source(role)):
            cache.require_whole(cache.location(role, self.source(role), self._settings.cache_path), read_all=True)
            try_out(role, getattr(self, role))
        return str(getattr(self, role).runs_on)

    def is_damaged(self, role: Role) -> bool:
        """As far as the sizes of its files show."""
        if is_endpoint(source := self.source(role)):
            return False
        return bool(checksums.damaged_file(cache.location(role, source, self._settings.cache_path), read_all=False))

    def unload(self, *roles: Role) -> None:
        for role in roles:
            self.__dict__.pop(role, None)
        if "speech" in roles:
            self.__dict__.pop("speech_side_by_side", None)
        if "policy" in roles:
            self._generator = None
        if "reader" in roles:
            self.large_readers.unload()

    @cached_property
    def large_readers(self) -> LargeReaders:
        return LargeReaders(self._settings, lambda: self.for_questions, lambda: self.vision)

    @cached_property
    def server(self) -> HomeServer:
        return HomeServer(self._all_settings.server)

    @property
    def for_questions(self) -> QuestionModels:
        return QuestionModels(self, self.server, self._all_settings)

    @property
    def for_backlog(self) -> BacklogModels:
        return BacklogModels(self, self.server, self._all_settings)

    @property
    def on_server(self) -> BacklogModels:
        """Its calls fail where the others would run on this device."""
        return BacklogModels(self, self.server, self._all_settings, only_there=True)

    @cached_property
    def image(self) -> ImageEmbedder:
        from egoscout.models.onnx import SiglipEmbedder

        return SiglipEmbedder(self.prepare("image"), self._settings)

    @cached_property
    def text(self) -> TextEmbedder:
        from egoscout.models.onnx import SentenceEmbedder

        return SentenceEmbedder(self.prepare("text"), self._settings)

    @cached_property
    def reranker(self) -> Reranker:
        from egoscout.models.onnx import CrossEncoder

        return CrossEncoder(self.prepare("reranker"), self._settings)

    @cached_property
    def reader(self) -> Reader:
        from egoscout.models.t5 import T5Reader

        return T5Reader(self.prepare("reader"), self._settings)

    @cached_property
    def speech(self) -> Transcriber:
        from egoscout.models.whisper import WhisperTranscriber

        return WhisperTranscriber(self.prepare("speech"), self._settings, self._language)

    @property
    def has_light_speech(self) -> bool:
        """False where `speech` is loaded already, or a subclass gives another, since that one must then be used."""
        if "speech" in vars(self) or type(self).speech is not Models.speech:
            return False
        folder = cache.location("speech", self.source("speech"), self._settings.cache_path)
        return (weights := folder / CTRANSLATE_WEIGHTS).is_file() and weights.stat().st_size < LIGHT_SPEECH_BYTES

    @cached_property
    def speech_side_by_side(self) -> Transcriber:
        """For indexing. Several threads may call it, and each window gets one core."""
        from egoscout.models.whisper import WhisperTranscriber

        return WhisperTranscriber(self.prepare("speech"), self._settings, self._language, side_by_side=True)

    @cached_property
    def vision(self) -> Looker:
        # A model that the user has chosen may be the large reader too, and is shown more then.
        sight = Sight() if self.has_small_vision else reader_table.QWEN_8B.sight
        return open_looker(self.source("vision"), self._settings, max(reader_table.context_tokens(sight), 4096))

    @cached_property
    def signs(self) -> SignReader:
        from egoscout.models.ocr import RapidReader

        return RapidReader(self._settings)

    @cached_property
    def voices(self) -> VoiceModel:
        from egoscout.models.voice_model import PyannoteVoices

        return PyannoteVoices(self.prepare("voices"), self._settings)

    @cached_property
    def things(self) -> PatchEmbedder:
        from egoscout.models.dino import DinoEmbedder

        return DinoEmbedder(self.prepare("things"), self._settings)

    @property
    def policy(self) -> Generator:
        return self.generator(self.source("policy"))

    def generator(self, source: str) -> Generator:
        """Only the last one asked for stays loaded: two would not fit beside the other models."""
        if self._generator is None or self._generator[0] != source:
            self._generator = None
            self._generator = (source, self._open_generator(source))
        return self._generator[1]

    def _open_generator(self, source: str) -> Generator:
        if is_endpoint(source):
            from egoscout.models.endpoint import Endpoint

            return Endpoint(source, self._settings)
        return open_policy(cache.prepared("policy", source, self._settings.cache_path), self._settings)
