"""`scout search` and `scout ask` on the models of a running watcher or page."""

import logging
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest
from scripted import ScriptedModels, write_timeline
from test_watching import until, workers

from egoscout import Memory
from egoscout.cli.findings import COMMANDS
from egoscout.config import load_settings
from egoscout.resident import client, notes
from egoscout.resident.beside_watcher import resident_process
from egoscout.resident.server import Resident, listening

DIARY = [("2024-03-04 09:00", "I put the keys in the bowl."), ("2024-03-04 10:00", "I feed the frog \x1b[31m.")]


@pytest.fixture
def settings(memory, tmp_path, monkeypatch):
    memory.index(write_timeline(tmp_path / "day.jsonl", DIARY))
    monkeypatch.setenv("SCOUT_LIBRARY", str(memory.library.folder))
    return load_settings()


@contextmanager
def residing(settings, commands=COMMANDS, in_turn=lambda question: question()):
    """Gives the list of the commands that it has run."""
    ran = []

    def noting(name):
        return lambda *given: ran.append(name) or commands[name](*given)

    resident = Resident(settings, ScriptedModels(settings), {name: noting(name) for name in commands}, in_turn)
    with listening(resident, settings.library_path, "page"):
        yield ran


@pytest.mark.parametrize(
    "command",
    [
        ("search", "frog", "--limit", 1),
        ("search", "keys 鍵 \udc80", "--json", "--before", "2024-03-05"),
        ("search", "keys", "--since", "no time at all"),
        ("ask", "Where did I put the keys?", "--at", "2024-03-04 12:00", "--max-turns", 2),
        ("ask", "Where did I put the keys?", "--choice", "bowl", "--choice", "shed"),
    ],
)
def test_it_prints_what_the_command_would_by_itself(scout, settings, command):
    alone = scout(*command)
    with residing(settings) as ran:
        status, out, err = scout(*command)
    assert (ran, status, out, len(err.splitlines())) == ([command[0]], *alone[:2], len(alone[2].splitlines()))


@pytest.mark.parametrize(("name", "value"), [("SCOUT_TIMEZONE", "Asia/Tokyo"), ("SCOUT_MODELS__RERANKER", "a/b")])
def test_a_command_with_other_settings_does_its_own_work(scout, settings, monkeypatch, name, value):
    with residing(settings) as ran:
        monkeypatch.setenv(name, value)
        assert ("frog" in scout("search", "frog")[1], ran) == (True, [])


def test_a_command_does_its_own_work_if_the_resident_is_busy_fails_or_is_suspended(scout, settings, monkeypatch):
    with residing(settings, in_turn=lambda _: None) as ran:
        assert ("bowl" in scout("ask", "Where did I put the keys?")[1], ran) == (True, [])
    with residing(settings, {"search": lambda *_: 1 / 0}) as ran:
        assert ("frog" in scout("search", "frog")[1], ran) == (True, ["search"])
    monkeypatch.setattr(client, "GREETING_SECONDS", 0.1)
    with notes.announced_socket(settings.library_path, "watcher"):
        assert "frog" in scout("search", "frog")[1]


def test_a_folder_named_like_a_policy_does_not_become_it(scout, settings, tmp_path):
    (tmp_path / "planner").mkdir()
    with residing(settings, {"ask": lambda memory, *_: [memory.settings.ask.policy]}):
        assert scout("ask", "Where are the keys?")[1] == "planner\n"


def test_warnings_reach_the_command_and_forgetting_is_seen_at_once(scout, settings, memory):
    def warn(*given):
        logging.getLogger("egoscout.models").warning("The home server is asleep.")
        return COMMANDS["search"](*given)

    with residing(settings, {"search": warn}):
        remarks, arguments = [], {"text": "frog", "since": None, "before": None, "limit": 1, "as_json": False}
        assert "frog" in client.hand_over("search", arguments, settings, remarks.append)[1]
        memory.forget("2024-03-04 09:30", "2024-03-04 11:00")
        assert (remarks, "frog" in scout("search", "frog")[1]) == (["The home server is asleep."], False)


def test_only_its_owner_can_reach_it_and_nothing_is_left_behind(scout, settings):
    with residing(settings) as ran:
        path = notes.socket_of(settings.library_path, "page")
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(b"not JSON\n")
            assert connection.recv(1) == b""
        path.parent.chmod(0o755)
        assert ("frog" in scout("search", "frog")[1], ran) == (True, [])
        path.parent.chmod(0o700)
    assert not path.parent.exists() and not list(settings.library_path.glob("*socket*"))


def test_a_watchers_process_serves_a_command_that_loads_no_model(settings):
    program = (
        "import atexit, sys, egoscout.cli; atexit.register(lambda: print('numpy' in sys.modules)); egoscout.cli.main()"
    )
    with resident_process(settings, COMMANDS, ScriptedModels):
        until(lambda: notes.socket_of(settings.library_path, "watcher"))
        path = notes.socket_of(settings.library_path, "watcher")
        done = subprocess.run([sys.executable, "-c", program, "search", "frog"], capture_output=True, check=True)
    assert b"I feed the frog" in done.stdout and done.stdout.endswith(b"False\n")
    assert (path.parent.exists(), workers()) == (False, [])
    with Memory.open(settings=settings) as memory:
        assert memory.library.problems() == []
