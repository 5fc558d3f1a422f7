"""Having the system start the watcher at login: a systemd user unit, or a launchd agent on macOS."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import platformdirs

from egoscout.errors import ScoutError
from egoscout.outputs import new_file

_TEMPLATES = files("egoscout.watch") / "services"


def systemd_unit(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> bytes:
    def quoted(text: str) -> str:
        escaped = (
            chr(byte) if 32 <= byte < 127 and byte not in b'\\"' else f"\\x{byte:02x}" for byte in os.fsencode(text)
        )
        return '"' + "".join(escaped).replace("%", "%%") + '"'

    unit = Template((_TEMPLATES / "egoscout.service").read_text(encoding="utf-8")).substitute(
        command=" ".join(quoted(word).replace("$", "$$") for word in command),
        # This one setting cannot be quoted, and a dash lets the folder be missing.
        folder="-" + str(folder).replace("%", "%%") if str(folder).isprintable() else "~",
        environment="\n".join(f"Environment={quoted(f'{name}={value}')}" for name, value in environment.items()),
    )
    return unit.encode()


def launchd_agent(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> bytes:
    agent = plistlib.loads((_TEMPLATES / "egoscout.plist").read_bytes())
    agent |= {"ProgramArguments": list(command), "EnvironmentVariables": dict(environment)}
    agent |= {"WorkingDirectory": str(folder), "StandardErrorPath": str(Path.home() / "Library/Logs/egoscout.log")}
    return plistlib.dumps(agent)


def service_path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents/egoscout.plist"
    return platformdirs.user_config_path("systemd") / "user/egoscout.service"


def install(arguments: Sequence[str]) -> Path:
    """Runs `scout` with these arguments, from this folder and with today's SCOUT_* variables, now and at each login."""
    kept = ("SCOUT_", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "TZ")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    render = launchd_agent if sys.platform == "darwin" else systemd_unit
    with new_file(path := service_path(), replace=True) as partial:
        partial.write_bytes(render([sys.executable, "-m", "egoscout", *arguments], environment, Path.cwd()))
    if sys.platform == "darwin":
        _stop()
        commands = [["launchctl", "bootstrap", f"gui/{os.getuid()}", str(path)]]
    else:
        commands = [
            ["systemctl", "--user", *words]
            for words in (["daemon-reload"], ["enable", path.name], ["restart", path.name])
        ]
    for command in commands:
        if problem := _run(command):
            raise ScoutError(f"Wrote {path}, but '{' '.join(command)}' failed: {problem}. Run it in a login session.")
    return path


def uninstall() -> Path:
    if not (path := service_path()).exists():
        raise ScoutError(f"There is no {path}, so the watcher is not installed.")
    _stop()
    path.unlink()
    return path


def _stop() -> None:
    if sys.platform == "darwin":
        _run(["launchctl", "bootout", f"gui/{os.getuid()}/egoscout"])
    else:
        _run(["systemctl", "--user", "disable", "--now", service_path().name])


def _run(command: list[str]) -> str:
    """What went wrong, or nothing."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        return str(error.strerror)
    return (done.stderr.strip().partition("\n")[0] or f"status {done.returncode}") if done.returncode else ""
