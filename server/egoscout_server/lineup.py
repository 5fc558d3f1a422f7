"""Choosing and loading the model of each role."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from egoscout.config import Settings, is_endpoint
from egoscout.errors import ModelError
from egoscout.models import cache, files
from egoscout.models.endpoint import Endpoint
from egoscout.models.hardware import Hardware
from egoscout.models.interfaces import style_of
from egoscout.models.model_loader import Models
from egoscout.models.offload.wire import Offer, ServedRole
from egoscout.models.reader_table import ENDPOINT_SIGHT
from egoscout_server.defaults import TIERS, Tier, tiers_within

log = logging.getLogger(__name__)

ROLES: tuple[ServedRole, ...] = get_args(ServedRole)
NONE = "none"
# A frame among others takes at most this much of the context, and the words and the reply less than the base.
TOKENS_PER_FRAME, BASE_CONTEXT_TOKENS = 400, 3072
# Below about four billion weights at four bits, a model is not trusted to keep to the turn format without a grammar.
WRITING_POLICY_BYTES = 2.2e9
ENGINE_FRAMES, ENGINE_SIDE = ENDPOINT_SIGHT.frames, ENDPOINT_SIGHT.side

Opener = Callable[[ServedRole, Settings, int], Any]
"""Loads a role's model, given the settings that name it and the frames that it will be shown."""


@dataclass(frozen=True)
class Served:
    model: Any
    offer: Offer
    is_on_engine: bool = False


@dataclass(frozen=True)
class Wishes:
    """What the owner has named. A source of 'none' leaves its role out."""

    sources: Mapping[ServedRole, str] = field(default_factory=dict)
    frames: int | None = None


def open_model(role: ServedRole, settings: Settings, frames: int) -> Any:
    models = Models(settings)
    if role not in ("vision", "policy") or is_endpoint(models.source(role)):
        return getattr(models, role)
    path = files.gguf_in(models.prepare(role))
    if role == "vision":
        from egoscout.models.llama_vision import LlamaLooker

        return LlamaLooker(path, settings.models, BASE_CONTEXT_TOKENS + TOKENS_PER_FRAME * frames)
    if path.suffix.lower() != ".gguf" or not path.is_file():
        raise ModelError(f"{models.source(role)} is not a GGUF policy. Name a .gguf file, a Hub id or an engine's URL.")
    from egoscout_server.policy import ServedPolicy, WritingPolicy

    return (WritingPolicy if path.stat().st_size > WRITING_POLICY_BYTES else ServedPolicy)(path, settings.models)


def load_lineup(
    settings: Settings, hardware: Hardware, wishes: Wishes, opener: Opener = open_model
) -> dict[ServedRole, Served]:
    """A named model must load. A default that does not gives way to the next smaller one."""
    lineup: dict[ServedRole, Served] = {}
    tiers = tiers_within(hardware.gigabytes)
    for role in ROLES:
        configured = str(getattr(settings.models, role))
        is_changed = configured != getattr(Settings().models, role)
        named = wishes.sources.get(role) or (configured if is_changed else None)
        if named and named.lower() == NONE:
            continue
        if named:
            lineup[role] = _load(role, named, tiers[0], settings, wishes, opener)
        elif served := _load_default(role, tiers, settings, wishes, opener):
            lineup[role] = served
    if not lineup:
        raise ModelError("There is no model to serve. Name one with --vision.")
    return lineup


def _load_default(
    role: ServedRole, tiers: list[Tier], settings: Settings, wishes: Wishes, opener: Opener
) -> Served | None:
    tried = set()
    for tier in tiers:
        if (source := str(getattr(tier, role, getattr(settings.models, role)))) in tried:
            continue
        tried.add(source)
        # The CPU's policy is the device's own, which is no reason for a download of gigabytes.
        if role == "policy" and tier is TIERS[-1] and not cache.is_prepared(role, source, settings.models.cache_path):
            return None
        try:
            return _load(role, source, tier, settings, wishes, opener)
        except ModelError as error:
            log.warning("Going on without %s: %s", source, error)
    return None


def _load(role: ServedRole, source: str, tier: Tier, settings: Settings, wishes: Wishes, opener: Opener) -> Served:
    own = settings.model_copy(update={"models": settings.models.model_copy(update={role: source})})
    frames, side = (ENGINE_FRAMES, ENGINE_SIDE) if is_endpoint(source) else (tier.frames, tier.side)
    model = opener(role, own, frames := wishes.frames or frames)
    offer = Offer(model=model.model if isinstance(model, Endpoint) else cache.identity(source), runs_on=model.runs_on)
    if role == "vision":
        offer.frames, offer.side = frames, side
    if role == "policy":
        offer.style = style_of(model, source)
    return Served(model, offer, is_endpoint(source))
