"""The real supervisor and worker processes, on scripted models."""

import ctypes
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from scripted import Eyes, ScriptedModels, thing_in, write_video

from egoscout.config import WatchSettings, load_settings
from egoscout.errors import InputError, LibraryError, ModelError
from egoscout.watch import arrivals, service, supervisor
from egoscout.watch.messages import Orders
from egoscout.watch.work import Work

QUICK = {"settle_seconds": 0.2, "scan_seconds": 1000, "least_free_mb": 1}


class FaultyEyes(Eyes):
    """Crash on an apple and hang on a frog, as a decoder might."""

    def embed_pictures(self, pictures):
        if "apple" in map(thing_in, pictures):
            ctypes.string_at(0)
        if "frog" in map(thing_in, pictures):
            time.sleep(1000)
        return super().embed_pictures(pictures)


class FaultyModels(ScriptedModels):
    image = cached_property(lambda self: FaultyEyes())


class ModelsWithoutVision(ScriptedModels):
    @property
    def vision(self):
        raise ModelError("The vision model is out of reach.")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def workers():
    def is_worker(child):
        try:
            return "spawn_main" in " ".join(child.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_worker, psutil.Process().children()))


def states(memory):
    return [each.state for each in memory.recordings()]


@contextmanager
def watching(memory, *folders, models=ScriptedModels, **options):
    changes = {"library": str(memory.library.folder), "watch": WatchSettings(**QUICK | options)}
    settings, stop = memory.settings.model_copy(update=changes), threading.Event()
    thread = threading.Thread(target=supervisor.watch, args=(list(map(str, folders)), settings, stop.is_set, models))
    thread.start()
    try:
        until(lambda: memory.status().watcher)
        yield settings
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()
    assert workers() == []


def test_files_are_indexed_once_as_they_arrive_at_low_priority_and_models_then_unload(memory, day, tmp_path):
    whole = write_video(tmp_path / "source.mp4", [("keys", 9)]).read_bytes()
    with watching(memory, day, idle_seconds=1.5) as settings:
        until(lambda: states(memory) == ["indexed"] * 2)
        assert [worker.nice() for worker in workers()] in ([19], [])
        with pytest.raises(InputError, match="Another watcher"):
            supervisor.watch([str(day)], settings, lambda: True)
        (day / "later").mkdir()
        (slow := day / "later" / "VID_20240305_080000.mp4").write_bytes(whole[:1000])
        until(lambda: str(slow) in memory.status().set_aside)
        slow.write_bytes(whole)
        shutil.copy(slow, day / "copy.mp4")
        renamed = (day / "VID_20240304_180000.mp4").rename(day / "renamed.mp4")
        until(lambda: states(memory) == ["indexed"] * 3 and not workers() and not memory.status().set_aside)
    assert memory.search("frog")[0].path == str(renamed)
    assert memory.status().watcher is None


