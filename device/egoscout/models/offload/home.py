"""The home server as one process sees it: whether it is there, what it offers, and whether a call goes to it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from egoscout.config import Mode, ServerSettings, Settings
from egoscout.errors import InputError, ServerError, Trouble
from egoscout.models.interfaces import TURN_FORMATS
from egoscout.models.offload import wire
from egoscout.models.offload.health import LONGEST_REST_SECONDS, Health
from egoscout.models.offload.link import Link
from egoscout.models.offload.pairing import Pairing, find_pairing

log = logging.getLogger(__name__)

Result = TypeVar("Result")

GREETING_LASTS_SECONDS = 60
PROBE_EVERY_SECONDS = 3
# A refusal comes at once, so after one it costs nothing to wait a moment for the next probe.
GRACE_SECONDS = 0.2
# A server can greet well and still fail at its work, so these are not cured by the next probe.
_REST_AFTER_CALL: dict[Trouble, float] = {"silent": 30, "failing": 60, "slow": LONGEST_REST_SECONDS}
NEEDS_THE_OWNER: tuple[Trouble, ...] = (
    "wrong_token",
    "changed_certificate",
    "untrusted_certificate",
    "other_version",
    "misconfigured",
)


@dataclass(frozen=True)
class ServerState:
    """`detail` is a line for the user. `models` names the model of each role that the server offers."""

    paired: bool
    url: str
    state: Literal["unpaired", "unused", "ready"] | Trouble
    detail: str
    models: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Errand:
    """A kind of call. `model` is the only one that will do, if it matters."""

    role: wire.ServedRole
    mode: Mode
    priority: wire.Priority
    model: str | None = None


class HomeServer:
    """`answered` counts the calls that it has run, and `missed` those that were meant for it and ran here."""

    def __init__(self, settings: ServerSettings, pairing: Pairing | None = None) -> None:
        self._settings, self._given = settings, pairing
        self._fault: ServerError | None = None
        self._remote: _Remote | None = None
        self._paused: dict[tuple[str, str], float] = {}
        self._reported: set[str] = set()
        self.answered = self.missed = 0
        self._follow_pairing()

    def _follow_pairing(self) -> None:
        """A watcher or a page runs for days, and must send nothing more once its server is unpaired."""
        try:
            pairing, self._fault = self._given or find_pairing(self._settings), None
        except InputError as error:
            pairing, self._fault = None, ServerError("misconfigured", str(error))
        if not (self._remote and self._remote.pairing == pairing):
            self._remote = _Remote(pairing, self._settings.silence_seconds) if pairing else None

    @property
    def url(self) -> str:
        return self._remote.pairing.url if self._remote else ""

    @property
    def is_paired(self) -> bool:
        return bool(self._remote or self._fault)

    @property
    def complaint(self) -> str:
        """What only the owner can mend, as far as is known without waiting."""
        setback = self._remote.health.setback if self._remote else None
        error = self._fault or (setback.error if setback else None)
        return str(error) if error and error.kind in NEEDS_THE_OWNER and self._settings.is_used else ""

    def wake(self) -> None:
        """Starts a probe beside the caller's other work, so that the first call seldom waits for one."""
        self._follow_pairing()
        if self._remote and self._settings.is_used:
            self._remote.probe_if_due()

    def state(self, *, afresh: bool = False) -> ServerState:
        """Asks the server. Unless `afresh`, it leaves alone one that is switched off in the settings or is resting."""
        self._follow_pairing()
        if not self.is_paired:
            return ServerState(False, "", "unpaired", "No home server is paired. 'scout pair' pairs one.")
        if not (afresh or self._settings.is_used):
            return ServerState(True, self.url, "unused", "The settings under [server] send it no work.")
        try:
            setback = self._remote.health.setback if self._remote and not afresh else None
            if setback and setback.is_resting and setback.kind in ("slow", "failing"):
                raise setback.error
            hello = self._greeting(insist=True)
        except ServerError as error:
            return ServerState(True, self.url, error.kind, str(error))
        models = {role: offer.model for role, offer in hello.offers.items()}
        return ServerState(True, self.url, "ready", f"It runs on {hello.hardware}.", models)

    def offer(self, errand: Errand) -> wire.Offer | None:
        """The model that a call would get now, or None if it would run here."""
        self._follow_pairing()
        if errand.mode == "never" or (errand.mode == "auto" and not self.is_paired):
            return None
        try:
            return self._offer(errand)
        except ServerError as error:
            self._give_way(errand, error)
            return None

    def run(self, errand: Errand, attempt: Callable[[Link, float], Result]) -> Result | None:
        """None means that the caller is to run it here. That is safe: no call changes anything on the server."""
        if not self.offer(errand):
            return None
        assert self._remote
        settings = self._settings
        deadline = time.monotonic() + (
            settings.question_seconds if errand.priority == "question" else settings.backlog_seconds
        )
        while True:
            try:
                result = attempt(self._remote.link, deadline)
            except ServerError as error:
                if (
                    errand.mode == "always"
                    and error.kind == "busy"
                    and time.monotonic() < deadline - error.retry_seconds
                ):
                    time.sleep(error.retry_seconds)
                    continue
                self.missed += 1
                self._learn(errand, error)
                self._give_way(errand, error)
                return None
            self.answered += 1
            return result

    def _greeting(self, *, insist: bool) -> wire.Hello:
        if not self._remote:
            raise self._fault or ServerError("misconfigured", "No home server is paired. Run 'scout pair'.")
        return self._remote.greeting(insist=insist)

    def _offer(self, errand: Errand) -> wire.Offer:
        hello, role = self._greeting(insist=errand.mode == "always"), errand.role
        if not (offer := hello.offers.get(role)):
            raise ServerError("not_offered", f"The home server has no {role} model. Start it with one.")
        if errand.model not in (None, offer.model):
            raise ServerError(
                "other_model",
                f"The home server's {role} model is {offer.model}, which cannot stand in for {errand.model}. "
                f"Set models.{role} to the same model on both machines.",
            )
        if role == "policy" and hello.turn_format not in TURN_FORMATS.values():
            raise ServerError("other_model", "The home server's policy takes other turns. Upgrade both machines.")
        if errand.mode == "auto" and time.monotonic() < self._paused.get((role, errand.priority), 0):
            raise ServerError("busy", "The home server is busy. Try again shortly.")
        return offer

    def _learn(self, errand: Errand, error: ServerError) -> None:
        assert self._remote
        if error.kind in ("busy", "model_failed"):
            self._paused[errand.role, errand.priority] = time.monotonic() + error.retry_seconds
        elif error.kind in ("other_model", "not_offered"):
            self._remote.hello = None
        elif error.kind != "unsuited":
            self._remote.fail(error, _REST_AFTER_CALL.get(error.kind, 0))

    def _give_way(self, errand: Errand, error: ServerError) -> None:
        if errand.mode == "always":
            raise ServerError(error.kind, f"{error} This work may run only there.") from error
        if error.kind not in self._reported and error.kind not in ("not_offered", "busy"):
            self._reported.add(error.kind)
            log.warning("Running on this device. %s", error)


