"""Where the page listens, and the link that opens it. This loads nothing heavy, so the link is printed at once."""

import errno
import ipaddress
import re
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from egoscout.errors import InputError
from egoscout.outputs import new_file

LOOPBACK, USUAL_PORT = "127.0.0.1", 8377


@dataclass(frozen=True)
class Address:
    """`names` are the host names, besides localhost and the bound address, by which a browser may reach it."""

    host: str
    port: int
    key: str
    names: tuple[str, ...] = ()
    is_encrypted: bool = False

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    @property
    def link(self) -> str:
        host = self.host
        if ipaddress.ip_address(host).is_unspecified:
            host = next(iter(self.names), LOOPBACK)
        scheme = "https" if self.is_encrypted else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}/?key={self.key}"

    def phone_link(self, typed_names: Sequence[str] = ()) -> str | None:
        """A link for another device, if one is known. A proxy's scheme and port are known only from a whole address."""
        links = [self.link]
        if self.is_loopback:
            links = [f"{name.strip().lower().rstrip('/')}/?key={self.key}" for name in typed_names if "://" in name]
        return next((link for link in links if not _is_this_machine(urlsplit(link).hostname or "")), None)

    def is_called(self, name: str) -> bool:
        """A foreign site can point its own name at this machine, but it cannot be called by a bare address."""
        try:
            named, bound = ipaddress.ip_address(name), ipaddress.ip_address(self.host)
        except ValueError:
            return name in ("localhost", *self.names)
        return named == bound or named.is_loopback or bound.is_unspecified or name in self.names


def _is_this_machine(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def host_name(typed: str) -> str:
    """People paste a whole address where a name is wanted."""
    if not (found := re.fullmatch(r"(?:https?://)?([a-z0-9._-]+)(?::\d+)?/?", typed.strip().lower())):
        raise InputError(f"'{typed[:60]}' is not a host name. Write it like laptop.local.")
    return found[1]


def listen(host: str, port: int | None) -> socket.socket:
    """Without a port, it takes the usual one, or any free one if that is in use."""
    try:
        bound = ipaddress.ip_address(LOOPBACK if host.lower() == "localhost" else host.strip("[] "))
    except ValueError as error:
        raise InputError(
            f"--host takes an address of this machine, such as 192.168.1.20, not '{host[:60]}'."
        ) from error
    family = socket.AF_INET6 if bound.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(bound), USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {bound}: {reason}. Choose another --port or --host.") from error
    # Its connections inherit this. Without it, each short reply waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def page_key(file: Path | None) -> str:
    """A new key, unless a file holds one. A file that is not there is given the new key."""
    if file and file.exists():
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            key = opened.read(1000).strip()
        if not re.fullmatch(r"[A-Za-z0-9_-]{16,200}", key):
            raise InputError(f"{file} does not hold a key of 16 or more letters and digits. Name a new file.")
        return key
    key = secrets.token_urlsafe(24)
    if file:
        with new_file(file) as partial:
            partial.write_text(key + "\n", encoding="ascii")
    return key
