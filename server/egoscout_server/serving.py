"""Starting the server, and telling its owner what it runs and how to reach it."""

import ipaddress
import resource
import shlex
import signal
from dataclasses import dataclass, field

from egoscout.cli.output import say, say_table
from egoscout.config import Settings
from egoscout.errors import InputError
from egoscout.models.hardware import find_hardware
from egoscout.models.offload.pairing import DEFAULT_PORT, read_address, url_of
from egoscout_server import listening
from egoscout_server.app import Limits, build_app
from egoscout_server.certificate import Certificate
from egoscout_server.lineup import ROLES, Opener, Wishes, load_lineup, open_model
from egoscout_server.state import State

FIRST_DEVICE = "first"


@dataclass(frozen=True)
class Options:
    """`url` is what devices are told, where that is not the address that it listens on."""

    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    url: str | None = None
    certificate: Certificate | None = None
    wishes: Wishes = field(default_factory=Wishes)
    limits: Limits = field(default_factory=Limits)


def serve(state: State, settings: Settings, options: Options, opener: Opener = open_model) -> None:
    # A core dump would put frames on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with listening.bind(options.host, options.port) as listener:
        bound, port = listener.getsockname()[:2]
        address = read_address(options.url, port) if options.url else (listening.reachable_host(bound), port)
        certificate = options.certificate or state.certificate(address[0])
        # A mistake in these is to show now, not after the models have loaded.
        certificate.fingerprint()
        state.devices.all()
        hardware = find_hardware(settings.models)
        say(f"Running on {hardware.name}.")
        lineup = load_lineup(settings, hardware, options.wishes, opener)
        offers = {role: served.offer for role, served in lineup.items()}
        say_table([[r, offers[r].model, offers[r].runs_on] if r in offers else [r, "not served", ""] for r in ROLES])
        app = build_app(lineup, hardware.name, state.devices, options.limits)
        try:
            listener.listen()
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}. Give another --port.") from error
        state.announce(address, certificate)
        is_private = ipaddress.ip_address(bound).is_loopback
        reach = ", for this machine only. --host 0.0.0.0 opens it to your network" if is_private else ""
        say(f"Listening on {url_of(bound, port)}{reach}.")
        if state.devices.path.exists():
            say(f"Devices: {len(state.devices.all())}. 'scout-server pair NAME' adds one.")
        else:
            say("Run this on the device. It holds a secret, and is shown only once:")
            say(f"  scout pair {shlex.quote(state.pair(FIRST_DEVICE).string)}")
        # uvicorn raises the signal again once it has stopped. Python's own exit would free a model that is running.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        listening.web_server(app, certificate).run([listener])
