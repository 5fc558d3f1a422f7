"""The default models for each amount of GPU memory. A tier's size covers its files and their contexts."""

from dataclasses import dataclass

from egoscout.config import ModelSettings
from egoscout.models.reader_table import QWEN_2B, QWEN_4B, QWEN_8B, Entry

_DEVICE = ModelSettings()


@dataclass(frozen=True)
class Tier:
    """`frames` and `side` are what the vision model is shown."""

    gigabytes: float
    vision: str
    policy: str
    speech: str
    frames: int
    side: int


def _tier(gigabytes: float, reader: Entry, policy: str, speech: str) -> Tier:
    return Tier(gigabytes, reader.source, policy, speech, reader.sight.frames, reader.sight.side)


TIERS = (
    _tier(22, QWEN_8B, "bartowski/Qwen2.5-7B-Instruct-GGUF", "Systran/faster-whisper-large-v3"),
    _tier(13, QWEN_4B, "bartowski/Qwen2.5-7B-Instruct-GGUF", "openai/whisper-large-v3-turbo"),
    _tier(7, QWEN_2B, _DEVICE.policy, "openai/whisper-large-v3-turbo"),
    Tier(0, _DEVICE.vision, _DEVICE.policy, _DEVICE.speech, frames=3, side=512),
)


def tiers_within(gigabytes: float) -> list[Tier]:
    """Best first. The later ones stand in for a model that cannot be fetched or loaded."""
    return [tier for tier in TIERS if tier.gigabytes <= gigabytes]