class _Remote:
    """Probes run in a thread, because looking up a name has no time limit, and so that nobody need wait for them."""

    def __init__(self, pairing: Pairing, silence_seconds: float) -> None:
        self.pairing = pairing
        self.link, self.health, self._silence = Link(pairing, silence_seconds), Health(pairing), silence_seconds
        self.hello: wire.Hello | None = None
        self._probe: threading.Thread | None = None
        self._probed_at = -float("inf")

    def fail(self, error: ServerError, rest_seconds: float = 0) -> None:
        self.hello, self._probed_at = None, time.monotonic()
        self.health.note(error, rest_seconds)

    def probe_if_due(self, *, insist: bool = False) -> bool:
        """Whether one is under way."""
        if self._probe and self._probe.is_alive():
            return True
        setback, age = self.health.setback, time.monotonic() - self._probed_at
        if self.hello:
            is_due = age > GREETING_LASTS_SECONDS
        else:
            is_due = insist or not setback or (age > PROBE_EVERY_SECONDS and not setback.is_resting)
        if is_due:
            self._probed_at = time.monotonic()
            self._probe = threading.Thread(target=self._greet, daemon=True)
            self._probe.start()
        return is_due

    def greeting(self, *, insist: bool) -> wire.Hello:
        """Only a caller that `insist`s waits for a server that is known to be in trouble."""
        known = None if insist else self.health.setback
        if self.probe_if_due(insist=insist) and self._probe and not self.hello:
            self._probe.join(self._silence if not known else 0 if known.kind == "silent" else GRACE_SECONDS)
            if self._probe.is_alive() and not self.hello and not known:
                self.fail(self.link.silence())
        if hello := self.hello:
            return hello
        raise setback.error if (setback := self.health.setback) else self.link.silence()

    def _greet(self) -> None:
        try:
            self.hello = self.link.hello()
        except ServerError as error:
            self.fail(error, error.retry_seconds)
        else:
            if self.health.setback:
                self.health.clear()


def server_state(settings: Settings) -> ServerState:
    """Asks the paired server how it is, which takes at most `server.silence_seconds`. It never raises."""
    return HomeServer(settings.server).state()
