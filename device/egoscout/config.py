"""Settings: flags, then SCOUT_* variables, then config.toml, then these defaults."""

import difflib
import json
import math
import os
import time
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

import platformdirs
import psutil
import tomli
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from egoscout.errors import InputError, first_line
from egoscout.time import find_zone

Mode = Literal["auto", "never", "always"]
Work = Literal["looking", "policy", "embedding", "captions", "speech"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


class ModelSettings(_Section):
    cache: str = ""
    image: str = Field(default="google/siglip2-base-patch16-224", min_length=1)
    text: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    reranker: str = Field(default="cross-encoder/ms-marco-MiniLM-L6-v2", min_length=1)
    reader: str = Field(default="auto", min_length=1)
    speech: str = Field(default="openai/whisper-base", min_length=1)
    vision: str = Field(default="HuggingFaceTB/SmolVLM2-500M-Video-Instruct", min_length=1)
    policy: str = Field(default="HuggingFaceTB/SmolLM2-1.7B-Instruct", min_length=1)
    voices: str = Field(default="onnx-community/pyannote-segmentation-3.0", min_length=1)
    things: str = Field(default="facebook/dinov2-small", min_length=1)
    provider: Literal["auto", "tensorrt", "cuda", "coreml", "cpu"] = "auto"
    gpu_layers: int = Field(default=-1, ge=-1)
    threads: int = Field(default=0, ge=0, le=1024)
    api_key: SecretStr = SecretStr("")
    timeout_seconds: float = Field(default=120, gt=0)

    @property
    def cache_path(self) -> Path:
        return Path(self.cache).expanduser() if self.cache else platformdirs.user_cache_path("egoscout") / "models"

    @property
    def thread_count(self) -> int:
        """Physical cores that this process may use: spinning threads on shared cores slow each other badly."""
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.threads or min(allowed, max(psutil.cpu_count(logical=False) or allowed, 2))


class IndexSettings(_Section):
    first_pass_seconds: int = Field(default=5, ge=1, le=60)
    dense_frames_per_minute: int = Field(default=30, ge=0, le=60)
    captions_per_minute: int = Field(default=2, ge=0, le=60)
    readings_per_minute: int = Field(default=4, ge=0, le=60)
    thing_frames_per_minute: int = Field(default=30, ge=1, le=60)
    voices: bool = True
    language: str = ""
    hardware_decoding: bool = True
    proxy_side: int = Field(default=0, ge=0, le=1920)
    keep_days: int = Field(default=0, ge=0, le=36500)

    @field_validator("proxy_side")
    @classmethod
    def _no_smaller_than_thumbnails(cls, side: int) -> int:
        if 0 < side < 320:
            raise ValueError("give 0 for no proxies, or at least 320 pixels, the size of a thumbnail")
        return side

    @property
    def kept_since(self) -> float:
        """Recordings that ended before this are not kept."""
        return time.time() - self.keep_days * 86400 if self.keep_days else -math.inf


class WatchSettings(_Section):
    folders: Annotated[tuple[str, ...], NoDecode] = ()
    settle_seconds: float = Field(default=5, ge=0)
    scan_seconds: float = Field(default=15, gt=0)
    idle_seconds: float = Field(default=20, ge=0)
    stall_seconds: float = Field(default=600, gt=0)
    keep_models: bool = True
    pause_on_battery: bool = True
    least_free_mb: int = Field(default=500, ge=0)

    @field_validator("folders", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        """A variable, or a setting with one folder, is text: a JSON list, or paths joined as in PATH."""
        if not isinstance(value, str):
            return value
        return json.loads(value) if value.lstrip().startswith("[") else list(filter(None, value.split(os.pathsep)))


class AskSettings(_Section):
    policy: str = Field(default="planner", min_length=1)
    profile: Literal["default", "scout-paper", "videoseek-paper"] = "default"
    max_turns: int = Field(default=0, ge=0, le=20)
    alpha: int = Field(default=4, ge=1, le=8)


class ServerSettings(_Section):
    url: str = ""
    token: SecretStr = SecretStr("")
    fingerprint: str = ""
    offload: Mode = "auto"
    looking: Mode | None = None
    policy: Mode | None = None
    embedding: Mode | None = None
    captions: Mode | None = None
    speech: Mode | None = None
    silence_seconds: float = Field(default=1.5, ge=0.5, le=600)
    question_seconds: float = Field(default=60, gt=0, le=86400)
    backlog_seconds: float = Field(default=300, gt=0, le=86400)

    @field_validator("offload", *get_args(Work), mode="before")
    @classmethod
    def _any_case(cls, mode: Any) -> Any:
        return mode.strip("\"' \t\r\n").lower() or None if isinstance(mode, str) else mode

    def mode(self, work: Work) -> Mode:
        own: Mode | None = getattr(self, work)
        return own or self.offload

    @property
    def is_used(self) -> bool:
        return any(self.mode(work) != "never" for work in get_args(Work))


class Settings(_Section):
    library: str = ""
    timezone: str = ""
    models: ModelSettings = ModelSettings()
    index: IndexSettings = IndexSettings()
    ask: AskSettings = AskSettings()
    watch: WatchSettings = WatchSettings()
    server: ServerSettings = ServerSettings()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        find_zone(name)
        return name

    @property
    def library_path(self) -> Path:
        return Path(self.library).expanduser() if self.library else platformdirs.user_data_path("egoscout") / "library"

    @property
    def zone(self) -> tzinfo:
        return find_zone(self.timezone)


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SCOUT_", env_nested_delimiter="__", env_ignore_empty=True)


def is_endpoint(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def find_config(named: str | os.PathLike[str] | None = None) -> Path | None:
    """The one file that is read: the named one, else the user's, else the working folder's."""
    if named := named or os.environ.get("SCOUT_CONFIG"):
        return Path(named).expanduser().absolute()
    places = (platformdirs.user_config_path("egoscout") / "config.toml", Path("config.toml"))
    return next((place for place in places if place.is_file()), None)


def load_settings(config: str | os.PathLike[str] | None = None) -> Settings:
    path = find_config(config)
    written = _read(path) if path else {}
    if path:
        settings = _validate(written, str(path))
        if not path.is_absolute():
            _refuse_other_hosts(settings)
    try:
        environment = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise InputError(f"{first_line(error)}. Name one setting, as in SCOUT_ASK__MAX_TURNS.") from error
    return _validate(overlaid(written, environment), "the SCOUT_* environment variables")


def _read(path: Path) -> dict[str, Any]:
    try:
        return lower_keys(tomli.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Put text and paths in 'single quotes'.") from error


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key.lower().replace("-", "_"): lower_keys(value) if isinstance(value, dict) else value
        for key, value in table.items()
    }


def overlaid(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: overlaid(under.get(key), value) for key, value in over.items()}


def _validate(values: dict[str, Any], origin: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name, setting_names(), n=1)
            advice = f"Did you mean '{close[0]}'?" if close else "Remove it, or name another file with --config."
            raise InputError(f"Unknown setting '{name}' in {origin}. {advice}") from error
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"Setting '{name}' in {origin} is wrong: {reason}.") from error


def setting_names() -> list[str]:
    names = []
    for name, value in Settings().model_dump().items():
        names += [name, *(f"{name}.{inner}" for inner in value)] if isinstance(value, dict) else [name]
    return names


def _refuse_other_hosts(settings: Settings) -> None:
    """A file that merely lies in the working folder may not be the user's, so it cannot send footage away."""
    for source in (settings.models.reader, settings.models.vision, settings.models.policy, settings.ask.policy):
        if is_endpoint(source) and urlsplit(source).hostname not in ("localhost", "127.0.0.1", "::1"):
            raise InputError(f"./config.toml names the server {source}. If you mean it, pass --config config.toml.")
    if settings.server.url or settings.server.fingerprint:
        raise InputError("./config.toml names a home server. If you mean it, pass --config config.toml.")