def test_a_card_with_no_events_is_found_by_the_scan_and_survives_being_pulled(memory, day, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals._Touched, "take", lambda _: [])
    monkeypatch.setattr(arrivals, "ROOTS_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(arrivals, "SCAN_SHARE", 1)
    memory.index(day, quick=True)
    (card := tmp_path / "media" / "CARD").parent.mkdir()
    away = day.rename(tmp_path / "away")
    with watching(memory, tmp_path / "media" / "*", scan_seconds=0.3):
        until(lambda: memory.status().watcher == "waiting for footage" and workers())
        assert (states(memory), memory.status().offline) == (["searchable"] * 2, 2)
        away.rename(card)
        until(lambda: states(memory) == ["indexed"] * 2)
        write_video(card / "VID_20240305_080000.mp4", [("wall", 5)])
        until(lambda: states(memory) == ["indexed"] * 3)


def test_a_crash_or_hang_costs_one_file_and_is_not_repeated(memory, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for hour, thing in enumerate(("keys", "apple", "frog")):
        write_video(folder / f"VID_20240304_0{hour}0000.mp4", [(thing, 5)])
    with watching(memory, folder, models=FaultyModels, stall_seconds=3):
        until(lambda: len(memory.status().set_aside) == 2 and states(memory)[0] == "indexed")
    crashed, hung = memory.status().set_aside.values()
    assert "crashed (Segmentation fault" in crashed and "hung 3 times" in hung
    with watching(memory, folder):
        write_video(folder / "VID_20240305_000000.mp4", [("wall", 5)])
        until(lambda: states(memory) == ["indexed", "pending", "pending", "indexed"])


def test_newest_first_without_starving_the_oldest_and_first_passes_alone_on_battery(
    memory, tmp_path, monkeypatch, caplog
):
    power = SimpleNamespace(power_plugged=False)
    monkeypatch.setattr(psutil, "sensors_battery", lambda: power)
    monkeypatch.setattr(supervisor, "POWER_EVERY_SECONDS", 0.1)
    caplog.set_level("INFO", "egoscout")
    (folder := tmp_path / "in").mkdir()
    for date in range(1, 7):
        write_video(folder / f"VID_2024030{date}_080000.mp4", [("wall", date)])
    with watching(memory, folder, settle_seconds=0):
        until(lambda: len(states(memory)) == 6 and "waiting for footage. On battery" in memory.status().watcher)
        assert states(memory) == ["searchable"] * 6
        power.power_plugged = True
        until(lambda: states(memory) == ["indexed"] * 6)
    assert [int(text[-12]) for text in caplog.messages if text.startswith("Searchable")] == [6, 5, 4, 1, 3, 2]


def test_a_file_is_announced_once_though_new_orders_follow_every_unit(memory, tmp_path, caplog):
    caplog.set_level("INFO", "egoscout")
    write_video(clip := tmp_path / "VID_20240301_080000.mp4", [("wall", 2)])
    orders = [Orders((clip,), False, False, False), *[Orders((), False, False, False)] * 10]
    line = SimpleNamespace(recv=lambda: orders.pop(0), poll=lambda: True, send=lambda _: None)
    with pytest.raises(IndexError):
        Work(memory.library, memory.models, memory.settings, line).serve()
    assert caplog.messages.count(f"Searchable: {clip}") == 1


def test_the_worker_stands_still_while_a_question_is_answered(memory, day):
    with watching(memory, day):
        until(lambda: states(memory) == ["indexed"] * 2)
        memory.ask(
            "Where are my keys?", on_step=lambda _: until(lambda: workers()[0].status() == psutil.STATUS_STOPPED, 10)
        )
        until(lambda: workers()[0].status() != psutil.STATUS_STOPPED)


def test_a_full_disk_pauses_work_until_there_is_room(memory, day, monkeypatch):
    disk = SimpleNamespace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with watching(memory, day):
        until(lambda: "nearly full" in memory.status().watcher)
        assert (states(memory), workers()) == ([], [])
        disk.free = 1e9
        until(lambda: states(memory) == ["indexed"] * 2)


def test_files_skipped_for_a_range_are_indexed_once_it_is_lifted(memory, day, caplog):
    memory.forget("2024-03-04 12:00", "2024-03-05")
    with watching(memory, day):
        until(lambda: states(memory) == ["indexed"] and memory.status().skipped)
        memory.lift("2024-03-04 12:00")
        until(lambda: states(memory) == ["indexed"] * 2, 20)
    assert sum("--lift" in text for text in caplog.messages) == 1


def test_a_library_or_folder_that_cannot_be_written_gets_one_line(scout, memory, day, tmp_path, monkeypatch):
    library, access = memory.library.folder, os.access
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != library and access(path, mode))
    monkeypatch.setenv("SCOUT_LIBRARY", str(library))
    with pytest.raises(LibraryError, match="can only be read"):
        supervisor.watch([str(day)], load_settings(), lambda: True)
    status, _, err = scout("import", day, library / "footage")
    assert (status, err.count("\n"), "footage cannot be written" in err) == (1, 0, True)
    status, _, err = scout("import", day, tmp_path / "footage")
    assert (status, "will not be indexed" in err) == (0, True)


def test_a_model_that_is_out_of_reach_holds_back_only_its_own_pass(memory, day):
    with watching(memory, day, models=ModelsWithoutVision):
        until(lambda: "out of reach" in memory.status().watcher and len(memory.status().backlog) == 1)
    assert ([each.name for each in memory.status().backlog], memory.status().set_aside) == (["captions"], {})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_stops_the_command_and_its_worker(memory, tmp_path, number):
    command = [sys.executable, "-m", "egoscout", "watch", "--library", memory.library.folder, tmp_path / "none"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watcher:
        until(lambda: memory.status().watcher == "waiting for footage")
        children = psutil.Process(watcher.pid).children()
        assert "libavcodec" not in str(sys.platform == "linux" and psutil.Process(watcher.pid).memory_maps())
        watcher.send_signal(number)
        assert "Traceback" not in watcher.communicate(timeout=30)[1]
    assert (watcher.returncode, bool(children)) == (-9 if number == signal.SIGKILL else 0, True)
    until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


@pytest.mark.skipif(sys.platform != "linux", reason="installs a systemd unit")
def test_installing_writes_the_unit_and_starts_it(scout, tmp_path, monkeypatch):
    (systemctl := tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    systemctl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert scout("watch", "--install", "--library", "my library", 'a "b" 100% $HOME\nUser=root')[0] == 0
    unit = service.service_path().read_text()
    command = shlex.split(next(line for line in unit.splitlines() if line.startswith("ExecStart=")))
    assert command[3:] == [
        "watch",
        "--library",
        str(tmp_path / "my library"),
        "--",
        r"a \x22b\x22 100%% $$HOME\x0aUser=root",
    ]
    assert scout("watch", "--uninstall")[0] == 0 and not service.service_path().exists()
    verbs = [line.split()[1] for line in (tmp_path / "calls").read_text().splitlines()]
    assert verbs == ["daemon-reload", "enable", "restart", "disable"]


def test_the_launchd_agent_keeps_text_as_text():
    agent = plistlib.loads(service.launchd_agent(["scout", "watch", "<a & b>"], {"TZ": "UTC"}, Path("/")))
    assert (agent["ProgramArguments"][2], agent["RunAtLoad"]) == ("<a & b>", True)
